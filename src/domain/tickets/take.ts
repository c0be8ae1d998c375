import type { Work } from '../../common/scheduler.js';
import { asRefusal, BoardcastError } from '../../protocol/errors.js';
import { namesReaching } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Claim, Ticket } from '../../protocol/rows.js';
import { newClaim, releaseEvent, renewed } from '../claims/acquire.js';
import { conflict, isFree } from '../claims/queue.js';
import { type Decision, type DecisionContext, rowEvent } from '../../journal/decision.js';
import { takenWithTicket } from '../handovers/rules.js';
import type { Project } from '../../journal/project.js';
import { commentsOn } from '../messages/rules.js';
import { FACETS, holdFor, laneOf } from './table.js';
import { bareLease, ownTicket, pathsClaim, requireUnblocked } from './holding.js';
import { firstReady, MAY_FREE } from './readiness.js';
import { whyUnwanted, withdrawals } from '../landings/table.js';
import { revise } from './revise.js';
import { nameOf } from './ticket.js';
import { earlierWork } from './work.js';

type Taken = Decision<Output<'tickets/take'>>;

export function* takeTicket(
  project: Project,
  input: Checked<'tickets/take'>,
  context: DecisionContext,
): Work<Taken> {
  const { agent, label, ticket: name } = input;
  const own = namesReaching(agent).map((assignee) => laneOf(assignee, label));
  const found =
    name === undefined
      ? ((yield* firstReady(project, own, agent)) ??
        (yield* firstReady(project, [laneOf(undefined, label)], agent)))
      : named(project, name, input);
  if (found) return take(project, found, input, context);
  const until = name === undefined ? MAY_FREE : [...MAY_FREE, 'ticket.removed'];
  return { answer: { ticket: null, toCome: yield* isMoreToCome(project, label) }, until };
}

/** Whether a ticket may yet become ready with no new one made, and no hold lifted. */
function* isMoreToCome({ tickets }: Project, label: string | undefined): Work<boolean> {
  // One that is under way may come back, or be what others wait for.
  for (const { hold } of tickets.withFacets([FACETS.all], ['doing', 'review'])) {
    if (hold === undefined) return true;
    yield;
  }
  const facet = label === undefined ? FACETS.all : FACETS.label(label);
  for (const ticket of tickets.withFacets([facet], ['todo'])) {
    if (ticket.hold === undefined && !tickets.blockingDependency(ticket)) return true;
    yield;
  }
  return false;
}

function take(
  project: Project,
  found: Ticket,
  input: Checked<'tickets/take'>,
  context: DecisionContext,
): Taken {
  const { agent } = input;
  const handedFrom = found.assignee === undefined ? null : undefined;
  const changes = { status: 'doing', assignee: agent, person: input.person || undefined } as const;
  const { ticket, events } = revise(found, { ...changes, handedFrom }, agent, context);
  const claimed = claimTicket(project, ticket, input, context);
  const handover = takenWithTicket(project, found, agent);
  return {
    answer: {
      ticket,
      claim: claimed.answer,
      handover: handover?.answer,
      ...earlierWork(project, ticket),
      ...commentsOn(project, ticket),
    },
    events: [
      ...events,
      ...(claimed.events ?? []),
      ...(handover?.events ?? []),
      ...withdrawals(project.landings.currentOf(ticket.id), whyUnwanted(ticket), agent, context),
    ],
  };
}

/** The claim by which the assignee holds the ticket: the one that it has, if that has all its paths. */
export function claimTicket(
  project: Project,
  ticket: Ticket,
  { agent, ttlSeconds, lease }: Pick<Checked<'tickets/take'>, 'agent' | 'ttlSeconds' | 'lease'>,
  context: DecisionContext,
): Decision<Claim | undefined> {
  const held = project.claims.ofTicket(ticket.id).find((each) => each.agent === agent);
  const covered = new Set(held?.paths);
  if (held && ticket.paths.every((path) => covered.has(path))) {
    if (!held.unattended) return { answer: held };
    const claim = renewed(held, context);
    return { answer: claim, events: [rowEvent('claim.renewed', agent, claim)] };
  }

  const hasPaths = ticket.paths.length > 0;
  if (!hasPaths && (lease === false || ticket.person)) return { answer: undefined };
  const request = (hasPaths ? pathsClaim : bareLease)(ticket, agent, ttlSeconds);
  if (hasPaths) requireFreePaths(project, ticket, agent);
  // It is there to run out, which it does without its lock too.
  else if (!isFree(project, request)) request.locks = [];
  const granted = newClaim(project, request, context);
  return {
    answer: granted,
    events: [
      rowEvent('claim.granted', agent, granted),
      ...(held ? [releaseEvent(held, agent)] : []),
    ],
  };
}

/** The ticket's own claims are not in the way: they end when it changes hands. */
export function requireFreePaths(project: Project, ticket: Ticket, agent: string): void {
  const begun = project.tickets.begunBefore(ticket);
  if (begun) {
    const message = `ticket ${nameOf(begun)} has work on these paths that is not on main; take that first, or put it on hold`;
    throw new BoardcastError('claim_conflict', message, { holders: [], ticket: begun.id });
  }
  const wanted = holdFor(ticket, agent);
  if (isFree(project, wanted)) return;
  const rivals = [...project.claims.rivalsOf(wanted), ...project.waiters.rivalsOf(wanted)];
  const own = new Set<object>(project.claims.ofTicket(ticket.id));
  if (rivals.some((rival) => !own.has(rival))) throw conflict(project, wanted);
}

/** A caller that may wait is told nothing yet of a ticket that is blocked. */
function named(
  project: Project,
  name: string,
  { agent, waitSeconds }: Checked<'tickets/take'>,
): Ticket | undefined {
  const ticket = ownTicket(project, name, agent);
  if (ticket.status === 'done') {
    throw new BoardcastError('version_conflict', `ticket ${name} is done; reopen it first`);
  }
  try {
    requireUnblocked(project, ticket);
    if (waitSeconds > 0 && ticket.status === 'todo') requireFreePaths(project, ticket, agent);
  } catch (error) {
    if (waitSeconds > 0 && asRefusal(error).code === 'claim_conflict') return undefined;
    throw error;
  }
  return ticket;
}
