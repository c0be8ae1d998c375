import { onTestFinished } from 'vitest';
import { BoardcastClient, type ClientOptions } from '../../src/client/index.js';
import { SYSTEM_TIMING } from '../../src/client/timing.js';

/** A jitter below its range cuts a backoff to milliseconds; deadlines and heartbeats keep their length. */
export const EAGER_TIMING = {
  ...SYSTEM_TIMING,
  random: () => -0.96,
};

export function connectTo(options: ClientOptions) {
  const connection = new BoardcastClient({ timing: EAGER_TIMING, ...options }).connect();
  onTestFinished(() => connection.close());
  return connection;
}

export function manualTiming(random = 0) {
  const timers = new Set<{ delayMs: number; task: () => void }>();
  return {
    random: () => random,
    after(delayMs: number, task: () => void) {
      const timer = { delayMs, task };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    delays: () => [...timers].map(({ delayMs }) => delayMs),
    fire() {
      for (const timer of Array.from(timers)) if (timers.delete(timer)) timer.task();
    },
  };
}
