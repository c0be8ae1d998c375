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
  /** All or nothing, and synced to disk when it resolves. */
  write(writes: readonly Write[]): Promise<void>;
  close(): Promise<void>;
}
