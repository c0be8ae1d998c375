import type { Pathspec } from './area.js';
import { ChurnMap } from './churn-map.js';
import type { Matcher } from './matcher.js';
import { Outline } from './outline.js';
import { type Kind, type Leaf, type Node, OutlineTrie } from './outline-trie.js';

export interface Indexed<Value> extends Leaf {
  readonly value: Value;
}

/** Outlining a pathspec and walking down to it is the request's own size, and so is free. */
const FREE_STEPS_OF_A_QUERY = 800;

/** A map from pathspecs to values that finds the pathspecs which meet others. */
export class PathspecIndex<Value> {
  readonly #stored = new ChurnMap<Pathspec, Indexed<Value>>();
  readonly #tries = new Map<Kind, OutlineTrie>();

  get isEmpty(): boolean {
    return this.#stored.size === 0;
  }

  get(pathspec: Pathspec): Value | undefined {
    return this.#stored.get(pathspec)?.value;
  }

  /** The pathspec's value; `initial` if the pathspec is new. */
  getOrInsert(pathspec: Pathspec, initial: Value): Value {
    const known = this.#stored.get(pathspec);
    if (known) return known.value;
    const stored: Indexed<Value> = { pathspec, value: initial, node: undefined };
    const outline = new Outline(pathspec);
    const kind = !outline.isFile ? 'folders' : outline.hasGap ? 'filesAfterGap' : 'files';
    if (!this.#tries.has(kind)) this.#tries.set(kind, new OutlineTrie(kind));
    this.#tries.get(kind)!.add(stored, outline);
    this.#stored.set(pathspec, stored);
    return initial;
  }

  delete(pathspec: Pathspec): void {
    const stored = this.#stored.get(pathspec);
    stored?.node?.trie.delete(stored);
    this.#stored.delete(pathspec);
  }

  /**
   * What meets any of the pathspecs, of that which `isWanted`. A candidate that is settled is not
   * looked at again, so many pathspecs that meet many cost their sum, and not their product.
   */
  meeting(
    pathspecs: ReadonlySet<Pathspec>,
    matcher: Matcher,
    isWanted: (value: Value) => boolean = () => true,
  ): Set<Indexed<Value>> {
    const { budget } = matcher;
    const found = new Set<Indexed<Value>>();
    if (this.isEmpty) return found;
    for (const pathspec of pathspecs) {
      const same = this.#stored.get(pathspec);
      if (same && isWanted(same.value)) found.add(same);
    }

    const unsettled = { at: new Map<Node, Leaf[]>(), below: new Map<Node, Leaf[]>() };
    for (const pathspec of pathspecs) {
      if (found.size === this.#stored.size) break;
      const isSettled = (leaf: Leaf): boolean => {
        const stored = leaf as Indexed<Value>;
        if (found.has(stored) || !isWanted(stored.value)) return true;
        if (matcher.meet(pathspec, stored.pathspec)) found.add(stored);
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
      const outline = new Outline(pathspec);
      for (const trie of this.#tries.values()) trie.search(outline, budget, visit);
    }
    return found;
  }
}

/** So few pairs for each pathspec are quicker to compare than to index. */
const FEW = 4;

/** Those of `pathspecs` that meet any of `others`. */
export function pathspecsMeeting(
  pathspecs: ReadonlySet<Pathspec>,
  others: ReadonlySet<Pathspec>,
  matcher: Matcher,
): Set<Pathspec> {
  const found = new Set<Pathspec>();
  const rest: Pathspec[] = [];
  for (const pathspec of pathspecs) {
    if (others.has(pathspec)) found.add(pathspec);
    else rest.push(pathspec);
  }
  const index = new PathspecIndex<null>();
  const isFew = Math.min(rest.length, others.size) <= FEW;
  for (const pathspec of rest) {
    if (!isFew) index.getOrInsert(pathspec, null);
    else if (meetsAny(pathspec, others, matcher)) found.add(pathspec);
  }
  for (const { pathspec } of index.meeting(others, matcher)) found.add(pathspec);
  return found;
}

function meetsAny(pathspec: Pathspec, others: Iterable<Pathspec>, matcher: Matcher): boolean {
  for (const other of others) {
    matcher.budget.grant(FREE_STEPS_OF_A_QUERY);
    if (matcher.meet(pathspec, other)) return true;
  }
  return false;
}
