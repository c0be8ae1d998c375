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

/** Node runs a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(delayMs, task) {
    const wait = (leftMs: number): NodeJS.Timeout =>
      leftMs > LONGEST_TIMER_MS
        ? setTimeout(() => (timer = wait(leftMs - LONGEST_TIMER_MS)), LONGEST_TIMER_MS)
        : setTimeout(task, Math.max(0, leftMs));
    let timer = wait(delayMs);
    return () => clearTimeout(timer);
  },
  yield: () => setImmediate(),
};

/** For measuring only. Unlike `performance.now`, it has the same zero on every thread. */
export function stopwatchMs(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

export function sleep(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}

export function every(clock: Clock, periodMs: number, task: () => void): Cancel {
  const tick = (): void => {
    cancel = clock.after(periodMs, tick);
    task();
  };
  let cancel = clock.after(periodMs, tick);
  return () => cancel();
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
  #timers: Set<Cancel> | undefined;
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
      this.#timers?.delete(cancel);
      try {
        const result: unknown = task();
        if (result instanceof Promise) result.catch(this.#onFault);
      } catch (error) {
        this.#onFault(error);
      }
    });
    (this.#timers ??= new Set()).add(cancel);
    return () => {
      if (this.#timers?.delete(cancel)) cancel();
    };
  }

  yield(): Promise<void> {
    return this.unlessEnded(this.#clock.yield());
  }

  async unlessEnded(wait: unknown): Promise<void> {
    await wait;
    if (this.#isEnded) await new Promise(() => {});
  }

  end(): void {
    this.#isEnded = true;
    for (const cancel of this.#timers ?? []) cancel();
    this.#timers = undefined;
  }
}
