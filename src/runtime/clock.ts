import { setImmediate } from 'node:timers/promises';

export type Cancel = () => void;

export interface Clock {
  now(): number;
  after(delayMs: number, task: () => void): Cancel;
  /** Resolves once the messages and sockets that are ready have had their turn. */
  yield(): Promise<void>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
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
