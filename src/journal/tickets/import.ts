import { unique } from '../../common/collections.js';
import { normalizePaths } from '../../paths/spelling.js';
import { invalid } from '../../protocol/errors.js';
import type { Ticket } from '../../protocol/rows.js';
import type { Command } from '../decision.js';
import type { Project } from '../project.js';
import { findCycle } from './cycles.js';
import { create, requireRoom, reviseAndRelease } from './revise.js';

export const importTickets: Command<'tickets/import'> = (project, { agent, tickets }, context) => {
  const idsByKey = new Map<string, string>();
  for (const [index, { key }] of tickets.entries()) {
    if (idsByKey.has(key)) throw invalid(`tickets[${index}].key`, `${key} is given twice`);
    idsByKey.set(key, project.tickets.withKey(key)?.id ?? context.newId('t'));
  }
  const idOf = (reference: string, field: string): string => {
    const known = project.tickets.withKey(reference) ?? project.tickets.get(reference);
    const id = idsByKey.get(reference) ?? known?.id;
    if (id === undefined) throw invalid(field, `no ticket has the key or id ${reference}`);
    return id;
  };

  const revisions = tickets.map((row, index) => {
    const place = `tickets[${index}]`;
    const paths = row.paths && normalizePaths(row.paths, `${place}.paths`);
    const ids = row.dependsOn?.map((reference) => idOf(reference, `${place}.dependsOn`));
    const given = { ...row, paths, dependsOn: ids && unique(ids) };
    const before = project.tickets.withKey(row.key);
    if (!before) return create(idOf(row.key, place), given, agent, context);
    // A tracker calls work under way "open" too, and importing again must not take it from anyone.
    const isUnderWay = before.assignee !== undefined && before.status !== 'done';
    const status = isUnderWay && row.status !== 'done' ? undefined : row.status;
    const assignee = status === 'todo' && before.status === 'done' ? null : undefined;
    return reviseAndRelease(project, before, { ...given, status, assignee }, agent, context);
  });

  const imported = revisions.map(({ ticket }) => ticket);
  refuseCycles(project, imported);
  const created = imported.filter(({ id }) => !project.tickets.get(id)).length;
  requireRoom(project, created);
  return {
    answer: { created, updated: imported.length - created },
    events: revisions.flatMap(({ events }) => events),
  };
};

function refuseCycles(project: Project, imported: Ticket[]): void {
  const byId = new Map(imported.map((ticket) => [ticket.id, ticket]));
  const ticketOf = (id: string): Ticket => byId.get(id) ?? project.tickets.require(id);
  const cycle = findCycle(byId.keys(), (id) => ticketOf(id).dependsOn);
  if (!cycle) return;
  const index = imported.findIndex(({ id }) => cycle.includes(id));
  const names = cycle.map((id) => ticketOf(id).key ?? id);
  throw invalid(`tickets[${index}].dependsOn`, `would close the cycle ${names.join(' → ')}`);
}
