import type { Clock } from '../runtime/index.js';
import { Queue } from './collections.js';

/** How long an actor works before it looks at its mailbox again. */
const SLICE_MS = 2;

/** Long work. It yields wherever it may be paused, which should be every millisecond or sooner. */
export type Work<Result> = Generator<void, Result, void>;

/** A task that is short is a plain function. */
export type Task<Result> = () => Result | Work<Result>;

interface Queued {
  task: Task<unknown>;
  work: Work<unknown> | undefined;
  /** The later tasks of its lane may run while it is paused. */
  isShared: boolean;
  resolve: (result: never) => void;
  reject: (error: unknown) => void;
}

export function isWork<Result>(result: Result | Work<Result>): result is Work<Result> {
  return (
    (result as Partial<Work<Result>> | undefined)?.[Symbol.toStringTag as never] === 'Generator'
  );
}

export function* perform<Result>(task: Task<Result>): Work<Result> {
  const result = task();
  return isWork(result) ? yield* result : result;
}

/** Runs work without a pause, where nobody is waiting. */
export function finish<Result>(work: Work<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/**
 * Why nobody waits long behind somebody else. Each lane, usually a project, runs its tasks in order
 * and one at a time. The lanes take turns, step by step, and after a slice of time the actor reads
 * its mailbox. While there is time, a task whose lane is empty runs at once: a small write needs
 * several turns, and would otherwise wait for others' slices in each.
 */
export class Scheduler {
  readonly #clock: Clock;
  readonly #sliceMs: number;
  /** In the order of their turns. None is empty. */
  readonly #lanes = new Map<string, Queue<Queued>>();
  /** On tasks that ran at once, since the last slice. */
  #spentMs = 0;
  #isInTask = false;
  #draining: Promise<void> | undefined;

  constructor(clock: Clock, sliceMs = SLICE_MS) {
    this.#clock = clock;
    this.#sliceMs = sliceMs;
  }

  /** No other task of the lane sees what this one has half done. */
  run<Result>(lane: string, task: Task<Result>): Result | Promise<Result> {
    return this.#start(lane, task, false);
  }

  /** For a read that can go on after a change: whenever it pauses, it goes to the back of its lane. */
  share<Result>(lane: string, task: Task<Result>): Result | Promise<Result> {
    return this.#start(lane, task, true);
  }

  /** As `run`, but not before the actor has read its mailbox. */
  later<Result>(lane: string, task: Task<Result>): Promise<Result> {
    return this.#clock.yield().then(() => this.run(lane, task));
  }

  /** Runs `task` as soon as all that is queued now has run. */
  afterQueued(task: () => void): void {
    let left = this.#lanes.size;
    if (left === 0) task();
    for (const lane of this.#lanes.keys()) void this.run(lane, () => --left || task());
  }

  /** Runs all that is queued, without a pause. */
  flush(): void {
    while (this.#lanes.size > 0) this.#step();
  }

  async idle(): Promise<void> {
    await this.#draining;
  }

  #start<Result>(lane: string, task: Task<Result>, isShared: boolean): Result | Promise<Result> {
    if (this.#lanes.has(lane) || this.#isInTask || this.#spentMs >= this.#sliceMs) {
      return this.#enqueue(lane, task, isShared, undefined);
    }
    const startMs = this.#clock.monotonic();
    const endMs = startMs + this.#sliceMs - this.#spentMs;
    this.#isInTask = true;
    try {
      const result = task();
      if (!isWork(result)) return result;
      do {
        const step = result.next();
        if (step.done) return step.value;
      } while (this.#clock.monotonic() < endMs);
      return this.#enqueue(lane, task, isShared, result);
    } finally {
      this.#isInTask = false;
      this.#spentMs += this.#clock.monotonic() - startMs;
    }
  }

  #enqueue<Result>(
    lane: string,
    task: Task<Result>,
    isShared: boolean,
    work: Work<Result> | undefined,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const queue = this.#lanes.get(lane) ?? new Queue<Queued>();
      // Work that has begun stays ahead of the tasks that it has queued itself.
      queue[work ? 'unshift' : 'push']({ task, work, isShared, resolve, reject });
      this.#lanes.set(lane, queue);
      this.#draining ??= this.#drain();
    });
  }

  async #drain(): Promise<void> {
    do {
      await this.#clock.yield();
      const endMs = this.#clock.monotonic() + this.#sliceMs;
      do this.#step();
      while (this.#lanes.size > 0 && this.#clock.monotonic() < endMs);
      this.#spentMs = 0;
    } while (this.#lanes.size > 0);
    this.#draining = undefined;
  }

  #step(): void {
    const [[lane, queue] = []] = this.#lanes;
    const queued = queue?.first;
    if (lane === undefined || !queue || !queued) return;
    const isOver = this.#advance(queued);
    if (isOver || queued.isShared) queue.shift();
    if (!isOver && queued.isShared) queue.push(queued);
    if (queue.first && this.#lanes.size === 1) return;
    this.#lanes.delete(lane);
    if (queue.first) this.#lanes.set(lane, queue);
  }

  /** Returns whether the task is over. */
  #advance(queued: Queued): boolean {
    this.#isInTask = true;
    try {
      const step = (queued.work ??= perform(queued.task)).next();
      if (step.done) queued.resolve(step.value as never);
      return step.done === true;
    } catch (error) {
      queued.reject(error);
      return true;
    } finally {
      this.#isInTask = false;
    }
  }
}
