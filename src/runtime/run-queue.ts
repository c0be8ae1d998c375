// Runs a host's waiting messages in slices. Between two, its answers are posted and its timers,
// heartbeat and cancellations are heard, however long the backlog is.
import type { Pipes } from './pipe.js';
import { add, Figure, type Place } from './stats.js';

const SLICE_MS = 10;

/** Something that holds messages in order: one caller's, or one actor's. */
export interface Source {
  /** Begins the next, and returns false if there was none that could. */
  step(): boolean;
}

export class RunQueue {
  /** The stopwatch is dear, so the reading that ends one handler also begins the next. */
  lastMs = 0;
  readonly #pipes: Pipes;
  readonly #place: Place;
  readonly #due = new Set<Source>();
  /** Those whose handlers are on the stack. Their later messages must not overtake. */
  readonly #active: Source[] = [];
  #sliceEndMs: number | undefined;
  #isEnded = false;

  constructor(pipes: Pipes, place: Place) {
    this.#pipes = pipes;
    this.#place = place;
    pipes.onArrived = () => this.run();
    pipes.onTurnEnd = () => {
      this.#sliceEndMs = undefined;
      this.run();
    };
  }

  get isIdle(): boolean {
    return this.#due.size === 0;
  }

  add(source: Source): void {
    if (!this.#isEnded) this.#due.add(source);
  }

  now(): number {
    return (this.lastMs = this.#pipes.platform.stopwatchMs());
  }

  run(): void {
    if (this.#due.size === 0 || this.#active.length > 0) return;
    const startMs = this.now();
    this.#sliceEndMs ??= startMs + SLICE_MS;
    this.#pipes.endTurnLater();
    if (startMs > this.#sliceEndMs) return;
    this.#runUntil(this.#sliceEndMs);
    add(this.#place, Figure.busyMs, this.lastMs - startMs);
  }

  runAll(): void {
    this.now();
    this.#runUntil(Infinity);
  }

  #runUntil(endMs: number): void {
    for (const source of this.#due) {
      if (this.#active.includes(source)) continue;
      let isLate = false;
      this.#active.push(source);
      while (!isLate && !this.#isEnded && source.step()) isLate = this.lastMs > endMs;
      this.#active.pop();
      this.#due.delete(source);
      // It goes to the back, so that one caller's flood holds up no other for long.
      if (isLate) return this.add(source);
    }
  }

  end(): void {
    this.#isEnded = true;
    this.#due.clear();
  }
}

export interface ListNode<Item> {
  item: Item;
  previous: ListNode<Item> | undefined;
  next: ListNode<Item> | undefined;
  list: LinkedList<Item>;
}

/** A cancelled call leaves at once from wherever it stands. */
export class LinkedList<Item> {
  #first: ListNode<Item> | undefined;
  #last: ListNode<Item> | undefined;

  get isEmpty(): boolean {
    return this.#first === undefined;
  }

  push(item: Item): ListNode<Item> {
    const node = { item, previous: this.#last, next: undefined, list: this };
    if (this.#last) this.#last.next = node;
    else this.#first = node;
    return (this.#last = node);
  }

  shift(): Item | undefined {
    const node = this.#first;
    if (node) this.delete(node);
    return node?.item;
  }

  /** Does nothing to one that has left. */
  delete(node: ListNode<Item>): void {
    const { previous, next } = node;
    if (!previous && this.#first !== node) return;
    if (previous) previous.next = next;
    else this.#first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
    node.previous = node.next = undefined;
  }

  items(): Item[] {
    const items: Item[] = [];
    for (let node = this.#first; node; node = node.next) items.push(node.item);
    return items;
  }
}
