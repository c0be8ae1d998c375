import { TIMES } from '../protocol/limits.js';

export type Cancel = () => void;

/** The client's only sources of time and randomness, so that a test can supply its own. */
export interface Timing {
  after(delayMs: number, task: () => void): Cancel;
  /** From 0 up to 1. */
  random(): number;
}

export const SYSTEM_TIMING: Timing = {
  after(delayMs, task) {
    const timer = setTimeout(task, Math.min(delayMs, TIMES.longestTimerMs));
    return () => clearTimeout(timer);
  },
  random: Math.random,
};

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 10_000;

/** Doubles with each failure. Half of it is jitter, so that clients don't all retry at once. */
export function backoffMs(timing: Timing, earlierFailures: number): number {
  const ceilingMs = Math.min(FIRST_BACKOFF_MS * 2 ** earlierFailures, LONGEST_BACKOFF_MS);
  return (ceilingMs * (1 + timing.random())) / 2;
}

/** Ends early, and without an error, when the signal aborts. */
export function pause(timing: Timing, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      cancel();
      signal?.removeEventListener('abort', finish);
      resolve();
    };
    const cancel = timing.after(delayMs, finish);
    signal?.addEventListener('abort', finish);
  });
}
