import { indexedSizeOf } from '../common/sizes.js';
import { notFound } from '../protocol/errors.js';
import { oldestFirst } from '../protocol/names.js';
import type { FeedEvent } from '../protocol/rows.js';
import { SortedList } from '../common/sorted-list.js';
import type { Trial } from './trial.js';

export interface Row {
  id: string;
}

/** Rows that are folded from a log's events. Rows are replaced, and not changed. */
export abstract class Fold<Kept extends Row = Row> {
  /** Names its checkpoint in the store, so it is part of the format. */
  abstract readonly name: string;
  protected abstract readonly noun: string;
  /** The ids that changed since the last checkpoint, and whether that has a row for them. */
  readonly unsaved = new Map<string, boolean>();
  /** An estimate of the heap that the rows take. */
  bytes = 0;
  readonly #rows = new Map<string, Kept>();
  readonly #ids: SortedList<string>;
  readonly #trial: Trial;

  constructor(trial: Trial, order: (left: string, right: string) => number = oldestFirst) {
    this.#trial = trial;
    this.#ids = new SortedList(order);
  }

  /** Ignores the kinds that it doesn't know. */
  abstract apply(event: FeedEvent): void;

  /** Keeps a subclass's indexes in step. It is called for undoing too. */
  protected reindex?(before: Kept | undefined, after: Kept | undefined): void;

  get size(): number {
    return this.#rows.size;
  }

  get(id: string): Kept | undefined {
    return this.#rows.get(id);
  }

  require(id: string): Kept {
    const row = this.#rows.get(id);
    if (!row) throw notFound(this.noun, id);
    return row;
  }

  *rows(after?: string): Iterable<Kept> {
    for (const id of this.#ids.after(after)) yield this.require(id);
  }

  /** Takes a row as it was stored. */
  restore(row: Row): void {
    this.#replace(row.id, row as Kept);
    this.bytes += this.weigh(row as Kept);
  }

  protected weigh(row: Kept): number {
    return indexedSizeOf(row);
  }

  protected set(id: string, row: Kept | undefined): void {
    const before = this.#rows.get(id);
    this.#replace(id, row);
    const addedBytes = (row ? this.weigh(row) : 0) - (before ? this.weigh(before) : 0);
    this.changed(id, addedBytes, () => this.#replace(id, before), before !== undefined);
  }

  /** Every change to a row ends here. */
  protected changed(id: string, addedBytes: number, undo: () => void, existed = true): void {
    this.bytes += addedBytes;
    if (!this.#trial.isRunning) return this.#markUnsaved(id, existed);
    this.#trial.onEnd(() => {
      this.bytes -= addedBytes;
      undo();
    });
  }

  /** A row that comes and goes between two checkpoints, as most claims do, is never written. */
  #markUnsaved(id: string, existed: boolean): void {
    const isStored = this.unsaved.get(id) ?? existed;
    if (isStored || this.#rows.has(id)) this.unsaved.set(id, isStored);
    else this.unsaved.delete(id);
  }

  #replace(id: string, row: Kept | undefined): void {
    const before = this.#rows.get(id);
    if (row) this.#rows.set(id, row);
    else this.#rows.delete(id);
    if (row && !before) this.#ids.add(id);
    if (before && !row) this.#ids.delete(id);
    this.reindex?.(before, row);
  }
}
