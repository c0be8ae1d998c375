import { unique } from '../../common/collections.js';
import { BoardcastError, invalid } from '../../protocol/errors.js';
import { isSameAgent, withParent } from '../../protocol/names.js';
import type { Checked } from '../../protocol/operations/index.js';
import type { OpenReview, Review, Ticket } from '../../protocol/rows.js';
import {
  type Command,
  type Decision,
  type DecisionContext,
  type NewEvent,
  type Query,
  rowEvent,
} from '../../journal/decision.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import type { Rules, Wording } from '../../journal/rules.js';
import { hasUnlandedWork, isSameCommit } from '../landings/landing.js';
import { openOfCommit, rejectedBy, step } from '../landings/table.js';
import { longEnded } from '../requests.js';
import { revise, reviseAndRelease } from '../tickets/revise.js';
import { sendBack } from '../tickets/work.js';
import { approversIn, Diffs, isOf, Reviews, supersede } from './table.js';

type Asked = Pick<
  Checked<'reviews/request'>,
  'agent' | 'subject' | 'reviewer' | 'commit' | 'change'
>;

const requestReview: Command<'reviews/request'> = (project, input, context) => {
  const { agent, reviewer } = input;
  const ticket = input.ticket === undefined ? undefined : project.tickets.named(input.ticket);
  const commit =
    input.commit ?? (ticket && hasUnlandedWork(ticket) ? ticket.work?.commit : undefined);
  if (commit !== undefined && !/^[0-9a-f]+$/.test(commit)) {
    throw invalid('commit', `must be a hash, since a name such as ${JSON.stringify(commit)} moves`);
  }
  const { answer: review, events = [] } = openReview(
    project,
    { ...input, commit },
    ticket,
    context,
  );
  const isHandedIn = ticket?.status === 'doing' && isSameAgent(ticket.assignee ?? '', agent);
  const moved = isHandedIn ? revise(ticket, { status: 'review' }, agent, context).events : [];
  return {
    answer: { review, unknownNames: project.agents.unknown([reviewer], agent) },
    events: [...events, ...moved],
  };
};

/** The ticket's earlier reviews turn stale, but for the approvals of this same commit. */
export function openReview(
  { reviews }: Project,
  { agent, subject, reviewer, commit, change }: Asked,
  ticket: Ticket | undefined,
  context: DecisionContext,
): Decision<Review> {
  reviews.requireRoom();
  const id = context.newId('r');
  const review: Review = {
    id,
    agent,
    subject,
    reviewer,
    commit,
    ticket: ticket?.id,
    state: 'open',
    stale: false,
    createdAtMs: context.nowMs,
  };
  const earlier = reviews.currentOf(ticket?.id ?? '');
  const stale = earlier.filter((old) => old.verdict !== 'approve' || !isOf(old, commit));
  const events = [
    rowEvent('review.requested', agent, review, [reviewer]),
    ...(change ? [{ kind: 'diff.attached', agent, subject: id, data: change }] : []),
    ...supersede(stale, agent, reviewer),
  ];
  return { answer: review, events };
}

/** The first release stored the removal of a ticket without marking its reviews. */
function isStale(project: Project, { stale, ticket }: Review): boolean {
  return stale || (ticket !== undefined && !project.tickets.get(ticket));
}

const answerReview: Command<'reviews/answer'> = (project, input, context) => {
  const { agent, verdict, commit, note } = input;
  const open = project.reviews.require(input.review);
  if (verdict === 'approve' && isSameAgent(agent, open.agent)) {
    throw new BoardcastError('forbidden', 'no agent approves its own review');
  }
  requireOpen(open);
  if (commit !== undefined && open.commit !== undefined && !isSameCommit(commit, open.commit)) {
    const message = `review ${open.id} is of commit ${open.commit}, not ${commit}`;
    throw new BoardcastError('version_conflict', message, { commit: open.commit });
  }
  const review: Review = {
    ...open,
    commit: open.commit ?? commit,
    state: 'answered',
    verdict,
    answeredBy: agent,
    note,
  };
  const told = withParent(open.agent).filter((name) => name === open.agent || name !== agent);
  const sequels = (verdict === 'approve' ? approval : rejection)(project, review, agent, context);
  return {
    answer: { review },
    events: [rowEvent('review.answered', agent, review, told), ...sequels],
  };
};

function approval(
  project: Project,
  review: Review,
  by: string,
  { nowMs }: DecisionContext,
): NewEvent[] {
  return openOfCommit(project, review.commit).map((landing) => {
    const approvals = approversIn(
      [...project.reviews.ofCommit(landing.commit), review],
      landing.agent,
    );
    if (approvals.length <= landing.approvals.length) {
      // The review stays open, since the landing still needs it.
      const message = `${by} wrote or has approved the commit of landing ${landing.id}; another must`;
      throw new BoardcastError('forbidden', message);
    }
    const approved = { ...landing, approvals, updatedAtMs: nowMs };
    return rowEvent('landing.approved', by, approved);
  });
}

/** The commit leaves the queue, and the ticket goes back, unless either has moved on. */
function rejection(
  project: Project,
  review: Review,
  by: string,
  context: DecisionContext,
): NewEvent[] {
  const standing = rejectedBy(review);
  const landings = openOfCommit(project, review.commit).filter(({ candidate }) => !candidate);
  // Its author has the verdict, and need not hear it twice.
  const returned = landings.map((it) => ({
    ...step(it, standing, by, context),
    ...(it.agent === review.agent && { to: undefined }),
  }));
  const ids = unique([
    review.stale ? undefined : review.ticket,
    ...landings.map((it) => it.ticket),
  ]);
  const attempt = { cause: 'changes', reason: standing.reason, review: review.id } as const;
  const sentBack = ids.flatMap((id = '') =>
    project.landings.currentOf(id).every((it) => landings.includes(it))
      ? sendBack(project, project.tickets.get(id), attempt, by, context)
      : [],
  );
  return [...returned, ...sentBack];
}

const withdrawReview: Command<'reviews/withdraw'> = (project, { agent, review: id }, context) => {
  const open = project.reviews.require(id);
  if (open.agent !== agent) {
    throw new BoardcastError('not_holder', `review ${id} was requested by ${open.agent}`);
  }
  requireOpen(open);
  const review: Review = { ...open, state: 'withdrawn' };
  const ticket = project.tickets.get(open.stale ? '' : (open.ticket ?? ''));
  const isResumed =
    ticket?.status === 'review' &&
    isSameAgent(ticket.assignee ?? '', agent) &&
    project.landings.currentOf(ticket.id).length === 0;
  const resumed = isResumed
    ? reviseAndRelease(project, ticket, { status: 'doing' }, agent, context).events
    : [];
  return {
    answer: { review },
    events: [rowEvent('review.withdrawn', agent, review), ...resumed],
    isCleanup: true,
  };
};

const listReviews: Query<'reviews/list'> = (project, input) => {
  const { review: id, ticket: name, limit, after } = input;
  const ticket = name && (project.tickets.find(name)?.id ?? name);
  const page = pageOfRows(project.reviews.matching({ id, ticket, after }), limit);
  const reviews = page.rows.map((row) => ({ ...row, stale: isStale(project, row) }));
  return { reviews, next: page.next };
};

const getDiff: Query<'diffs/get'> = ({ reviews, diffs }, { review }) => ({
  change: diffs.get(reviews.require(review).id)?.change,
});

function requireOpen({ id, state }: Review): void {
  if (state !== 'open') throw new BoardcastError('version_conflict', `review ${id} is ${state}`);
}

function telling(wordsOf: (review: Review, summary?: string) => string | undefined): Wording {
  return ({ data, summary, to }) => {
    const review = data as Review;
    const words = wordsOf(review, summary);
    return to ? { words, about: review.ticket, note: review.note } : words;
  };
}

function openRow(project: Project, id: string): OpenReview | undefined {
  const review = project.reviews.get(id);
  if (review?.state !== 'open' || isStale(project, review)) return undefined;
  const { agent, subject, reviewer, commit, ticket, createdAtMs } = review;
  return { id, agent, subject, reviewer, commit, ticket, createdAtMs };
}

export const REVIEWS: Rules = {
  tables: (undo) => ({ reviews: new Reviews(undo), diffs: new Diffs(undo) }),
  commands: {
    'reviews/request': requestReview,
    'reviews/answer': answerReview,
    'reviews/withdraw': withdrawReview,
  },
  queries: { 'reviews/list': listReviews, 'diffs/get': getDiff },
  signals: {
    'review.requested': telling(({ subject }) => subject),
    'review.withdrawn': telling(({ subject }) => subject),
    'review.answered': telling(({ verdict, subject }) => `${verdict}: ${subject}`),
    'review.superseded': telling((_review, summary) => summary),
  },
  lists: { reviews: { noun: 'review', ids: ({ reviews }) => reviews.pending(), rowOf: openRow } },
  spare: [
    longEnded(({ reviews }) => reviews),
    {
      table: ({ diffs }) => diffs,
      // Git still has it.
      mayGo: ({ id }, { reviews }, { isShort }) => {
        const review = reviews.get(id);
        return !review || (isShort && !reviews.isPending(review));
      },
    },
  ],
};
