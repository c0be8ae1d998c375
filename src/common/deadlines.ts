import type { Cancel, Clock } from '../runtime/index.js';

/** At most one timer for each key. */
export class Deadlines<Key> {
  readonly #clock: Clock;
  readonly #timers = new Map<Key, Cancel>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** `dueMs` is a time of day. Once the timer is set, a step of the clock doesn't move it. */
  set(key: Key, dueMs: number, task: () => void): void {
    this.after(key, dueMs - this.#clock.now(), task);
  }

  after(key: Key, delayMs: number, task: () => void): void {
    this.delete(key);
    const cancel = this.#clock.after(delayMs, () => {
      this.#timers.delete(key);
      task();
    });
    this.#timers.set(key, cancel);
  }

  delete(key: Key): void {
    this.#timers.get(key)?.();
    this.#timers.delete(key);
  }

  clear(): void {
    for (const cancel of this.#timers.values()) cancel();
    this.#timers.clear();
  }
}
