import type { Clock } from '../../runtime/index.js';

export interface Flushable {
  flush(): void;
}

/** About a millisecond of writes. */
const WRITES_PER_SLICE = 100;

/** Writes a long list of connections in slices, so that calls are still answered in between. */
export class Flusher {
  readonly #clock: Clock;
  #waiting: Flushable[] = [];
  #isRunning = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(item: Flushable): void {
    this.#waiting.push(item);
    if (this.#isRunning) return;
    this.#isRunning = true;
    queueMicrotask(() => void this.#run());
  }

  /** Resolves when all that has been added so far has been written. */
  flushed(): Promise<void> {
    return new Promise((flush) => this.add({ flush }));
  }

  async #run(): Promise<void> {
    let writes = 0;
    while (this.#waiting.length > 0) {
      const items = this.#waiting;
      this.#waiting = [];
      for (const item of items) {
        item.flush();
        if (++writes % WRITES_PER_SLICE === 0) await this.#clock.yield();
      }
    }
    this.#isRunning = false;
  }
}
