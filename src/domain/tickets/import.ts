import { unique } from '../../common/collections.js';
import type { Work } from '../../common/scheduler.js';
import { normalizePaths } from '../../paths/spelling.js';
import { invalid } from '../../protocol/errors.js';
import type { Status, Ticket } from '../../protocol/rows.js';
import { STATUSES } from './ticket.js';
import type { Command } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { cycleClosedBy, describeCycle } from './cycles.js';
import { requireOwnReleases } from './holding.js';
import { readyNotices } from './notices.js';
import {
  type Changes,
  create,
  mergeFields,
  requireRoom,
  reviseAndRelease,
  type Revision,
} from './revise.js';

export const importTickets: Command<'tickets/import'> = function* (project, input, context) {
  const { agent, tickets } = input;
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

  const revisionOf = (row: (typeof tickets)[number], index: number): Revision => {
    const place = `tickets[${index}]`;
    const paths =
      row.paths &&
      normalizePaths(
        row.paths.map((path) => path.trim()),
        `${place}.paths`,
      );
    const ids = row.dependsOn?.map((reference) => idOf(reference, `${place}.dependsOn`));
    const given = { ...row, paths, dependsOn: ids && unique(ids) };
    const before = project.tickets.withKey(row.key);
    // Most tickets come as `todo`, which is not worth recording.
    const isUsual = row.status === 'todo' && before?.importedStatus === undefined;
    const importedStatus = isUsual ? undefined : row.status;
    if (!before) {
      const imported = { importedStatus, importedHold: row.hold ?? undefined };
      return create(idOf(row.key, place), { ...given, ...imported }, agent, context);
    }
    const fields = mergeFields(before.fields, row.fields);
    const state = { ...moveOf(before, row.status), ...holdOf(before, row.hold) };
    const changes = { ...given, ...state, fields, importedStatus };
    return reviseAndRelease(project, before, changes, agent, context);
  };
  const revisions: Revision[] = [];
  for (const [index, row] of tickets.entries()) yield void revisions.push(revisionOf(row, index));

  const imported = revisions.map(({ ticket }) => ticket);
  yield* refuseCycles(project, imported);
  const created = imported.filter(({ id }) => !project.tickets.get(id)).length;
  requireRoom(project, created);
  const events = revisions.flatMap((revision) => revision.events);
  if (!input.force) requireOwnReleases(events, context.caller.heldTo);
  return {
    answer: { created, updated: imported.length - created },
    events: [...events, ...readyNotices(project, events, agent)],
  };
};

function moveOf(before: Ticket, status: Status | undefined): Changes {
  // A tracker calls work under way "open" too, and importing again must not take it from anyone.
  const isUnderWay = before.assignee !== undefined && before.status !== 'done';
  if (!status || !isNewStatus(before, status) || (isUnderWay && status !== 'done')) {
    return { status: undefined };
  }
  return { status, assignee: status === 'todo' && before.status === 'done' ? null : undefined };
}

/** A hold that somebody has set or lifted on the board is not undone by importing again. */
function holdOf(before: Ticket, hold: Changes['hold']): Changes {
  const isNew = (hold ?? undefined) !== before.importedHold;
  const isTheBoards = before.hold !== undefined && before.hold !== before.importedHold;
  return { hold: isNew && !isTheBoards ? hold : undefined, importedHold: hold };
}

/** Whether the backlog says something else than at the last import. */
function isNewStatus(before: Ticket, status: Status): boolean {
  const last = before.importedStatus ?? (before.version === 1 ? before.status : undefined);
  if (last !== undefined) return status !== last;
  // Nothing records what it said, so only a step forward is surely new.
  return STATUSES.indexOf(status) > STATUSES.indexOf(before.status);
}

function* refuseCycles(project: Project, imported: Ticket[]): Work<void> {
  const cycle = yield* cycleClosedBy(project.tickets, imported);
  if (!cycle) return;
  const members = new Set(cycle);
  const index = imported.findIndex((ticket) => members.has(ticket));
  throw invalid(`tickets[${index}].dependsOn`, describeCycle(cycle));
}
