import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { stopwatchMs } from '../runtime/index.js';

export interface Pace {
  /** In a second, over all writers. With `Infinity`, each takes its next turn as its last ends. */
  rate: number;
  /** In its place: the rate moves evenly from each of these to the next. */
  ramp?: number[] | undefined;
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
  pace: Pace,
  act: (stampMs: number, index: number) => void,
): Promise<void> {
  const { durationMs, signal } = pace;
  const startMs = stopwatchMs();
  const schedule = dueTimes(pace);
  for (let [index, next] = [0, schedule.next()]; !signal?.aborted;) {
    const [dueMs, nowMs] = [startMs + (next.value ?? durationMs), stopwatchMs()];
    if (nowMs < dueMs) await sleep(Math.min(dueMs - nowMs, LONGEST_SLEEP_MS));
    else if (next.done) return;
    else {
      act(Math.min(nowMs, dueMs + TIMER_GRAIN_MS), index++);
      next = schedule.next();
      if (index % LONGEST_BURST > 0) continue;
      // A rate that this thread can't keep must still end about on time.
      if (nowMs > startMs + 2 * durationMs) return;
      await setImmediate();
    }
  }
}

/** From the start. The nth is where the area under the rate reaches n. */
export function* dueTimes({
  rate,
  ramp = [rate, rate],
  durationMs,
}: Pace): Generator<number, void> {
  const legMs = durationMs / (ramp.length - 1);
  let turn = 0;
  for (const [leg, to] of ramp.slice(1).entries()) {
    const from = ramp[leg] as number;
    const turns = ((from + to) * legMs) / 2000;
    for (; turn < turns; turn += 1) {
      const reached = Math.sqrt(from ** 2 + ((to ** 2 - from ** 2) * turn) / turns);
      yield leg * legMs + (turn && (2000 * turn) / (from + reached));
    }
    turn -= turns;
  }
}
