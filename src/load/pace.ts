import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { stopwatchMs } from '../runtime/index.js';

export interface Pace {
  /** In a second, over all writers. With `Infinity`, each takes its next turn as its last ends. */
  rate: number;
  durationMs: number;
  /** Ends it early. */
  signal?: AbortSignal;
}

/** A timer is up to this late on an idle machine, which is no fault of the server's. */
const TIMER_GRAIN_MS = 2;
const LONGEST_SLEEP_MS = 100;
const LONGEST_BURST = 1_000;

/**
 * Acts on a fixed schedule, whatever became of the acts before. An act that is late is stamped
 * with the time at which it was due, so a stall anywhere shows as latency, and not as less load.
 */
export async function keepPace(
  { rate, durationMs, signal }: Pace,
  act: (stampMs: number, index: number) => void,
): Promise<void> {
  const startMs = stopwatchMs();
  const count = Math.ceil((rate * durationMs) / 1000);
  for (let index = 0; !signal?.aborted;) {
    const dueMs = startMs + (index < count ? (index * 1000) / rate : durationMs);
    const nowMs = stopwatchMs();
    if (nowMs < dueMs) await sleep(Math.min(dueMs - nowMs, LONGEST_SLEEP_MS));
    else if (index === count) return;
    else {
      act(Math.min(nowMs, dueMs + TIMER_GRAIN_MS), index++);
      if (index % LONGEST_BURST > 0) continue;
      // A rate that this thread can't keep must still end about on time.
      if (nowMs > startMs + 2 * durationMs) return;
      await setImmediate();
    }
  }
}
