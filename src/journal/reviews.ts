import { BoardcastError } from '../protocol/errors.js';
import type { Review } from '../protocol/rows.js';
import { type Command, type Query, rowEvent } from './decision.js';
import { pageOf } from './paging.js';

export const requestReview: Command<'reviews/request'> = (project, input, context) => {
  const { agent, subject, reviewer, commit, ticket } = input;
  project.reviews.requireRoom();
  const earlier =
    ticket === undefined ? [] : project.reviews.ofTicket(project.tickets.require(ticket).id);
  const superseded = earlier.filter((old) => !old.stale).map((old) => ({ ...old, stale: true }));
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
  };
  const events = [
    rowEvent('review.requested', agent, review, [reviewer]),
    ...superseded.map((old) => rowEvent('review.superseded', agent, old)),
  ];
  return { answer: { review }, events };
};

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
  return { answer: { review }, events: [rowEvent('review.answered', agent, review, [open.agent])] };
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

export const listReviews: Query<'reviews/list'> = (project, { review: id, ticket, ...paging }) => {
  const isWanted = (review: Review): boolean => ticket === undefined || review.ticket === ticket;
  const { rows, next } = pageOf(project.reviews, { ...paging, id }, isWanted);
  return { reviews: rows, next };
};

function requireOpen({ id, state }: Review): void {
  if (state !== 'open') throw new BoardcastError('version_conflict', `review ${id} is ${state}`);
}

/** As git has it: seven or more hex digits may stand for the hash that they begin. */
function isSameCommit(left: string, right: string): boolean {
  const areHashes = [left, right].every((commit) => /^[0-9a-f]{7,64}$/.test(commit));
  return left === right || (areHashes && (left.startsWith(right) || right.startsWith(left)));
}
