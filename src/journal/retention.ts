import { oldestFirst } from '../protocol/names.js';
import { bytesOf } from './decision.js';
import { SortedList } from '../common/sorted-list.js';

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

  get excess(): string | undefined {
    const isOver = this.#ids.size > this.#limit.rows || this.#bytes > this.#limit.bytes;
    return isOver ? this.oldest : undefined;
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
