import { BoardcastError } from '../../protocol/errors.js';
import type { Ticket } from '../../protocol/rows.js';
import { newClaim } from '../claims/acquire.js';
import type { Hold } from '../claims/folds.js';
import { conflict, isFree } from '../claims/queue.js';
import { type Command, rowEvent } from '../decision.js';
import type { Project } from '../project.js';
import { isUntaken } from './fold.js';
import { ownTicket, revise } from './revise.js';

export const takeTicket: Command<'tickets/take'> = (project, input, context) => {
  const { agent, ttlSeconds } = input;
  const found =
    input.ticket === undefined ? mostUrgent(project, agent) : named(project, input.ticket, agent);
  if (!found) return { answer: { ticket: null } };

  const changes = { status: 'doing', assignee: agent } as const;
  const handedFrom = found.assignee === undefined ? null : undefined;
  const { ticket, events } = revise(found, { ...changes, handedFrom }, agent, context);
  const held = project.claims.ofTicket(ticket.id).find((claim) => claim.agent === agent);
  if (held || ticket.paths.length === 0) return { answer: { ticket, claim: held }, events };

  const hold = holdFor(ticket, agent);
  if (!isFree(project, hold)) throw conflict(project, hold);
  const request = { ...hold, intent: ticket.title, ttlSeconds, ticket: ticket.id };
  const claim = newClaim(project, request, context);
  return {
    answer: { ticket, claim },
    events: [...events, rowEvent('claim.granted', agent, claim)],
  };
};

export function isReady(project: Project, ticket: Ticket, agent: string): boolean {
  return (
    isUntaken(ticket) &&
    project.tickets.unfinishedDependencies(ticket).length === 0 &&
    isFree(project, holdFor(ticket, agent))
  );
}

function holdFor({ paths }: Ticket, agent: string): Hold {
  return { agent, paths, files: [], locks: [], mode: 'exclusive' };
}

function mostUrgent(project: Project, agent: string): Ticket | undefined {
  for (const ticket of project.tickets.untaken) if (isReady(project, ticket, agent)) return ticket;
  return undefined;
}

function named(project: Project, id: string, agent: string): Ticket {
  const ticket = ownTicket(project, id, agent);
  if (ticket.status === 'done') {
    throw new BoardcastError('version_conflict', `ticket ${id} is done; reopen it first`);
  }
  const dependsOn = project.tickets.unfinishedDependencies(ticket);
  if (dependsOn.length === 0) return ticket;
  const message = `ticket ${id} depends on ${dependsOn.join(', ')}, not yet done`;
  throw new BoardcastError('claim_conflict', message, { holders: [], dependsOn });
}
