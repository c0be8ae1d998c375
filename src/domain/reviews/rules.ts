import { BoardcastError } from '../../protocol/errors.js';
import { withParent } from '../../protocol/names.js';
import type { Review } from '../../protocol/rows.js';
import { clip, oneLine } from '../../protocol/text.js';
import { type Command, type NewEvent, type Query, rowEvent } from '../../journal/decision.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';

const SUBJECT_CHARACTERS = 120;

export const requestReview: Command<'reviews/request'> = (project, input, context) => {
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
export function isStale(project: Project, { stale, ticket }: Review): boolean {
  return stale || (ticket !== undefined && !project.tickets.get(ticket));
}

export const answerReview: Command<'reviews/answer'> = (project, input) => {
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

export const withdrawReview: Command<'reviews/withdraw'> = (project, { agent, review: id }) => {
  const open = project.reviews.require(id);
  if (open.agent !== agent) {
    throw new BoardcastError('not_holder', `review ${id} was requested by ${open.agent}`);
  }
  requireOpen(open);
  const review: Review = { ...open, state: 'withdrawn' };
  return { answer: { review }, events: [rowEvent('review.withdrawn', agent, review)] };
};

export const listReviews: Query<'reviews/list'> = (project, input) => {
  const { review: id, ticket: name, limit, after } = input;
  const ticket = name && (project.tickets.find(name)?.id ?? name);
  const page = pageOfRows(project.reviews.matching({ id, ticket, after }), limit, () => true);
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
