// A ticket's work in git: it is recorded, handed in, and then either lands or comes back.
import type { Command, DecisionContext, NewEvent } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { BoardcastError } from '../../protocol/errors.js';
import { mayActAs } from '../../protocol/names.js';
import type { Output } from '../../protocol/operations/index.js';
import type { Attempt, Review, Ticket, Work } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { hasUnlandedWork, isSameCommit, shortCommit } from '../landings/landing.js';
import { step } from '../landings/table.js';
import { isOf, supersede } from '../reviews/table.js';
import { heldByAnother, isUnderWay, ownTicket } from './holding.js';
import { readyNotices } from './notices.js';
import { type Changes, revise, reviseAndRelease, withAttempt } from './revise.js';
import { nameOf } from './ticket.js';

const VERDICTS_GIVEN = 5;

/** Why the ticket can't be called done, if it can't. */
export function whyNotLanded({ reviews }: Project, ticket: Ticket): string | undefined {
  const { id, work } = ticket;
  if (work && hasUnlandedWork(ticket)) {
    const { branch, commit, uncommitted } = work;
    return uncommitted
      ? `has uncommitted work on ${branch} (${someOf(uncommitted)}); commit it, and land it`
      : `has work on ${branch} (${shortCommit(commit ?? '')}) that is not on main; land it`;
  }
  const rejection = reviews.currentOf(id).find((it) => it.verdict === 'changes' && it.commit);
  if (!rejection || work?.landedAs) return undefined;
  return `was sent back by review ${rejection.id}; mend it, and land it or ask for another review`;
}

export function requireLanded(project: Project, ticket: Ticket): void {
  const why = whyNotLanded(project, ticket);
  if (why === undefined) return;
  throw new BoardcastError('not_landed', `ticket ${nameOf(ticket)} ${why}`, { work: ticket.work });
}

export const recordWork: Command<'tickets/record'> = (project, input, context) => {
  const { agent, work } = input;
  const before = ownTicket(project, input.ticket, agent);
  // What is queued is what will finish it, whatever its agent has gone on to.
  if (!isUnderWay(before) || project.landings.currentOf(before.id).length > 0) {
    return { answer: { ticket: before } };
  }
  const stale = reviewsOfOtherCommits(project, before, work?.commit);
  const status = stale.length > 0 ? 'doing' : undefined;
  const { ticket, events } = reviseAndRelease(project, before, { work, status }, agent, context);
  return { answer: { ticket }, events: [...events, ...supersede(stale, agent)] };
};

export function reviewsOfOtherCommits(
  { reviews }: Project,
  { id, work }: Ticket,
  commit: string | undefined,
): Review[] {
  if (commit === undefined || commit === work?.commit) return [];
  return reviews.currentOf(id).filter((review) => review.commit && !isOf(review, commit));
}

export const settleWork: Command<'tickets/settle'> = (project, input, context) => {
  const { agent, commit, landedAs } = input;
  const before = project.tickets.named(input.ticket);
  const { work } = before;
  if (!work || !isUnlandedAt(before, commit)) return { answer: { ticket: before } };
  // The board can't look at git, so a token that is held to some names is believed only of those.
  if (!mayActAs(before.assignee ?? agent, context.caller.heldTo)) throw heldByAnother(before);
  const landings = project.landings.currentOf(before.id);
  const { ticket, events } = work.uncommitted
    ? revise(before, { work: { ...work, commit: undefined, conflicts: undefined } }, agent, context)
    : finish(project, before, landedAs, agent, context);
  const landed = landings.map((it) => step(it, { state: 'landed', landedAs }, agent, context));
  return { answer: { ticket }, events: [...landed, ...events], isCleanup: true };
};

export function isUnlandedAt(ticket: Ticket, commit: string): boolean {
  return hasUnlandedWork(ticket) && isSameCommit(ticket.work?.commit ?? '', commit);
}

/** Done, with its paths freed and its dependents woken. The caller ends its landing. */
export function finish(
  project: Project,
  before: Ticket,
  landedAs: string,
  by: string,
  context: DecisionContext,
): { ticket: Ticket; events: NewEvent[] } {
  const { branch, commit } = before.work as Work;
  const changes = { status: 'done', work: { branch, commit, landedAs } } as const;
  const { ticket, events } = asOutcome(project, before, changes, by, context);
  const moot = project.reviews.currentOf(before.id).filter(({ state }) => state === 'open');
  return {
    ticket,
    events: [...events, ...supersede(moot, by), ...readyNotices(project, events, by)],
  };
}

/** To its agent if that still renews its claim, and else to whoever takes it next. */
export function sendBack(
  project: Project,
  before: Ticket | undefined,
  attempt: Pick<Attempt, 'cause' | 'reason' | 'landing' | 'review'>,
  by: string,
  context: DecisionContext,
): NewEvent[] {
  if (!before || !isUnderWay(before)) return [];
  const isAttended =
    before.person ||
    before.status === 'doing' ||
    project.claims.ofTicket(before.id).some(({ unattended }) => !unattended);
  const move: Changes = isAttended ? { status: 'doing' } : { status: 'todo', assignee: null };
  const changes = { ...move, ...withAttempt(before, attempt, context) };
  return asOutcome(project, before, changes, by, context).events;
}

/**
 * A move that follows from a landing or a verdict. Whoever asked for that is told by it, and the
 * caller says what becomes of the landing.
 */
function asOutcome(
  project: Project,
  before: Ticket,
  changes: Changes,
  by: string,
  context: DecisionContext,
): { ticket: Ticket; events: NewEvent[] } {
  const { ticket, events } = reviseAndRelease(project, before, changes, by, context);
  const own = events.filter(({ kind }) => kind !== 'landing.withdrawn');
  const review = project.reviews.get(changes.attempts?.at(-1)?.review ?? '');
  const told = [review, ...project.landings.currentOf(before.id)].map((it) => it?.agent);
  const once = own.map((event) => {
    const to = event.kind === 'ticket.updated' && event.to?.filter((name) => !told.includes(name));
    return { ...event, to: to && to.length > 0 ? to : undefined };
  });
  return { ticket, events: once };
}

/** What a taker should know beside the ticket's own `work` and `attempts`. */
export function earlierWork(
  { reviews, landings, tickets }: Project,
  { id, attempts, dependsOn }: Ticket,
): Pick<Output<'tickets/take'>, 'reviews' | 'landing' | 'buildsOn'> {
  const verdicts = [...reviews.matching({ ticket: id })].filter(({ verdict }) => verdict);
  const buildsOn = dependsOn.flatMap((other) => {
    const dependency = tickets.get(other);
    const commit = dependency?.work?.landedAs && dependency.work.commit;
    return commit ? [{ ticket: nameOf(dependency), commit }] : [];
  });
  return {
    reviews: verdicts.length > 0 ? verdicts.slice(-VERDICTS_GIVEN) : undefined,
    landing: landings.get(attempts?.at(-1)?.landing ?? ''),
    buildsOn: buildsOn.length > 0 ? buildsOn : undefined,
  };
}
