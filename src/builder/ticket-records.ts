// When a ticket's change goes out, and as which record.
import { Deadlines } from '../common/deadlines.js';
import type { TicketChange } from '../contracts/changes.js';
import type { Ticket, TicketRecord } from '../protocol/rows.js';
import type { Clock } from '../runtime/index.js';

export interface TicketState {
  id: string;
  tsMs: number;
  ticket: Ticket | undefined;
}

/** One producer of ticket records: a bootstrap, or a project's live announcer. */
export class TicketRecords {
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

const QUIET_AFTER_MOVE_MS = 15;
const QUIET_AFTER_TOUCH_MS = 150;
const LONGEST_WAIT_MS = 1_000;

/** Holds each ticket's change until the ticket has been quiet, so that a burst is one record. */
export class TicketPacer {
  readonly #clock: Clock;
  readonly #onDue: (change: TicketChange) => void;
  readonly #deadlines: Deadlines<string>;
  readonly #held = new Map<string, { sinceMs: number; moved: boolean }>();

  constructor(clock: Clock, onDue: (change: TicketChange) => void) {
    this.#clock = clock;
    this.#onDue = onDue;
    this.#deadlines = new Deadlines(clock);
  }

  hold(change: TicketChange): void {
    const nowMs = this.#clock.now();
    const held = this.#held.get(change.id);
    // A clock that has stepped back must not stretch the wait.
    const sinceMs = Math.min(held?.sinceMs ?? nowMs, nowMs);
    const moved = change.moved || held?.moved === true;
    this.#held.set(change.id, { sinceMs, moved });
    const quietMs = moved ? QUIET_AFTER_MOVE_MS : QUIET_AFTER_TOUCH_MS;
    this.#deadlines.set(change.id, Math.min(nowMs + quietMs, sinceMs + LONGEST_WAIT_MS), () => {
      this.#held.delete(change.id);
      this.#onDue(change);
    });
  }

  stop(): void {
    this.#deadlines.clear();
  }
}
