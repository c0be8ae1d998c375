import type { Command } from '../../journal/decision.js';
import type { Status, Ticket } from '../../protocol/rows.js';
import { requireOwnReleases } from './holding.js';
import { resolveRows } from './import-rows.js';
import { readyNotices } from './notices.js';
import { type Changes, create, mergeFields, reviseAndRelease, type Revision } from './revise.js';
import { STATUSES } from './ticket.js';
import { whyNotLanded } from './work.js';

export const importTickets: Command<'tickets/import'> = function* (project, input, context) {
  const { agent } = input;
  const rows = yield* resolveRows(project.tickets, input.tickets, () => context.newId('t'));
  const revisionOf = ({ id, ...row }: (typeof rows)[number]): Revision => {
    const before = project.tickets.get(id);
    // Most tickets come as `todo`, which is not worth recording.
    const isUsual = row.status === 'todo' && before?.importedStatus === undefined;
    const importedStatus = isUsual ? undefined : row.status;
    if (!before) {
      const imported = { importedStatus, importedHold: row.hold ?? undefined };
      return create(id, { ...row, ...imported }, agent, context);
    }
    const fields = mergeFields(before.fields, row.fields);
    const state = { ...moveOf(before, row.status), ...holdOf(before, row.hold), importedStatus };
    // A tracker may close an issue whose work is still on its way to main.
    const isEarly = state.status === 'done' && !input.force && whyNotLanded(project, before);
    const unmoved = isEarly && { status: undefined, importedStatus: undefined };
    const changes = { ...row, ...state, ...unmoved, fields };
    return reviseAndRelease(project, before, changes, agent, context);
  };
  const revisions: Revision[] = [];
  for (const row of rows) yield void revisions.push(revisionOf(row));

  const created = rows.filter(({ id }) => !project.tickets.get(id)).length;
  const events = revisions.flatMap((revision) => revision.events);
  if (!input.force) requireOwnReleases(events, context.caller.heldTo);
  return {
    answer: { created, updated: rows.length - created },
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
