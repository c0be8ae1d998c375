import { getOrCreate } from '../common/collections.js';
import type { Budget } from './budget.js';
import { mayMeet, type Name } from './outline.js';

interface Named {
  readonly name: Name;
}

type Side = 'start' | 'end';

/** So few are quicker to go through than to index. */
export const FEW = 16;
const LONGEST_AFFIX = 32;
const NO_MORE = -1;

/** Finds the items whose names may meet a given one, by how they start or by how they end. */
export class NameIndex<Item extends Named> {
  readonly #byStart = new BurstTrie<Item>(['start', 'end'], 0);
  readonly #byEnd = new BurstTrie<Item>(['end', 'start'], 0);

  constructor(items: Iterable<Item> = []) {
    for (const item of items) this.add(item);
  }

  add(item: Item): void {
    this.#byStart.add(item);
    this.#byEnd.add(item);
  }

  delete(item: Item): void {
    this.#byStart.delete(item);
    this.#byEnd.delete(item);
  }

  /** About how many items a search would look at. */
  estimate(name: Name): number {
    return Math.min(this.#byStart.estimate(name), this.#byEnd.estimate(name));
  }

  meeting(name: Name, budget: Budget): Item[] {
    const isEndRarer = name.isWild && this.#byEnd.estimate(name) < this.#byStart.estimate(name);
    const found: Item[] = [];
    (isEndRarer ? this.#byEnd : this.#byStart).collect(name, found, budget);
    return found;
  }
}

/**
 * A bucket that bursts into a branch for each next character when it holds more than a few. The
 * names that have no more characters on the first side share a branch, which goes on with the other.
 */
class BurstTrie<Item extends Named> {
  readonly #sides: readonly Side[];
  readonly #depth: number;
  #content: Set<Item> | Map<number, BurstTrie<Item>> = new Set();
  #size = 0;

  constructor(sides: readonly Side[], depth: number) {
    this.#sides = sides;
    this.#depth = depth;
  }

  add(item: Item): void {
    const content = this.#content;
    this.#size++;
    if (content instanceof Map) return this.#branchFor(item, content).add(item);
    content.add(item);
    if (content.size <= FEW || this.#sides.length === 0) return;
    const branches = (this.#content = new Map<number, BurstTrie<Item>>());
    for (const each of content) this.#branchFor(each, branches).add(each);
  }

  delete(item: Item): void {
    const content = this.#content;
    this.#size--;
    if (content instanceof Set) return void content.delete(item);
    const branch = this.#branchFor(item, content);
    branch.delete(item);
    if (branch.#size === 0) content.delete(this.#codeOf(item.name));
  }

  estimate(name: Name): number {
    const code = this.#codeOf(name);
    if (this.#content instanceof Set || code === NO_MORE) return this.#size;
    return this.#content.get(code)?.estimate(name) ?? 0;
  }

  collect(name: Name, found: Item[], budget: Budget): void {
    const content = this.#content;
    if (content instanceof Set) {
      budget.spend(content.size);
      for (const item of content) if (mayMeet(item.name, name)) found.push(item);
      return;
    }
    budget.spend(2);
    const code = this.#codeOf(name);
    if (code === NO_MORE && name.isWild) {
      for (const branch of content.values()) branch.collect(name, found, budget);
      return;
    }
    content.get(NO_MORE)?.collect(name, found, budget);
    if (code !== NO_MORE) content.get(code)?.collect(name, found, budget);
  }

  #branchFor({ name }: Item, branches: Map<number, BurstTrie<Item>>): BurstTrie<Item> {
    const code = this.#codeOf(name);
    return getOrCreate(branches, code, () =>
      code === NO_MORE
        ? new BurstTrie<Item>(this.#sides.slice(1), 0)
        : new BurstTrie<Item>(this.#sides, this.#depth + 1),
    );
  }

  #codeOf({ start, end }: Name): number {
    const depth = this.#depth;
    const isFromStart = this.#sides[0] === 'start';
    if (depth >= Math.min(LONGEST_AFFIX, (isFromStart ? start : end).length)) return NO_MORE;
    return isFromStart ? start.charCodeAt(depth) : end.charCodeAt(end.length - 1 - depth);
  }
}
