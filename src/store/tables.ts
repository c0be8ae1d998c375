import { BoardcastError } from '../protocol/errors.js';

export type Key = readonly (string | number)[];

/** Without a value, the key is removed. */
export interface Write {
  table: string;
  key: Key;
  value?: unknown;
  /** The value's, if that is at hand. */
  json?: string;
}

export interface Stored<Value> {
  key: Key;
  value: Value;
  /** The value as it is stored. */
  json: string;
  bytes: number;
}

export interface TableRecord {
  table: string;
  key: Key;
  json: string;
}

/** Ordered tables of JSON values. Reads see every write that has resolved. */
export interface Tables {
  get<Value>(table: string, key: Key): Value | undefined;
  /** The records whose keys begin with `prefix`, in order, and from `from` on if it is given. */
  scan<Value>(table: string, prefix: Key, from?: string | number): Iterable<Stored<Value>>;
  /** As `scan`, without reading the values. */
  keys(table: string, prefix: Key): Iterable<Key>;
  /** How many records each table holds, for every stored table: also one of a later build. */
  counts(): Map<string, number>;
  /** Unless it is there. A reader that is already open doesn't see it. */
  create(name: string): void;
  /** Every record of every table, as of the moment when the first is read. */
  snapshot(): Iterable<TableRecord>;
  /** All or nothing, and synced to disk when it resolves. */
  write(writes: readonly Write[]): Promise<void>;
  close(): Promise<void>;
}

export class Damage extends BoardcastError {
  readonly what: string;

  constructor(what: string) {
    super('unavailable', `the store is damaged: ${what}`);
    this.what = what;
  }
}

export function damage(what: string): Damage {
  return new Damage(what);
}

export function everyRecord(
  tables: Tables,
  table: string,
  count: number,
): Iterable<Stored<unknown>> {
  return counted(tables.scan(table, []), table, count);
}

/** Damage can end a scan silently, so the records are counted. */
export function* counted<Found>(
  scan: Iterable<Found>,
  table: string,
  count: number,
): Iterable<Found> {
  let found = 0;
  for (const record of scan) {
    if (++found > count) break;
    yield record;
  }
  if (found !== count)
    throw damage(`the table ${table} should hold ${count} records, not ${found}`);
}

/** Writes on their way to one commit. Its reads see them. */
export class Batch {
  readonly #tables: Tables;
  readonly #writes: Write[] = [];

  constructor(tables: Tables) {
    this.#tables = tables;
  }

  /** `undefined` removes the key. */
  put(table: string, key: Key, value: unknown, json?: string): void {
    this.#writes.push({ table, key, value, json });
  }

  remove(table: string, key: Key): void {
    this.put(table, key, undefined);
  }

  /** Slow, and meant for the rare write that must know what came before it in the batch. */
  under<Value>(table: string, prefix: Key): { key: Key; value: Value }[] {
    const all = [...this.#tables.scan(table, prefix), ...this.#pendingUnder(table, prefix)];
    const latest = new Map(all.map((record) => [record.key.join('\n'), record]));
    return [...latest.values()].flatMap(({ key, value }) =>
      value === undefined ? [] : { key, value: value as Value },
    );
  }

  /** Those that it puts, and then the stored ones. A key may come twice. */
  *keysUnder(table: string, prefix: Key): Iterable<Key> {
    for (const { key, value } of this.#pendingUnder(table, prefix))
      if (value !== undefined) yield key;
    yield* this.#tables.keys(table, prefix);
  }

  async commit(): Promise<void> {
    if (this.#writes.length > 0) await this.#tables.write(this.#writes);
  }

  #pendingUnder(table: string, prefix: Key): Write[] {
    return this.#writes.filter(
      (write) => write.table === table && prefix.every((part, index) => write.key[index] === part),
    );
  }
}
