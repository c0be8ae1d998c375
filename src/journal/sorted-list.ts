import { partitionPoint } from '../common/collections.js';

export class SortedList<Item> implements Iterable<Item> {
  readonly #items: Item[] = [];
  readonly #compare: (left: Item, right: Item) => number;

  constructor(compare: (left: Item, right: Item) => number) {
    this.#compare = compare;
  }

  get size(): number {
    return this.#items.length;
  }

  add(item: Item): void {
    this.#items.splice(this.#indexAfter(item), 0, item);
  }

  /** The item must be in the list. */
  delete(item: Item): void {
    this.#items.splice(this.#indexAfter(item) - 1, 1);
  }

  *after(item: Item | undefined): Iterable<Item> {
    const start = item === undefined ? 0 : this.#indexAfter(item);
    for (let index = start; index < this.#items.length; index++) yield this.#items[index] as Item;
  }

  [Symbol.iterator](): Iterator<Item> {
    return this.#items.values();
  }

  #indexAfter(item: Item): number {
    return partitionPoint(this.#items, (other) => this.#compare(other, item) <= 0);
  }
}
