import type { Pathspec } from './area.js';
import type { Budget } from './budget.js';
import { ChurnMap } from './churn-map.js';
import { FEW, NameIndex } from './name-index.js';
import { GAP, mayMeet, type Name, Outline, USUAL_DEPTH } from './outline.js';

/** What hangs in a trie. */
export interface Leaf {
  readonly pathspec: Pathspec;
  node: Node | undefined;
}

/** Is told where candidates are: at a node alone, or there and all below. */
export type Visit = (node: Node, reach: 'at' | 'below') => void;

/** What a trie holds. A query's `**` meets each kind in its own way. */
export type Kind = 'folders' | 'files' | 'filesAfterGap';

const STEPS_TO_DESCEND = 12;

export class Node {
  readonly trie: OutlineTrie;
  readonly parent: Node | undefined;
  readonly name: Name;
  /** The leaves here and below. */
  size = 0;
  leaves: Set<Leaf> | undefined;
  /** Deep leaves wait here until there are more than a few, so a long path costs few nodes. */
  parked: Set<Leaf> | undefined;
  #children: ChurnMap<string, Node> | undefined;
  #wildChildren = 0;
  #names: NameIndex<Node> | undefined;

  constructor(trie: OutlineTrie, parent: Node | undefined, name: Name) {
    this.trie = trie;
    this.parent = parent;
    this.name = name;
  }

  get hasWildChild(): boolean {
    return this.#wildChildren > 0;
  }

  child(name: Name): Node | undefined {
    return this.#children?.get(name.key);
  }

  adopt(child: Node): void {
    const children = (this.#children ??= new ChurnMap());
    children.set(child.name.key, child);
    if (child.name.isWild) this.#wildChildren++;
    if (this.#names) this.#names.add(child);
    else if (children.size > FEW) this.#names = new NameIndex(children.values());
  }

  disown(child: Node): void {
    this.#children?.delete(child.name.key);
    if (child.name.isWild) this.#wildChildren--;
    this.#names?.delete(child);
  }

  childrenMeeting(name: Name, budget: Budget): Node[] {
    if (!name.isWild && !this.hasWildChild) {
      const child = this.child(name);
      return child ? [child] : [];
    }
    if (this.#names) return this.#names.meeting(name, budget);
    budget.spend(this.#children?.size ?? 0);
    return this.#children?.values().filter((child) => mayMeet(child.name, name)) ?? [];
  }

  collect(reach: 'at' | 'below', found: Leaf[] = []): Leaf[] {
    this.leaves?.forEach((leaf) => found.push(leaf));
    this.parked?.forEach((leaf) => found.push(leaf));
    if (reach === 'below')
      for (const child of this.#children?.values() ?? []) child.collect(reach, found);
    return found;
  }
}

/** A trie of outlines, segment by segment. It finds every leaf that may meet a query, and few others. */
export class OutlineTrie {
  readonly #kind: Kind;
  readonly #root: Node = new Node(this, undefined, GAP);
  /** All nodes, at any depth: where a query goes on after a `**`. Folders have no need of it. */
  readonly #nodes: NameIndex<Node> | undefined;

  constructor(kind: Kind) {
    this.#kind = kind;
    this.#nodes = kind === 'folders' ? undefined : new NameIndex();
  }

  add(leaf: Leaf, outline: Outline): void {
    this.#root.size++;
    this.#sink(leaf, outline, this.#root, 0);
  }

  delete(leaf: Leaf): void {
    leaf.node?.leaves?.delete(leaf);
    leaf.node?.parked?.delete(leaf);
    for (let node = leaf.node; node; node = node.parent) {
      if (--node.size > 0 || !node.parent) continue;
      node.parent.disown(node);
      if (node.name !== GAP) this.#nodes?.delete(node);
    }
  }

  search(query: Outline, budget: Budget, visit: Visit): void {
    let level = new Set(this.#root.size > 0 ? [this.#root] : []);
    for (let depth = 0; level.size > 0; depth++) {
      const name = query.at(depth);
      if (name === GAP) return this.#searchAfterGap(query, depth, level, budget, visit);
      const next = new Set<Node>();
      for (const node of level) {
        budget.spend(STEPS_TO_DESCEND);
        const isGap = node.name === GAP && node !== this.#root;
        if (!name) {
          visit(node, !query.isFile || node.name.maySpellOut ? 'below' : 'at');
        } else if (
          budget.isSpent &&
          (name.isWild || node.hasWildChild || isGap || depth > USUAL_DEPTH)
        ) {
          visit(node, 'below');
        } else {
          visit(node, 'at');
          // A `**` may stand for no segment, so it joins this level; or for many, so it stays.
          const gap = node.hasWildChild && node.child(GAP);
          if (gap) level.add(gap);
          if (isGap) next.add(node);
          for (const child of node.childrenMeeting(name, budget)) next.add(child);
        }
      }
      level = next;
    }
  }

  /**
   * A `**` reaches all that is below. But a file there meets the query only if its path has a name
   * that meets a later one of the query, so those names are looked up, if that finds fewer.
   */
  #searchAfterGap(
    query: Outline,
    gap: number,
    level: Set<Node>,
    budget: Budget,
    visit: Visit,
  ): void {
    const names = this.#namesToLookUp(query, gap);
    const anchor = names.pop();
    let below = 0;
    for (const node of level) below += node.size;
    const nodes = this.#nodes;
    const isWorthIt = anchor && nodes && !budget.isSpent && 2 * nodes.estimate(anchor) <= below;
    for (const node of level) visit(node, isWorthIt ? 'at' : 'below');
    if (!isWorthIt) return;

    const isOwnName = query.isFile && query.at(gap + names.length + 2) === undefined;
    for (const node of nodes.meeting(anchor, budget)) {
      visit(node, isOwnName && !node.name.maySpellOut ? 'at' : 'below');
    }
    // A file may also be one of the folders on the way to that name.
    for (const name of names.filter(({ maySpellOut }) => maySpellOut)) {
      for (const node of nodes.meeting(name, budget)) visit(node, 'at');
    }
  }

  /** The query's names after a gap, up to the one that a file must have. None if there is no such. */
  #namesToLookUp(query: Outline, gap: number): Name[] {
    const names: Name[] = [];
    for (let name; names.length < USUAL_DEPTH && (name = query.at(gap + 1 + names.length));) {
      names.push(name);
    }
    // A `**` on the other side can stand for any name but the last of a file.
    if (this.#kind === 'filesAfterGap') return query.isFile ? names : [];
    const byStart = names.findLastIndex(({ start }) => start !== '');
    return names.slice(
      0,
      1 + (byStart >= 0 ? byStart : names.findLastIndex(({ end }) => end !== '')),
    );
  }

  #sink(leaf: Leaf, outline: Outline, from: Node, fromDepth: number): void {
    let node = from;
    for (let depth = fromDepth, name; (name = outline.at(depth)); depth++) {
      const child = node.child(name);
      if (!child && depth >= USUAL_DEPTH) return this.#park(leaf, node, depth);
      node = child ?? this.#grow(node, name);
      node.size++;
    }
    leaf.node = node;
    (node.leaves ??= new Set()).add(leaf);
  }

  #park(leaf: Leaf, node: Node, depth: number): void {
    leaf.node = node;
    const parked = (node.parked ??= new Set()).add(leaf);
    if (parked.size <= FEW) return;
    node.parked = undefined;
    const outlines = Array.from(parked, (each) => [each, new Outline(each.pathspec)] as const);
    // The names that they all share are grown at once, or each would be another overflow.
    const [, first] = outlines[0]!;
    for (let [end, at] = [node, depth], name; (name = first.at(at)); at++) {
      const { key } = name;
      if (!outlines.every(([, outline]) => outline.at(at)?.key === key)) break;
      end = end.child(name) ?? this.#grow(end, name);
    }
    for (const [each, outline] of outlines) {
      const name = outline.at(depth)!;
      if (!node.child(name)) this.#grow(node, name);
      this.#sink(each, outline, node, depth);
    }
  }

  #grow(parent: Node, name: Name): Node {
    const node = new Node(this, parent, name);
    parent.adopt(node);
    if (name !== GAP) this.#nodes?.add(node);
    return node;
  }
}
