import { ChurnMap } from './churn-map.js';
import { type Entry, shapesOf, textOf } from './area.js';
import { Segment } from './segment.js';
import { type Shape, shapesMeet } from './shape.js';

export interface Stored<Value> {
  readonly text: string;
  readonly value: Value;
}

interface Node<Value> {
  readonly parent: Node<Value> | undefined;
  readonly segment: Segment;
  children: ChurnMap<string, Node<Value>> | undefined;
  shapes: Map<Shape, Stored<Value>> | undefined;
}

interface Placed<Value> extends Stored<Value> {
  readonly places: { node: Node<Value>; shape: Shape }[];
}

/**
 * A map from entries to values that finds the entries which meet a given one. A shape hangs where
 * its leading literal segments end, so a search tests only what is on its way or below it.
 */
export class EntryTrie<Value> {
  readonly #root = newNode<Value>(undefined, new Segment('', false));
  readonly #placed = new ChurnMap<Entry, Placed<Value>>();

  get isEmpty(): boolean {
    return isBare(this.#root);
  }

  get(entry: Entry): Value | undefined {
    return this.#placed.get(entry)?.value;
  }

  /** The entry's value; `initial` if the entry is new. */
  getOrInsert(entry: Entry, initial: Value): Value {
    const known = this.#placed.get(entry);
    if (known) return known.value;
    const placed: Placed<Value> = { text: textOf(entry), value: initial, places: [] };
    for (const shape of shapesOf(entry)) {
      const node = this.#grow(shape);
      (node.shapes ??= new Map()).set(shape, placed);
      placed.places.push({ node, shape });
    }
    this.#placed.set(entry, placed);
    return initial;
  }

  delete(entry: Entry): void {
    for (const { node, shape } of this.#placed.get(entry)?.places ?? []) {
      node.shapes?.delete(shape);
      for (let bare = node; bare.parent && isBare(bare); bare = bare.parent) {
        bare.parent.children?.delete(bare.segment.text);
      }
    }
    this.#placed.delete(entry);
  }

  /** What meets any of the entries. */
  meeting(entries: Iterable<Entry>): Set<Stored<Value>> {
    const found = new Set<Stored<Value>>();
    if (this.isEmpty) return found;
    for (const entry of entries) {
      for (const shape of shapesOf(entry)) this.#search(shape, found);
    }
    return found;
  }

  #grow(shape: Shape): Node<Value> {
    let node = this.#root;
    for (const segment of shape.runs[0]!) {
      if (segment.isWild) break;
      node.children ??= new ChurnMap();
      let child = node.children.get(segment.text);
      if (!child) node.children.set(segment.text, (child = newNode(node, segment)));
      node = child;
    }
    return node;
  }

  #search(query: Shape, found: Set<Stored<Value>>): void {
    let level = [this.#root];
    for (let depth = 0; level.length > 0; depth++) {
      // Past the query's first `**`, or its end, any branch may meet it.
      const segment = query.runs[0]![depth];
      const next: Node<Value>[] = [];
      for (const { shapes, children } of level) {
        shapes?.forEach((stored, shape) => {
          if (!found.has(stored) && shapesMeet(query, shape)) found.add(stored);
        });
        if (segment && !segment.isWild) {
          const child = children?.get(segment.text);
          if (child) next.push(child);
        } else {
          children?.forEach((child) => {
            if (!segment || Segment.meet(segment, child.segment)) next.push(child);
          });
        }
      }
      level = next;
    }
  }
}

function newNode<Value>(parent: Node<Value> | undefined, segment: Segment): Node<Value> {
  return { parent, segment, children: undefined, shapes: undefined };
}

function isBare(node: Node<unknown>): boolean {
  return !node.children?.size && !node.shapes?.size;
}
