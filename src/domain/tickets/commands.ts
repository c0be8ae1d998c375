import { unique } from '../../common/collections.js';
import { normalizePaths } from '../../paths/spelling.js';
import { invalid } from '../../protocol/errors.js';
import type { Checked } from '../../protocol/operations/index.js';
import type { Ticket } from '../../protocol/rows.js';
import type { Command } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { cycleClosedBy, describeCycle } from './cycles.js';
import { hasHandedOver, heldByAnother, isAnothers, requireAsSeen } from './holding.js';
import { readyNotices } from './notices.js';
import { create, requireRoom, reviseAndRelease } from './revise.js';

export const createTicket: Command<'tickets/create'> = (project, input, context) => {
  const { agent, assignee } = input;
  requireRoom(project, 1);
  const given = { ...input, ...references(project, input) };
  const { ticket, events } = create(context.newId('t'), given, agent, context);
  return { answer: { ticket, unknownNames: project.agents.unknown([assignee], agent) }, events };
};

export const updateTicket: Command<'tickets/update'> = (project, input, context) => {
  const { agent, title, body, status, priority, fields, progress } = input;
  const before = project.tickets.named(input.ticket);
  if (!input.force) requirePermission(project, before, input);
  requireAsSeen(before, input);
  const { paths, dependsOn } = references(project, input);
  const cycle = dependsOn && cycleClosedBy(project.tickets, [{ ...before, dependsOn }]);
  if (cycle) throw invalid('dependsOn', describeCycle(cycle));
  // A ticket that is put back must be ready again, which it is not while it has an assignee.
  const isPutBack = status === 'todo' && before.status !== 'todo';
  const assignee = input.assignee === undefined && isPutBack ? null : input.assignee;
  const handedFrom = assignee === undefined || assignee === before.assignee ? undefined : null;
  const changes = { title, body, status, priority, paths, dependsOn, fields, progress };
  const all = { ...changes, assignee, handedFrom };
  const { ticket, events } = reviseAndRelease(project, before, all, agent, context);
  return {
    answer: { ticket, unknownNames: project.agents.unknown([assignee], agent) },
    events: [...events, ...readyNotices(project, events, agent)],
  };
};

function references(
  project: Project,
  { paths, dependsOn }: { paths?: string[]; dependsOn?: string[] },
): { paths?: string[]; dependsOn?: string[] } {
  return {
    paths: paths && normalizePaths(paths, 'paths'),
    dependsOn: dependsOn && unique(dependsOn.map((name) => project.tickets.named(name).id)),
  };
}

function requirePermission(
  project: Project,
  ticket: Ticket,
  input: Checked<'tickets/update'>,
): void {
  const { agent, status = ticket.status, assignee = ticket.assignee } = input;
  if (!isAnothers(project, ticket, agent)) return;
  const isMove = status !== ticket.status || assignee !== ticket.assignee;
  if (isMove || hasHandedOver(ticket, agent)) throw heldByAnother(ticket);
}
