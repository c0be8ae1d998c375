import { unique } from '../../common/collections.js';
import { normalizePaths } from '../../paths/spelling.js';
import { BoardcastError, invalid } from '../../protocol/errors.js';
import type { Checked } from '../../protocol/operations/index.js';
import type { Ticket } from '../../protocol/rows.js';
import { releaseEvent } from '../claims/commands.js';
import { type Command, type Query, rowEvent } from '../decision.js';
import { pageOf } from '../paging.js';
import type { Project } from '../project.js';
import { findCycle } from './cycles.js';
import { create, heldByAnother, requireRoom, revise, reviseAndRelease, stamped } from './revise.js';
import { isReady } from './take.js';

export const createTicket: Command<'tickets/create'> = (project, input, context) => {
  requireRoom(project, 1);
  const given = { ...input, ...references(project, input) };
  const { ticket, events } = create(context.newId('t'), given, input.agent, context);
  return { answer: { ticket }, events };
};

export const updateTicket: Command<'tickets/update'> = (project, input, context) => {
  const { agent, ifVersion, title, body, status, priority, fields, progress } = input;
  const before = project.tickets.require(input.ticket);
  if (!input.force) requirePermission(before, input);
  if (ifVersion !== undefined && ifVersion !== before.version) {
    const message = `ticket ${before.id} is at version ${before.version}, not ${ifVersion}`;
    throw new BoardcastError('version_conflict', message, { ticket: before });
  }
  const { paths, dependsOn } = references(project, input);
  if (dependsOn) refuseCycle(project, before.id, dependsOn);
  // A ticket that is put back must be ready again, which it is not while it has an assignee.
  const isPutBack = status === 'todo' && before.status !== 'todo';
  const assignee = input.assignee === undefined && isPutBack ? null : input.assignee;
  const handedFrom = assignee === undefined || assignee === before.assignee ? undefined : null;
  const changes = { title, body, status, priority, paths, dependsOn, fields, progress };
  const all = { ...changes, assignee, handedFrom };
  const { ticket, events } = reviseAndRelease(project, before, all, agent, context);
  return { answer: { ticket }, events };
};

export const removeTicket: Command<'tickets/remove'> = (
  project,
  { agent, ticket: id },
  context,
) => {
  const ticket = project.tickets.require(id);
  if (hasHandedOver(ticket, agent)) throw heldByAnother(ticket);
  const freed = project.tickets.dependentsOf(id).flatMap((dependent) => {
    const dependsOn = dependent.dependsOn.filter((other) => other !== id);
    return revise(dependent, { dependsOn }, agent, context).events;
  });
  const released = project.claims.ofTicket(id).map((claim) => releaseEvent(claim, agent));
  const concerned = ticket.assignee === agent ? [] : [ticket.assignee];
  const removed = rowEvent('ticket.removed', agent, stamped(ticket, context), concerned);
  return { answer: {}, events: [removed, ...released, ...freed] };
};

export const listTickets: Query<'tickets/list'> = (project, input) => {
  const { ticket: id, status, assignee, ready, limit, after } = input;
  const isWanted = (ticket: Ticket): boolean =>
    (status === undefined || ticket.status === status) &&
    (assignee === undefined || ticket.assignee === assignee) &&
    (ready === undefined || isReady(project, ticket, '') === ready);
  const { rows, next } = pageOf(project.tickets, { limit, after, id }, isWanted);
  return { tickets: rows, next };
};

function references(
  project: Project,
  { paths, dependsOn }: { paths?: string[]; dependsOn?: string[] },
): { paths?: string[]; dependsOn?: string[] } {
  return {
    paths: paths && normalizePaths(paths, 'paths'),
    dependsOn: dependsOn && unique(dependsOn).map((id) => project.tickets.require(id).id),
  };
}

function requirePermission(ticket: Ticket, input: Checked<'tickets/update'>): void {
  const { agent, status = ticket.status, assignee = ticket.assignee } = input;
  if (ticket.assignee === undefined || ticket.assignee === agent) return;
  const isMove = status !== ticket.status || assignee !== ticket.assignee;
  if (isMove || hasHandedOver(ticket, agent)) throw heldByAnother(ticket);
}

function hasHandedOver({ assignee, handedFrom = [] }: Ticket, agent: string): boolean {
  return assignee !== undefined && handedFrom.includes(agent);
}

function refuseCycle(project: Project, id: string, dependsOn: string[]): void {
  const cycle = findCycle([id], (other) =>
    other === id ? dependsOn : project.tickets.require(other).dependsOn,
  );
  if (cycle) throw invalid('dependsOn', `would close the cycle ${cycle.join(' → ')}`);
}
