import type { Clock } from '../runtime/index.js';
import { FairQueue } from './fair-queue.js';

/** How long an actor works before it looks at its mailbox again. */
export const SLICE_MS = 8;

/** For long work: the answers that are ready leave at the end of the next turn, so this takes two. */
export async function afterAnswers(clock: Clock): Promise<void> {
  await clock.yield();
  await clock.yield();
}

/** Runs an actor's tasks at once until they fill a slice. From then on, projects take turns. */
export class Scheduler {
  readonly #clock: Clock;
  readonly #queue = new FairQueue<{ project: string; run: () => void }>();
  #spentMs = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The tasks of one project run in the order in which they came. */
  run<Result>(project: string, task: () => Result): Result | Promise<Result> {
    if (this.#queue.isEmpty && this.#spentMs < SLICE_MS) return this.#timed(task);
    if (this.#queue.isEmpty) void this.#drain();
    return new Promise((resolve, reject) => {
      const run = (): void => {
        try {
          resolve(this.#timed(task));
        } catch (error) {
          reject(error);
        }
      };
      this.#queue.push({ project, run });
    });
  }

  /** Runs `task` as soon as all that is queued now has run. */
  afterQueued(task: () => void): void {
    const { projects } = this.#queue;
    let left = projects.length;
    if (left === 0) task();
    for (const project of projects) this.#queue.push({ project, run: () => --left || task() });
  }

  /** Runs all that is queued, without a pause. */
  flush(): void {
    this.#runFor(Infinity);
  }

  async #drain(): Promise<void> {
    do {
      await this.#clock.yield();
      this.#spentMs = 0;
      this.#runFor(SLICE_MS);
    } while (!this.#queue.isEmpty);
  }

  #runFor(sliceMs: number): void {
    for (let next; this.#spentMs < sliceMs && (next = this.#queue.peek());) {
      this.#queue.shift(next);
      next.run();
    }
  }

  #timed<Result>(task: () => Result): Result {
    const startMs = this.#clock.monotonic();
    try {
      return task();
    } finally {
      this.#spentMs += this.#clock.monotonic() - startMs;
    }
  }
}
