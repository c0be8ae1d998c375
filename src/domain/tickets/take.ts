import { BoardcastError } from '../../protocol/errors.js';
import { namesReaching } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Ticket } from '../../protocol/rows.js';
import { nameOf } from '../../protocol/tickets.js';
import { newClaim } from '../claims/acquire.js';
import { releaseEvent } from '../claims/commands.js';
import { conflict, isFree } from '../claims/queue.js';
import { type Decision, type DecisionContext, rowEvent } from '../../journal/decision.js';
import { takenWithTicket } from '../handovers/rules.js';
import type { Project } from '../../journal/project.js';
import { laneOf } from './fold.js';
import { bareLease, isBareLease, ownTicket, pathsClaim } from './holding.js';
import { firstReady, Slice } from './readiness.js';
import { revise } from './revise.js';

type Taken = Decision<Output<'tickets/take'>>;

/** Provisional if blocked tickets have used up the slice. The next starts behind them. */
export function takeTicket(
  project: Project,
  input: Checked<'tickets/take'>,
  context: DecisionContext,
  slice = new Slice(),
): Taken {
  const { agent, label, ticket: name } = input;
  if (name !== undefined) return take(project, named(project, name, agent), input, context);

  const own = namesReaching(agent).map((assignee) => laneOf(assignee, label));
  const found =
    firstReady(project, own, agent, slice) ??
    firstReady(project, [laneOf(undefined, label)], agent, slice);
  if (typeof found === 'object') return take(project, found, input, context);
  return { answer: { ticket: null }, provisional: found === 'unfinished' };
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
  const claimed = claim(project, ticket, input, context);
  const handover = takenWithTicket(project, found, agent);
  return {
    answer: { ...claimed.answer, handover: handover?.answer },
    events: [...events, ...(claimed.events ?? []), ...(handover?.events ?? [])],
  };
}

function claim(
  project: Project,
  ticket: Ticket,
  { agent, ttlSeconds, lease }: Checked<'tickets/take'>,
  context: DecisionContext,
): Taken {
  const hasPaths = ticket.paths.length > 0;
  const held = project.claims.ofTicket(ticket.id).find((each) => each.agent === agent);
  if (held && !(hasPaths && isBareLease(held))) return { answer: { ticket, claim: held } };

  const request = (hasPaths ? pathsClaim : bareLease)(ticket, agent, ttlSeconds);
  if (!hasPaths && !(lease && isFree(project, request))) return { answer: { ticket } };
  if (!isFree(project, request)) throw conflict(project, request);
  const granted = newClaim(project, request, context);
  return {
    answer: { ticket, claim: granted },
    events: [
      rowEvent('claim.granted', agent, granted),
      ...(held ? [releaseEvent(held, agent)] : []),
    ],
  };
}

function named(project: Project, name: string, agent: string): Ticket {
  const { tickets } = project;
  const ticket = ownTicket(project, name, agent);
  if (ticket.status === 'done') {
    throw new BoardcastError('version_conflict', `ticket ${name} is done; reopen it first`);
  }
  const dependsOn = ticket.dependsOn.filter((id) => !tickets.isDone(id));
  if (dependsOn.length === 0) return ticket;
  const names = dependsOn.map((id) => nameOf(tickets.require(id)));
  const message = `ticket ${name} depends on ${names.join(', ')}, not yet done`;
  throw new BoardcastError('claim_conflict', message, { holders: [], dependsOn });
}
