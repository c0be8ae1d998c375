import { createRequire } from 'node:module';
import type sortedBtree from 'sorted-btree';

// Node and the bundlers disagree on what the default import of this CommonJS package is.
const { default: BTree } = createRequire(import.meta.url)('sorted-btree') as typeof sortedBtree;

/** Of items that all differ by `compare`. It may change while it is being read. */
export class SortedList<Item> implements Iterable<Item> {
  readonly #tree: sortedBtree.default<Item, undefined>;

  constructor(compare: (left: Item, right: Item) => number, items: Iterable<Item> = []) {
    this.#tree = new BTree<Item, undefined>(undefined, compare);
    for (const item of items) this.add(item);
  }

  get size(): number {
    return this.#tree.size;
  }

  get first(): Item | undefined {
    return this.#tree.minKey();
  }

  next(after: Item): Item | undefined {
    return this.#tree.nextHigherKey(after);
  }

  clear(): void {
    this.#tree.clear();
  }

  add(item: Item): void {
    this.#tree.set(item, undefined);
  }

  delete(item: Item): void {
    this.#tree.delete(item);
  }

  *after(item: Item | undefined): Generator<Item> {
    while ((item = this.#tree.nextHigherKey(item)) !== undefined) yield item;
  }

  [Symbol.iterator](): Iterator<Item> {
    return this.after(undefined);
  }
}
