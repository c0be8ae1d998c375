import type { Cancel, Clock } from '../runtime/index.js';
import { SortedList } from './sorted-list.js';

interface Deadline<Key> {
  key: Key;
  /** By the clock's `monotonic`. */
  dueMs: number;
  /** Orders those that are due together. */
  number: number;
  task: () => void;
}

/** At most one deadline for each key, and all on one timer. A timer each would be a kilobyte each. */
export class Deadlines<Key> {
  readonly #clock: Clock;
  readonly #byKey = new Map<Key, Deadline<Key>>();
  readonly #byTime = new SortedList<Deadline<Key>>(
    (left, right) => left.dueMs - right.dueMs || left.number - right.number,
  );
  #count = 0;
  #timer: { dueMs: number; cancel: Cancel } | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** `dueMs` is a time of day. Once the deadline is set, a step of the clock doesn't move it. */
  set(key: Key, dueMs: number, task: () => void): void {
    this.after(key, dueMs - this.#clock.now(), task);
  }

  after(key: Key, delayMs: number, task: () => void): void {
    const dueMs = this.#clock.monotonic() + delayMs;
    const deadline = { key, dueMs, number: this.#count++, task };
    this.#remove(key);
    this.#byKey.set(key, deadline);
    this.#byTime.add(deadline);
    this.#arm();
  }

  has(key: Key): boolean {
    return this.#byKey.has(key);
  }

  delete(key: Key): void {
    this.#remove(key);
    this.#arm();
  }

  clear(): void {
    this.#byKey.clear();
    this.#byTime.clear();
    this.#arm();
  }

  #remove(key: Key): void {
    const deadline = this.#byKey.get(key);
    this.#byKey.delete(key);
    if (deadline) this.#byTime.delete(deadline);
  }

  /** A timer that is too early is left alone: it finds nothing due, and is set again. */
  #arm(): void {
    const [first, old] = [this.#byTime.first, this.#timer];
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

  /** The timer counts as set until the end, so that the tasks don't each set a new one. */
  #fire(dueMs: number): void {
    const [nowMs, count] = [Math.max(dueMs, this.#clock.monotonic()), this.#count];
    try {
      for (let due; (due = this.#byTime.first) && due.dueMs <= nowMs && due.number < count;) {
        this.#remove(due.key);
        due.task();
      }
    } finally {
      this.#timer?.cancel();
      this.#timer = undefined;
      this.#arm();
    }
  }
}
