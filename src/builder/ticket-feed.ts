import type { Ticket } from '../protocol/rows.js';
import type { TicketRecord } from '../protocol/tickets.js';

export interface TicketState {
  id: string;
  tsMs: number;
  ticket: Ticket | undefined;
}

/** One producer of ticket records: a bootstrap, or a project's live announcer. */
export class TicketFeed {
  readonly producerId: string;
  readonly #lastSentMs = new Map<string, number>();
  #seq: number;

  constructor(producerId: string, seq = 0) {
    this.producerId = producerId;
    this.#seq = seq;
  }

  get seq(): number {
    return this.#seq;
  }

  /** A record for each state that is newer than the last that this producer sent of its ticket. */
  records(states: Iterable<TicketState>): TicketRecord[] {
    const records: TicketRecord[] = [];
    for (const { id, tsMs, ticket } of states) {
      if (tsMs <= (this.#lastSentMs.get(id) ?? -Infinity)) continue;
      const stamp = { producerId: this.producerId, seq: ++this.#seq, tsMs };
      if (ticket) {
        this.#lastSentMs.set(id, tsMs);
        records.push({ ...stamp, kind: 'ticket', data: ticket });
      } else {
        this.#lastSentMs.delete(id);
        records.push({ ...stamp, kind: 'ticket-removed', data: { id } });
      }
    }
    return records;
  }
}
