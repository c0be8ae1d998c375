import type { Entry } from './area.js';
import { ChurnMap } from './churn-map.js';
import type { Matcher } from './matcher.js';
import { Outline } from './outline.js';
import { type Kind, type Leaf, type Node, OutlineTrie } from './outline-trie.js';

export interface Stored<Value> extends Leaf {
  readonly value: Value;
}

/** Outlining an entry and walking down to it is the request's own size, and so is free. */
const FREE_STEPS_OF_A_QUERY = 800;

/** A map from entries to values that finds the entries which meet others. */
export class EntryIndex<Value> {
  readonly #stored = new ChurnMap<Entry, Stored<Value>>();
  readonly #tries = new Map<Kind, OutlineTrie>();

  get isEmpty(): boolean {
    return this.#stored.size === 0;
  }

  get(entry: Entry): Value | undefined {
    return this.#stored.get(entry)?.value;
  }

  /** The entry's value; `initial` if the entry is new. */
  getOrInsert(entry: Entry, initial: Value): Value {
    const known = this.#stored.get(entry);
    if (known) return known.value;
    const stored: Stored<Value> = { entry, value: initial, node: undefined };
    const outline = new Outline(entry);
    const kind = !outline.isFile ? 'folders' : outline.hasGap ? 'filesAfterGap' : 'files';
    if (!this.#tries.has(kind)) this.#tries.set(kind, new OutlineTrie(kind));
    this.#tries.get(kind)!.add(stored, outline);
    this.#stored.set(entry, stored);
    return initial;
  }

  delete(entry: Entry): void {
    const stored = this.#stored.get(entry);
    stored?.node?.trie.delete(stored);
    this.#stored.delete(entry);
  }

  /**
   * What meets any of the entries, of that which `isWanted`. A candidate that is settled is not
   * looked at again, so many entries that meet many cost their sum, and not their product.
   */
  meeting(
    entries: ReadonlySet<Entry>,
    matcher: Matcher,
    isWanted: (value: Value) => boolean = () => true,
  ): Set<Stored<Value>> {
    const { budget } = matcher;
    const found = new Set<Stored<Value>>();
    if (this.isEmpty) return found;
    for (const entry of entries) {
      const same = this.#stored.get(entry);
      if (same && isWanted(same.value)) found.add(same);
    }

    const unsettled = { at: new Map<Node, Leaf[]>(), below: new Map<Node, Leaf[]>() };
    for (const entry of entries) {
      if (found.size === this.#stored.size) break;
      const isSettled = (leaf: Leaf): boolean => {
        const stored = leaf as Stored<Value>;
        if (found.has(stored) || !isWanted(stored.value)) return true;
        if (matcher.meet(entry, stored.entry)) found.add(stored);
        return found.has(stored);
      };
      const visit = (node: Node, reach: 'at' | 'below'): void => {
        if (reach === 'at' && !node.leaves && !node.parked) return;
        const leaves = unsettled[reach].get(node) ?? node.collect(reach);
        unsettled[reach].set(
          node,
          leaves.filter((leaf) => !isSettled(leaf)),
        );
      };
      budget.grant(FREE_STEPS_OF_A_QUERY);
      const outline = new Outline(entry);
      for (const trie of this.#tries.values()) trie.search(outline, budget, visit);
    }
    return found;
  }
}

/** So few pairs for each entry are quicker to compare than to index. */
const FEW = 4;

/** Those of `entries` that meet any of `others`. */
export function entriesMeeting(
  entries: ReadonlySet<Entry>,
  others: ReadonlySet<Entry>,
  matcher: Matcher,
): Set<Entry> {
  const found = new Set<Entry>();
  const rest: Entry[] = [];
  for (const entry of entries) {
    if (others.has(entry)) found.add(entry);
    else rest.push(entry);
  }
  const index = new EntryIndex<null>();
  const isFew = Math.min(rest.length, others.size) <= FEW;
  for (const entry of rest) {
    if (!isFew) index.getOrInsert(entry, null);
    else if (meetsAny(entry, others, matcher)) found.add(entry);
  }
  for (const { entry } of index.meeting(others, matcher)) found.add(entry);
  return found;
}

function meetsAny(entry: Entry, others: Iterable<Entry>, matcher: Matcher): boolean {
  for (const other of others) {
    matcher.budget.grant(FREE_STEPS_OF_A_QUERY);
    if (matcher.meet(entry, other)) return true;
  }
  return false;
}
