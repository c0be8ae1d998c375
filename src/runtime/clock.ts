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
