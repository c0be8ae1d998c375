import type { Transaction } from '../contracts/changes.js';
import type { EventPage } from '../contracts/feed.js';
import { LIMITS } from '../protocol/limits.js';

/** Past this, the oldest are dropped, and the live subscribers get those from the store. */
const TAIL_BYTES = 32 * LIMITS.feedMessageBytes;

/** The transactions of one log that the journal has pushed, and that have not been sent yet. */
export class FeedTail {
  /** The offset of the newest event that has been pushed. */
  head = 0;
  readonly #transactions = new Set<Transaction>();
  #bytes = 0;

  add(transaction: Transaction): void {
    this.head = Math.max(this.head, lastOffsetOf(transaction));
    this.#transactions.add(transaction);
    this.#bytes += transaction.bytes;
    for (const oldest of this.#transactions) {
      if (this.#bytes <= TAIL_BYTES) return;
      this.#drop(oldest);
    }
  }

  /** One message's worth of the events that follow `after`, unless the first of them isn't here. */
  take(after: number): EventPage | undefined {
    const page: EventPage = { events: [], lastOffset: after };
    let bytes = 0;
    for (const transaction of this.#transactions) {
      const { events } = transaction;
      if (lastOffsetOf(transaction) > after) {
        bytes += transaction.bytes;
        const isOver =
          bytes > LIMITS.feedMessageBytes || page.events.length + events.length > LIMITS.pageRows;
        if (transaction.after !== page.lastOffset || (isOver && page.events.length > 0)) break;
        for (const event of events) page.events.push(event);
        page.lastOffset += events.length;
      }
      this.#drop(transaction);
    }
    return page.events.length > 0 ? page : undefined;
  }

  #drop(transaction: Transaction): void {
    this.#transactions.delete(transaction);
    this.#bytes -= transaction.bytes;
  }
}

function lastOffsetOf({ after, events }: Transaction): number {
  return after + events.length;
}
