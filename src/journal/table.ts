import { SortedList } from '../common/sorted-list.js';
import { indexedSizeOf } from '../common/sizes.js';
import { notFound } from '../protocol/errors.js';
import { oldestFirst } from '../protocol/names.js';
import type { FeedEvent } from '../protocol/rows.js';
import { Index, type KeysOf, Quota, type QuotaRules, type Row, type View } from './views.js';

/** Its subject is a table's name, and its data the `ids` of rows that go to make room. */
export const TRIMMED = 'rows.trimmed';

/** While it is open, a project's changes are tentative: each leaves here what puts it back. */
export class UndoLog {
  #steps: (() => void)[] | undefined;

  get isOpen(): boolean {
    return this.#steps !== undefined;
  }

  get length(): number {
    return this.#steps?.length ?? 0;
  }

  open(): void {
    this.#steps = [];
  }

  add(step: () => void): void {
    this.#steps?.push(step);
  }

  /** Puts back all but the first so many changes. */
  *rewind(length: number): Generator<void, void> {
    while (this.length > length) yield this.#steps?.pop()?.();
  }

  *close(): Generator<void, void> {
    yield* this.rewind(0);
    this.#steps = undefined;
  }
}

/**
 * Rows that are folded from a log's events. Rows are replaced, and not changed. A subclass declares
 * its indexes and its retention in its fields, and the table keeps them, its weight and its
 * checkpoint in step, also when a change is undone.
 */
export abstract class Table<Kept extends Row = Row> {
  /** Names its rows in the store, so it is part of the format. */
  abstract readonly name: string;
  /** What a refusal calls one row. */
  protected abstract readonly noun: string;
  /** An estimate of the heap that the rows take. */
  bytes = 0;
  protected readonly undo: UndoLog;
  readonly #rows = new Map<string, Kept>();
  readonly #ids: SortedList<string>;
  readonly #views: View<Kept>[] = [];
  readonly #retained: Pick<Quota<Kept>, 'fullness' | 'oldest'>[] = [];
  /** The ids that changed since the last checkpoint, and whether that has a row for them. */
  #unsaved = new Map<string, boolean>();
  /** A row has changed since the quotas were looked at. Most events are another table's. */
  #mayBeOver = false;

  constructor(undo: UndoLog, order: (left: string, right: string) => number = oldestFirst) {
    this.undo = undo;
    this.#ids = new SortedList(order);
  }

  /**
   * Sees every event of the log, and ignores the kinds that it doesn't know. It must not throw,
   * since the event may be stored already: it is the command that refuses.
   */
  protected abstract fold(event: FeedEvent): void;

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

  apply(event: FeedEvent): void {
    if (event.kind === TRIMMED && event.subject === this.name) {
      for (const id of (event.data as { ids: string[] }).ids) this.evict(id, event);
    }
    this.fold(event);
    if (!this.#mayBeOver) return;
    for (const quota of this.#retained) {
      for (let oldest; quota.fullness > 1 && (oldest = quota.oldest);) this.evict(oldest.id, event);
    }
    this.#mayBeOver = false;
  }

  /** Takes a row as it was stored. */
  restore(row: Row): void {
    const [before, after] = [this.#rows.get(row.id), row as Kept];
    const addedBytes = this.weigh(after) - (before ? this.weigh(before) : 0);
    this.#replace(row.id, after);
    this.#account(addedBytes, () => this.#replace(row.id, before));
  }

  /** The ids that a checkpoint must write. If that fails, they come back by `markUnsaved`. */
  takeUnsaved(): string[] {
    const ids = [...this.#unsaved.keys()];
    this.#unsaved = new Map();
    return ids;
  }

  markUnsaved(ids: readonly string[]): void {
    for (const id of ids) this.#unsaved.set(id, true);
  }

  /** The rows by a key of theirs, or by several. A row without one is left out. */
  protected index<Key = string>(keysOf: KeysOf<Kept, Key>): Index<Kept, Key> {
    return this.view(new Index(keysOf, (id) => this.require(id)));
  }

  /** The oldest of the rows that it covers are evicted while they are over the limit. */
  protected retain(rules: QuotaRules<Kept>): Quota<Kept> {
    const quota = this.view(new Quota(rules));
    this.#retained.push(quota);
    return quota;
  }

  /** For what is derived from the rows in any other way. */
  protected view<Derived extends View<Kept>>(view: Derived): Derived {
    this.#views.push(view);
    return view;
  }

  protected weigh(row: Kept): number {
    return indexedSizeOf(row);
  }

  protected evict(id: string, _cause: FeedEvent): void {
    this.set(id, undefined);
  }

  protected set(id: string, row: Kept | undefined): void {
    const before = this.#rows.get(id);
    this.#replace(id, row);
    const addedBytes = (row ? this.weigh(row) : 0) - (before ? this.weigh(before) : 0);
    this.changed(id, addedBytes, () => this.#replace(id, before), before !== undefined);
  }

  /** Every change to a row ends here. One that comes and goes between checkpoints is never written. */
  protected changed(id: string, addedBytes: number, undo: () => void, existed = true): void {
    this.#account(addedBytes, undo);
    if (this.undo.isOpen) return;
    const isStored = this.#unsaved.get(id) ?? existed;
    if (isStored || this.#rows.has(id)) this.#unsaved.set(id, isStored);
    else this.#unsaved.delete(id);
  }

  #account(addedBytes: number, undo: () => void): void {
    this.bytes += addedBytes;
    if (!this.undo.isOpen) return;
    this.undo.add(() => {
      this.bytes -= addedBytes;
      undo();
    });
  }

  #replace(id: string, row: Kept | undefined): void {
    const before = this.#rows.get(id);
    this.#mayBeOver = true;
    if (row) this.#rows.set(id, row);
    else this.#rows.delete(id);
    if (row && !before) this.#ids.add(id);
    if (before && !row) this.#ids.delete(id);
    for (const view of this.#views) view.replace(before, row);
  }
}

/** What the engine needs of a table, whatever its rows are. */
export type AnyTable = Pick<Table, keyof Table>;
