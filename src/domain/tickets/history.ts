import { LIMITS } from '../../protocol/limits.js';
import type { FeedEvent, Ticket, TicketChange } from '../../protocol/rows.js';
import type { Query } from '../../journal/decision.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Spare } from '../../journal/rules.js';
import { Table, type UndoLog } from '../../journal/table.js';
import type { Tickets } from './table.js';

declare module '../../journal/project.js' {
  interface Project {
    history: History;
  }
}

/** Who changed what of each ticket, so that one ticket's history is found without reading the log. */
export class History extends Table<TicketChange> {
  readonly name = 'history';
  protected readonly noun = 'change';
  readonly kept = this.retain({
    rows: LIMITS.changesPerProject,
    bytes: LIMITS.changeBytesPerProject,
  });
  readonly byTicket = this.index(({ ticket }) => ticket);
  readonly #tickets: Tickets;

  /** It must see each event before `tickets` does, which then still has the old values. */
  constructor(undo: UndoLog, tickets: Tickets) {
    super(undo);
    this.#tickets = tickets;
  }

  protected fold({ kind, offset, tsMs, agent, data, changed = [] }: FeedEvent): void {
    // No decision reads it, so it waits for the commit.
    if (!kind.startsWith('ticket.') || this.undo.isOpen) return;
    // Reports of progress and of work would push out all else.
    if (changed.length === 1 && changed.every((it) => it === 'progress' || it === 'work')) return;
    const { id: ticket, status, assignee, version } = data as Ticket;
    const old = this.#tickets.get(ticket);
    // Other tickets' histories still name it among their old dependencies.
    const kept = kind === 'ticket.removed' ? ['title'] : changed;
    // A store from before there was a history is replayed into it behind the tickets.
    const before = old?.version === version - 1 ? valuesOf(old, kept) : undefined;
    const id = `e${offset.toString(36)}`;
    this.set(id, { id, ticket, kind, agent, changed, before, status, assignee, tsMs });
  }
}

export const oldChanges: Spare<TicketChange> = {
  table: ({ history }) => history,
  mayGo: ({ tsMs }, _project, { oldMs }) => tsMs < oldMs,
};

function valuesOf(ticket: Ticket, fields: string[]): TicketChange['before'] {
  if (fields.length === 0) return undefined;
  return Object.fromEntries(fields.map((field) => [field, ticket[field as keyof Ticket] ?? null]));
}

export const listHistory: Query<'history/list'> = ({ history, tickets }, input) => {
  const { ticket: name, after, limit } = input;
  // A history outlasts its ticket, and is then found by its id.
  const ticket = name && (tickets.find(name)?.id ?? name);
  const all = ticket === undefined ? history.rows(after) : history.byTicket.rows([ticket], after);
  const { rows, next } = pageOfRows(all, limit);
  return { changes: rows, next };
};
