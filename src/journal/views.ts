// What a table derives from its rows.
import { bytesOf } from '../common/json-text.js';
import { SortedList } from '../common/sorted-list.js';
import { oldestFirst, oldestRowFirst } from '../protocol/names.js';

export interface Row {
  id: string;
}

/** It is told of every change to a row, and of every undoing. */
export interface View<Kept> {
  replace(before: Kept | undefined, after: Kept | undefined): void;
}

export type KeysOf<Kept, Key> = (row: Kept) => Key | readonly Key[] | undefined;

function listOf<Key>(keys: Key | readonly Key[]): readonly Key[] {
  return Array.isArray(keys) ? (keys as Key[]) : [keys as Key];
}

function isSameList(left: unknown, right: unknown): boolean {
  if (!Array.isArray(left) || !Array.isArray(right)) return false;
  return left.length === right.length && left.every((key, at) => key === right[at]);
}

/** Rows by key, oldest first. */
export class Index<Kept extends Row, Key = string> implements View<Kept> {
  /** Most keys have one row, and a list for each would outweigh the rows. */
  readonly #ids = new Map<Key, string | SortedList<string>>();
  readonly #keysOf: KeysOf<never, Key>;
  readonly #rowOf: (id: string) => Kept;

  constructor(keysOf: KeysOf<Kept, Key>, rowOf: (id: string) => Kept) {
    this.#keysOf = keysOf;
    this.#rowOf = rowOf;
  }

  count(key: Key): number {
    const ids = this.#ids.get(key);
    return typeof ids === 'string' ? 1 : (ids?.size ?? 0);
  }

  first(key: Key): Kept | undefined {
    const ids = this.#ids.get(key);
    const id = typeof ids === 'object' ? ids.first : ids;
    return id === undefined ? undefined : this.#rowOf(id);
  }

  all(key: Key): Kept[] {
    return this.#ids.has(key) ? [...this.rows([key])] : [];
  }

  /** A row that is under several of the keys comes once. The table may change while it is read. */
  *rows(keys: readonly Key[], after = ''): Iterable<Kept> {
    for (;;) {
      let oldest: string | undefined;
      for (const key of keys) {
        const id = this.#next(key, after);
        if (id !== undefined && (oldest === undefined || oldestFirst(id, oldest) < 0)) oldest = id;
      }
      if (oldest === undefined) return;
      yield this.#rowOf((after = oldest));
    }
  }

  replace(before: Kept | undefined, after: Kept | undefined): void {
    const old = before && this.#keysOf(before as never);
    const now = after && this.#keysOf(after as never);
    if (old === now || isSameList(old, now)) return;
    if (before && old !== undefined) for (const key of listOf(old)) this.#delete(key, before.id);
    if (after && now !== undefined) for (const key of listOf(now)) this.#add(key, after.id);
  }

  #next(key: Key, after: string): string | undefined {
    const ids = this.#ids.get(key);
    if (typeof ids === 'object') return ids.next(after);
    return ids !== undefined && oldestFirst(ids, after) > 0 ? ids : undefined;
  }

  #add(key: Key, id: string): void {
    const ids = this.#ids.get(key);
    if (typeof ids === 'object') ids.add(id);
    else this.#ids.set(key, ids === undefined ? id : new SortedList(oldestFirst, [ids, id]));
  }

  #delete(key: Key, id: string): void {
    const ids = this.#ids.get(key);
    if (typeof ids === 'object') ids.delete(id);
    if (typeof ids === 'object' ? ids.size === 0 : ids === id) this.#ids.delete(key);
  }
}

export interface QuotaRules<Kept> {
  rows: number;
  /** Of their JSON. */
  bytes?: number;
  /** By default it counts every row. */
  covers?(this: void, row: Kept): boolean;
  /** Which is older. By default their ids say. */
  order?(this: void, left: Kept, right: Kept): number;
}

/** Counts some of a table's rows against a limit. */
export class Quota<Kept extends Row> implements View<Kept> {
  readonly #rules: QuotaRules<Kept>;
  readonly #rows: SortedList<Kept>;
  #bytes = 0;

  constructor(rules: QuotaRules<Kept>) {
    this.#rules = rules;
    this.#rows = new SortedList<Kept>(rules.order ?? oldestRowFirst);
  }

  get size(): number {
    return this.#rows.size;
  }

  get oldest(): Kept | undefined {
    return this.#rows.first;
  }

  /** The share of the limit that is taken. */
  get fullness(): number {
    const { rows, bytes = Infinity } = this.#rules;
    return Math.max(this.#rows.size / rows, this.#bytes / bytes);
  }

  replace(before: Kept | undefined, after: Kept | undefined): void {
    const { covers, bytes } = this.#rules;
    if (before && (covers?.(before) ?? true)) {
      this.#rows.delete(before);
      if (bytes) this.#bytes -= bytesOf(before);
    }
    if (after && (covers?.(after) ?? true)) {
      this.#rows.add(after);
      if (bytes) this.#bytes += bytesOf(after);
    }
  }
}
