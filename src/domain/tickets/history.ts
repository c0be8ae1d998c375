import { LIMITS } from '../../protocol/limits.js';
import type { FeedEvent, Ticket, TicketChange } from '../../protocol/rows.js';
import type { Query } from '../../journal/decision.js';
import { Fold } from '../../journal/fold.js';
import { IdIndex } from '../../journal/id-index.js';
import { pageOfRows } from '../../journal/paging.js';
import { Retention, trimmedFrom } from '../../journal/retention.js';
import type { Trial } from '../../journal/trial.js';
import type { Tickets } from './fold.js';

/** Who changed what of each ticket, so that one ticket's history is found without reading the log. */
export class History extends Fold<TicketChange> {
  readonly name = 'history';
  protected readonly noun = 'change';
  readonly #kept = new Retention(LIMITS.changesPerProject, LIMITS.changeBytesPerProject);
  readonly #byTicket = new IdIndex();
  readonly #trial: Trial;
  readonly #tickets: Tickets;

  /** It must see each event before `tickets` does, which then still has the old values. */
  constructor(trial: Trial, tickets: Tickets) {
    super(trial);
    this.#tickets = tickets;
    this.#trial = trial;
  }

  *ofTicket(ticket: string, after?: string): Iterable<TicketChange> {
    for (const id of this.#byTicket.ids([ticket], after)) yield this.require(id);
  }

  apply(event: FeedEvent): void {
    const { kind, offset, tsMs, agent, data, changed = [] } = event;
    for (const id of trimmedFrom(this.name, event)) this.set(id, undefined);
    // No decision reads it, so a trial needn't keep it.
    if (!kind.startsWith('ticket.') || this.#trial.isRunning) return;
    // Reports of progress would push out all else.
    if (changed.length === 1 && changed[0] === 'progress') return;
    const { id: ticket, status, assignee, version } = data as Ticket;
    const old = this.#tickets.get(ticket);
    // A store from before there was a history is replayed into it behind the tickets.
    const before = old?.version === version - 1 ? valuesOf(old, changed) : undefined;
    const id = `e${offset.toString(36)}`;
    this.set(id, { id, ticket, kind, agent, changed, before, status, assignee, tsMs });
    while (this.#kept.excess) this.set(this.#kept.excess, undefined);
  }

  protected override reindex(
    before: TicketChange | undefined,
    after: TicketChange | undefined,
  ): void {
    if (before) this.#index('delete', before);
    if (after) this.#index('add', after);
  }

  #index(change: 'add' | 'delete', row: TicketChange): void {
    this.#kept[change](row);
    this.#byTicket[change](row.ticket, row.id);
  }
}

function valuesOf(ticket: Ticket, fields: string[]): TicketChange['before'] {
  if (fields.length === 0) return undefined;
  return Object.fromEntries(fields.map((field) => [field, ticket[field as keyof Ticket] ?? null]));
}

export const listHistory: Query<'history/list'> = ({ history, tickets }, input) => {
  const { ticket: name, after, limit } = input;
  // A history outlasts its ticket, and is then found by its id.
  const ticket = name && (tickets.find(name)?.id ?? name);
  const all = ticket === undefined ? history.rows(after) : history.ofTicket(ticket, after);
  const { rows, next } = pageOfRows(all, limit, () => true);
  return { changes: rows, next };
};
