import { setImmediate } from 'node:timers/promises';

export type Cancel = () => void;

export interface Clock {
  /** The time of day, in ms since 1970. It can step either way, so it is for showing and storing. */
  now(): number;
  /** Ms since some fixed moment, for measuring. It never goes back, and may stop during sleep. */
  monotonic(): number;
  /** Runs `task` once, when `monotonic` has gone on by `delayMs`. */
  after(delayMs: number, task: () => void): Cancel;
  /** Resolves once the messages and sockets that are ready have had their turn. */
  yield(): Promise<void>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(delayMs, task) {
    const timer = setTimeout(task, Math.max(0, delayMs));
    return () => clearTimeout(timer);
  },
  yield: () => setImmediate(),
};

export function every(clock: Clock, periodMs: number, task: () => void): Cancel {
  const tick = (): void => {
    cancel = clock.after(periodMs, tick);
    task();
  };
  let cancel = clock.after(periodMs, tick);
  return () => cancel();
}

interface Timer {
  dueMs: number;
  task: () => void;
}

/** A clock that moves only when it is told to. */
export class ManualClock implements Clock {
  readonly #timers = new Set<Timer>();
  #monotonicMs = 0;
  /** The time of day at which `monotonic` was 0. */
  #originMs: number;

  constructor(nowMs: number) {
    this.#originMs = nowMs;
  }

  now(): number {
    return this.#originMs + this.#monotonicMs;
  }

  monotonic(): number {
    return this.#monotonicMs;
  }

  after(delayMs: number, task: () => void): Cancel {
    const timer = { dueMs: this.#monotonicMs + Math.max(0, delayMs), task };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  yield(): Promise<void> {
    return setImmediate();
  }

  /**
   * Runs the timers that fall due, in order, each at its own time. A negative step sets the time of
   * day back, which no timer notices.
   */
  advance(stepMs: number): void {
    if (stepMs < 0) return void (this.#originMs += stepMs);
    const endMs = this.#monotonicMs + stepMs;
    for (let timer = this.#firstDue(endMs); timer; timer = this.#firstDue(endMs)) {
      this.#timers.delete(timer);
      this.#monotonicMs = Math.max(this.#monotonicMs, timer.dueMs);
      timer.task();
    }
    this.#monotonicMs = endMs;
  }

  #firstDue(endMs: number): Timer | undefined {
    let first: Timer | undefined;
    for (const timer of this.#timers) {
      if (timer.dueMs <= endMs && timer.dueMs < (first?.dueMs ?? Infinity)) first = timer;
    }
    return first;
  }
}

/** Whether `work` ends, well or badly, in time. */
export function finishesWithin(
  clock: Clock,
  timeoutMs: number,
  work: Promise<unknown>,
): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = clock.after(timeoutMs, () => resolve(false));
    const finish = (): void => {
      cancel();
      resolve(true);
    };
    work.then(finish, finish);
  });
}

/** One owner's use of a clock. When the owner ends, so does all that it was waiting for. */
export class ScopedClock implements Clock {
  readonly #clock: Clock;
  readonly #onFault: (error: unknown) => void;
  readonly #timers = new Set<Cancel>();
  #isEnded = false;

  constructor(clock: Clock, onFault: (error: unknown) => void) {
    this.#clock = clock;
    this.#onFault = onFault;
  }

  now(): number {
    return this.#clock.now();
  }

  monotonic(): number {
    return this.#clock.monotonic();
  }

  after(delayMs: number, task: () => void): Cancel {
    if (this.#isEnded) return () => {};
    const cancel = this.#clock.after(delayMs, () => {
      this.#timers.delete(cancel);
      try {
        task();
      } catch (error) {
        this.#onFault(error);
      }
    });
    this.#timers.add(cancel);
    return () => {
      if (this.#timers.delete(cancel)) cancel();
    };
  }

  yield(): Promise<void> {
    return this.unlessEnded(this.#clock.yield());
  }

  unlessEnded(wait: Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      wait.then(() => this.#isEnded || resolve(), reject);
    });
  }

  end(): void {
    this.#isEnded = true;
    for (const cancel of this.#timers) cancel();
    this.#timers.clear();
  }
}
