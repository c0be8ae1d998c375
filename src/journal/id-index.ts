import { getOrCreate } from '../common/collections.js';
import { oldestFirst } from '../protocol/names.js';
import { SortedList } from '../common/sorted-list.js';

/** Ids by key, oldest first. A key lasts as long as it has an id. */
export class IdIndex {
  readonly #lists = new Map<string, SortedList<string>>();

  count(key: string): number {
    return this.#lists.get(key)?.size ?? 0;
  }

  add(key: string, id: string): void {
    getOrCreate(this.#lists, key, () => new SortedList(oldestFirst)).add(id);
  }

  delete(key: string, id: string): void {
    this.#lists.get(key)?.delete(id);
    if (this.count(key) === 0) this.#lists.delete(key);
  }

  /** Merges the keys' lists as it is read. An id that is under several comes once. */
  *ids(keys: readonly string[], after?: string): Iterable<string> {
    const lists = keys.map((key) => (this.#lists.get(key)?.after(after) ?? [])[Symbol.iterator]());
    const heads = lists.map((list): string | undefined => list.next().value);
    for (;;) {
      const [oldest] = heads.filter((id) => id !== undefined).sort(oldestFirst);
      if (oldest === undefined) return;
      yield oldest;
      for (const [at, list] of lists.entries()) {
        if (heads[at] === oldest) heads[at] = list.next().value;
      }
    }
  }
}
