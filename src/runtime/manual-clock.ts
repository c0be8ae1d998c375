import { setImmediate } from 'node:timers/promises';
import type { Cancel, Clock } from './clock.js';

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
