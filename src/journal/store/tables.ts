import { damage } from './records.js';

export type Key = readonly (string | number)[];

/** Without a value, the key is removed. */
export interface Write {
  table: string;
  key: Key;
  value?: unknown;
}

export interface Stored<Value> {
  key: Key;
  value: Value;
  bytes: number;
}

/** Ordered tables of JSON values. Reads see every write that has resolved. */
export interface Tables {
  get<Value>(table: string, key: Key): Value | undefined;
  /** The records whose keys begin with `prefix`, in order, and from `from` on if it is given. */
  scan<Value>(table: string, prefix: Key, from?: string | number): Iterable<Stored<Value>>;
  /** How many records each table holds, for every stored table: also one of a later build. */
  counts(): Map<string, number>;
  /** All or nothing, and synced to disk when it resolves. */
  write(writes: readonly Write[]): Promise<void>;
  close(): Promise<void>;
}

/** Damage can end a scan silently, so the records are counted. */
export function* everyRecord(
  tables: Tables,
  table: string,
  count: number,
): Iterable<Stored<unknown>> {
  let found = 0;
  for (const record of tables.scan(table, [])) {
    if (++found > count) break;
    yield record;
  }
  if (found !== count)
    throw damage(`the table ${table} should hold ${count} records, not ${found}`);
}
