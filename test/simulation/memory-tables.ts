import { getOrCreate } from '../../src/common/collections.js';
import { ROOT_TABLES } from '../../src/store/layout.js';

function compare(left, right) {
  for (const [index, part] of left.entries()) {
    if (index >= right.length) return 1;
    if (part !== right[index]) return part < right[index] ? -1 : 1;
  }
  return left.length - right.length;
}

/** A disk that outlives its journal. Its writes take time, and fail while it is full. */
export class MemoryDisk {
  isFull = false;
  /** Every event that was ever committed, by project, and when each deleted one went. */
  events = new Map();
  deletions = [];
  #world;
  #tables = new Map();

  constructor(world) {
    this.#world = world;
  }

  /** The `Tables` of one journal. A write that it dies in may or may not have happened. */
  open(life) {
    return {
      create: (table) => void this.#rows(table),
      get: (table, key) => {
        const found = this.#rows(table)[this.#indexOf(table, key)];
        return found && compare(found.key, key) === 0 ? JSON.parse(found.json) : undefined;
      },
      scan: (table, prefix, from) => this.#scan(table, prefix, from),
      keys: (table, prefix) => Array.from(this.#scan(table, prefix), ({ key }) => key),
      write: (writes) =>
        new Promise((resolve, reject) => {
          const { isFull } = this;
          const clock = { after: (ms, run) => this.#world.after(ms, () => life.isAlive && run()) };
          clock.after(this.#world.delayMs(), () => {
            if (isFull) return reject(new Error('No space left on device'));
            for (const write of writes) this.#apply(write);
            clock.after(this.#world.delayMs(), resolve);
          });
        }),
      close: async () => {},
    };
  }

  *#scan(table, prefix, from) {
    const start = this.#indexOf(table, from === undefined ? prefix : [...prefix, from]);
    for (const { key, json } of this.#rows(table).slice(start)) {
      if (prefix.some((part, index) => key[index] !== part)) return;
      yield { key, value: JSON.parse(json), json, bytes: json.length };
    }
  }

  #apply({ table, key, value, json }) {
    if (table === ROOT_TABLES.events) this.#witness(key, value);
    const rows = this.#rows(table);
    const index = this.#indexOf(table, key);
    const replaced = rows[index] && compare(rows[index].key, key) === 0 ? 1 : 0;
    rows.splice(
      index,
      replaced,
      ...(value === undefined ? [] : [{ key, json: json ?? JSON.stringify(value) }]),
    );
  }

  #witness([project, offset], event) {
    if (event) getOrCreate(this.events, project, () => []).push(structuredClone(event));
    else this.deletions.push({ project, offset, tsMs: this.#world.nowMs });
  }

  #indexOf(table, key) {
    const index = this.#rows(table).findIndex((row) => compare(row.key, key) >= 0);
    return index < 0 ? this.#rows(table).length : index;
  }

  #rows(table) {
    if (!this.#tables.has(table)) this.#tables.set(table, []);
    return this.#tables.get(table);
  }
}
