import type { Cancel, Clock } from '../../runtime/index.js';

export interface Due {
  /** By the clock's `monotonic`. */
  dueMs: number;
  /** Its place in the heap, while it is there. */
  slot: number | undefined;
}

/** Any number of deadlines on one timer, in a binary heap. A timer each would be a kilobyte each. */
export class Agenda<Item extends Due> {
  readonly #clock: Clock;
  readonly #onDue: (items: Item[]) => void;
  readonly #heap: Item[] = [];
  #timer: { dueMs: number; cancel: Cancel } | undefined;

  constructor(clock: Clock, onDue: (items: Item[]) => void) {
    this.#clock = clock;
    this.#onDue = onDue;
  }

  set(item: Item, dueMs: number): void {
    item.dueMs = dueMs;
    this.#settle(item, item.slot ?? this.#heap.length);
    this.#arm();
  }

  delete(item: Item): void {
    this.#remove(item);
    this.#arm();
  }

  clear(): void {
    for (const item of this.#heap.splice(0)) item.slot = undefined;
    this.#arm();
  }

  /** A timer that is too early is left alone: it finds nothing due, and is set again. */
  #arm(): void {
    const [first, old] = [this.#heap[0], this.#timer];
    if (first && old && old.dueMs <= first.dueMs) return;
    const timer = first && { dueMs: first.dueMs, cancel: (): void => {} };
    // Reading the clock may report a jump, and so come back in here for a still earlier timer.
    this.#timer = timer;
    if (timer) {
      const delayMs = timer.dueMs - this.#clock.monotonic();
      timer.cancel = this.#clock.after(delayMs, () => this.#fire(timer.dueMs));
      if (this.#timer !== timer) timer.cancel();
    }
    old?.cancel();
  }

  #fire(dueMs: number): void {
    this.#timer = undefined;
    const nowMs = Math.max(dueMs, this.#clock.monotonic());
    const due: Item[] = [];
    for (let first = this.#heap[0]; first && first.dueMs <= nowMs; first = this.#heap[0]) {
      this.#remove(first);
      due.push(first);
    }
    this.#arm();
    this.#onDue(due);
  }

  #remove(item: Item): void {
    const { slot } = item;
    if (slot === undefined) return;
    item.slot = undefined;
    const last = this.#heap.pop() as Item;
    if (last !== item) this.#settle(last, slot);
  }

  /** Moves the item up or down from `slot`, to where it belongs. */
  #settle(item: Item, slot: number): void {
    const heap = this.#heap;
    const dueAt = (at: number): number => heap[at]?.dueMs ?? Infinity;
    for (;;) {
      const [parent, left] = [(slot - 1) >> 1, 2 * slot + 1];
      const child = dueAt(left + 1) < dueAt(left) ? left + 1 : left;
      const isEarly = slot > 0 && item.dueMs < dueAt(parent);
      const next = isEarly ? parent : dueAt(child) < item.dueMs ? child : slot;
      const moved = next === slot ? item : (heap[next] as Item);
      heap[slot] = moved;
      moved.slot = slot;
      if (moved === item) return;
      heap[next] = item;
      slot = next;
    }
  }
}
