import { BoardcastError } from '../../protocol/errors.js';
import { withParent } from '../../protocol/names.js';
import type { OpenReview, Review } from '../../protocol/rows.js';
import { clip, oneLine } from '../../protocol/text.js';
import { type Command, type NewEvent, type Query, rowEvent } from '../../journal/decision.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import type { Rules, Wording } from '../../journal/rules.js';
import { longEnded, Requests } from '../requests.js';

declare module '../../journal/project.js' {
  interface Project {
    reviews: Reviews;
  }
}

class Reviews extends Requests<Review> {
  readonly name = 'reviews';
  protected readonly noun = 'review';

  isPending({ state, stale }: Review): boolean {
    return state === 'open' && !stale;
  }

  protected isCurrent({ stale }: Review): boolean {
    return !stale;
  }

  protected addresseeOf({ reviewer }: Review): string | undefined {
    return reviewer;
  }
}

const SUBJECT_CHARACTERS = 120;

const requestReview: Command<'reviews/request'> = (project, input, context) => {
  const { agent, subject, reviewer, commit } = input;
  project.reviews.requireRoom();
  const ticket = input.ticket && project.tickets.named(input.ticket).id;
  const id = context.newId('r');
  const review: Review = {
    id,
    agent,
    subject,
    reviewer,
    commit,
    ticket,
    state: 'open',
    stale: false,
    createdAtMs: context.nowMs,
  };
  const events = [
    rowEvent('review.requested', agent, review, [reviewer]),
    ...(ticket === undefined ? [] : supersede(project, ticket, agent, reviewer)),
  ];
  return { answer: { review, unknownNames: project.agents.unknown([reviewer], agent) }, events };
};

/** Makes a ticket's reviews stale. Who still owed a verdict is told, unless asked again. */
export function supersede(
  project: Project,
  ticket: string,
  agent: string,
  askedAgain?: string,
): NewEvent[] {
  return project.reviews.currentOf(ticket).map((old) => {
    const stale = { ...old, stale: true };
    const isOwed = old.state === 'open' && ![undefined, askedAgain].includes(old.reviewer);
    if (!isOwed) return rowEvent('review.superseded', agent, stale);
    const summary = `${clip(oneLine(old.subject), SUBJECT_CHARACTERS)} (${old.id}) needs no verdict`;
    return { ...rowEvent('review.superseded', agent, stale, [old.reviewer]), summary };
  });
}

/** The first release stored the removal of a ticket without marking its reviews. */
function isStale(project: Project, { stale, ticket }: Review): boolean {
  return stale || (ticket !== undefined && !project.tickets.get(ticket));
}

const answerReview: Command<'reviews/answer'> = (project, input) => {
  const { agent, verdict, commit, note } = input;
  const open = project.reviews.require(input.review);
  if (verdict === 'approve' && agent === open.agent) {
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
  return { answer: { review }, events: [rowEvent('review.answered', agent, review, told)] };
};

const withdrawReview: Command<'reviews/withdraw'> = (project, { agent, review: id }) => {
  const open = project.reviews.require(id);
  if (open.agent !== agent) {
    throw new BoardcastError('not_holder', `review ${id} was requested by ${open.agent}`);
  }
  requireOpen(open);
  const review: Review = { ...open, state: 'withdrawn' };
  return {
    answer: { review },
    events: [rowEvent('review.withdrawn', agent, review)],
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

function requireOpen({ id, state }: Review): void {
  if (state !== 'open') throw new BoardcastError('version_conflict', `review ${id} is ${state}`);
}

/** As git has it: seven or more hex digits may stand for the hash that they begin. */
function isSameCommit(left: string, right: string): boolean {
  const areHashes = [left, right].every((commit) => /^[0-9a-f]{7,64}$/.test(commit));
  return left === right || (areHashes && (left.startsWith(right) || right.startsWith(left)));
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
  tables: (undo) => ({ reviews: new Reviews(undo) }),
  commands: {
    'reviews/request': requestReview,
    'reviews/answer': answerReview,
    'reviews/withdraw': withdrawReview,
  },
  queries: { 'reviews/list': listReviews },
  signals: {
    'review.requested': telling(({ subject }) => subject),
    'review.withdrawn': telling(({ subject }) => subject),
    'review.answered': telling(({ verdict, subject }) => `${verdict}: ${subject}`),
    'review.superseded': telling((_review, summary) => summary),
  },
  lists: { reviews: { noun: 'review', ids: ({ reviews }) => reviews.pending(), rowOf: openRow } },
  spare: [longEnded(({ reviews }) => reviews)],
};
