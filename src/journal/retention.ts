import { oldestFirst } from '../protocol/names.js';
import type { FeedEvent } from '../protocol/rows.js';
import { bytesOf, type NewEvent } from './decision.js';
import { SortedList } from '../common/sorted-list.js';

const TRIMMED = 'rows.trimmed';

export function trimEvent(table: string, ids: string[]): NewEvent {
  return { kind: TRIMMED, subject: table, data: { ids } };
}

/** The rows that this event takes out of a table, to make room. */
export function trimmedFrom(table: string, { kind, subject, data }: FeedEvent): readonly string[] {
  return kind === TRIMMED && subject === table ? (data as { ids: string[] }).ids : [];
}

/** Counts some of a fold's rows, and names the oldest while they are too many or too large. */
export class Retention {
  readonly #ids = new SortedList(oldestFirst);
  readonly #limit: { rows: number; bytes: number };
  #bytes = 0;

  constructor(rows: number, bytes: number) {
    this.#limit = { rows, bytes };
  }

  get oldest(): string | undefined {
    const [oldest] = this.#ids;
    return oldest;
  }

  /** The share of the limit that is taken. */
  get fullness(): number {
    return Math.max(this.#ids.size / this.#limit.rows, this.#bytes / this.#limit.bytes);
  }

  get excess(): string | undefined {
    return this.fullness > 1 ? this.oldest : undefined;
  }

  add(row: { id: string }): void {
    this.#ids.add(row.id);
    this.#bytes += bytesOf(row);
  }

  delete(row: { id: string }): void {
    this.#ids.delete(row.id);
    this.#bytes -= bytesOf(row);
  }
}
