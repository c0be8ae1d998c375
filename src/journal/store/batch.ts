import type { Key, Tables, Write } from './tables.js';

/** Writes on their way to one commit. Its reads see them. */
export class Batch {
  readonly #tables: Tables;
  readonly #writes: Write[] = [];

  constructor(tables: Tables) {
    this.#tables = tables;
  }

  /** `undefined` removes the key. */
  put(table: string, key: Key, value: unknown): void {
    this.#writes.push({ table, key, value });
  }

  remove(table: string, key: Key): void {
    this.#writes.push({ table, key });
  }

  /** Slow, and meant for the rare write that must know what came before it in the batch. */
  under<Value>(table: string, prefix: Key): { key: Key; value: Value }[] {
    const pending = this.#writes.filter(
      (write) => write.table === table && prefix.every((part, index) => write.key[index] === part),
    );
    const all = [...this.#tables.scan(table, prefix), ...pending];
    const latest = new Map(all.map((record) => [record.key.join('\n'), record]));
    return [...latest.values()].flatMap(({ key, value }) =>
      value === undefined ? [] : { key, value: value as Value },
    );
  }

  removeUnder(table: string, prefix: Key): void {
    for (const { key } of this.under(table, prefix)) this.remove(table, key);
  }

  async commit(): Promise<void> {
    if (this.#writes.length > 0) await this.#tables.write(this.#writes);
  }
}
