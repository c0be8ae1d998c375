// Time that moves only when a test says so: for one clock, and for a system across its threads.
import { AsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import type { Cancel, Clock } from './clock.js';

interface Timer {
  dueMs: number;
  task: () => void;
  /** As with a real timer, its task belongs to whoever set it. */
  scope: AsyncResource;
}

/** A clock that moves only when it is told to. */
export class ManualClock implements Clock {
  /** The time of day at which `monotonic` was 0, and `monotonic`. Several clocks may share it. */
  readonly time: Float64Array;
  /** How many wait in `yield`. */
  yielding = 0;
  /** The next to run is the last. */
  readonly #timers: Timer[] = [];

  constructor(now: number | Float64Array) {
    this.time = typeof now === 'number' ? new Float64Array(new SharedArrayBuffer(16)) : now;
    if (typeof now === 'number') this.time[0] = now;
  }

  now(): number {
    return (this.time[0] as number) + this.monotonic();
  }

  monotonic(): number {
    return this.time[1] as number;
  }

  after(delayMs: number, task: () => void): Cancel {
    const scope = new AsyncResource('ManualTimer');
    const timer = { dueMs: this.monotonic() + Math.max(0, delayMs), task, scope };
    this.#timers.splice(this.#countAfter(timer.dueMs), 0, timer);
    return () => {
      const at = this.#timers.indexOf(timer, this.#countAfter(timer.dueMs));
      if (at >= 0) this.#timers.splice(at, 1);
    };
  }

  async yield(): Promise<void> {
    this.yielding += 1;
    await setImmediate();
    this.yielding -= 1;
  }

  /**
   * Runs the timers that fall due, in order, each at its own time. A negative step sets the time of
   * day back, which no timer notices.
   */
  advance(stepMs: number): void {
    if (stepMs < 0) return void ((this.time[0] as number) += stepMs);
    const endMs = this.monotonic() + stepMs;
    while (this.nextDueMs <= endMs && this.#timers.length > 0) this.runNext();
    this.time[1] = endMs;
  }

  get nextDueMs(): number {
    return this.#timers.at(-1)?.dueMs ?? Infinity;
  }

  runNext(): void {
    const { dueMs, task, scope } = this.#timers.pop() as Timer;
    if (dueMs > this.monotonic()) this.time[1] = dueMs;
    scope.runInAsyncScope(task);
  }

  #countAfter(dueMs: number): number {
    let [low, high] = [0, this.#timers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#timers[middle] as Timer).dueMs > dueMs) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** What one host says when it has done all that it could at the present time. */
export interface Settled {
  /** How often it has ever posted, or found work left. While this grows, others may have work. */
  activity: number;
  nextDueMs: number;
}

/** Actors that never fall silent must not hold time still for ever. */
const MAX_ROUNDS = 10_000;

/** Moves the shared time from one timer to the next, and only when no message is on its way. */
export async function advanceAll(
  time: Float64Array,
  stepMs: number,
  settleAll: () => Promise<(Settled | undefined)[]>,
): Promise<void> {
  const clock = new ManualClock(time);
  const endMs = clock.monotonic() + Math.max(0, stepMs);
  for (let before = -1, rounds = 0; ;) {
    const all = (await settleAll()).filter((it) => it !== undefined);
    const activity = all.reduce((sum, it) => sum + it.activity, 0);
    const dueMs = Math.min(...all.map((it) => it.nextDueMs));
    const isQuiet = activity === before || ++rounds > MAX_ROUNDS;
    before = activity;
    if (!isQuiet || dueMs <= clock.monotonic()) continue;
    rounds = 0;
    clock.time[1] = Math.min(dueMs, endMs);
    if (dueMs > endMs) break;
  }
  if (stepMs < 0) clock.advance(stepMs);
}
