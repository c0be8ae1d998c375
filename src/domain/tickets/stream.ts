import type { Message } from '../../protocol/messages.js';
import type { Ticket, TicketRecord } from '../../protocol/rows.js';

interface Entry {
  tsMs: number;
  /** Absent once removed: the entry stays, so that a late record can't bring the ticket back. */
  ticket: Ticket | undefined;
  bootstrap: number;
}

/** Folds a `follow=tickets` stream. Records may come in any order, and more than once. */
export class TicketReducer {
  readonly #entries = new Map<string, Entry>();
  readonly #lastSeqs = new Map<string, number>();
  #bootstrap = 0;
  #synced = false;
  #lostRecords = false;

  /** Whether the current bootstrap has finished. */
  get synced(): boolean {
    return this.#synced;
  }

  /** Whether a producer skipped a `seq` since the bootstrap began. If so, subscribe again. */
  get lostRecords(): boolean {
    return this.#lostRecords;
  }

  get tickets(): Ticket[] {
    return [...this.#entries.values()].flatMap((entry) => entry.ticket ?? []);
  }

  get(id: string): Ticket | undefined {
    return this.#entries.get(id)?.ticket;
  }

  /** Returns whether the message may have changed `tickets` or `synced`. */
  apply(message: Message): boolean {
    switch (message.event) {
      case 'stream.ready':
      case 'stream.lagged':
      case 'stream.resync':
        this.#beginBootstrap();
        return true;
      case 'tickets.record':
        return this.#applyRecord(message.data);
      case 'tickets.synced':
        this.#endBootstrap();
        return true;
      default:
        return false;
    }
  }

  #beginBootstrap(): void {
    this.#bootstrap += 1;
    this.#lastSeqs.clear();
    this.#synced = false;
    this.#lostRecords = false;
  }

  #applyRecord(record: TicketRecord): boolean {
    const lastSeq = this.#lastSeqs.get(record.producerId) ?? record.seq;
    if (record.seq > lastSeq + 1) this.#lostRecords = true;
    this.#lastSeqs.set(record.producerId, Math.max(lastSeq, record.seq));

    // What was heard before this bootstrap has no say: the store may have been restored since.
    const known = this.#entries.get(record.data.id);
    if (known?.bootstrap === this.#bootstrap && known.tsMs >= record.tsMs) return false;
    const ticket = record.kind === 'ticket' ? record.data : undefined;
    this.#entries.set(record.data.id, { tsMs: record.tsMs, ticket, bootstrap: this.#bootstrap });
    return true;
  }

  #endBootstrap(): void {
    for (const [id, entry] of this.#entries) {
      if (entry.bootstrap !== this.#bootstrap) this.#entries.delete(id);
    }
    this.#synced = true;
  }
}
