import { STEP_MS } from '../../common/awake-clock.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import type { Claim } from '../../protocol/rows.js';
import type { Waiter } from './folds.js';

/** The time of day, and the time that the server has been awake. */
export interface Reading {
  nowMs: number;
  awakeMs: number;
}

/** No claim or place in the queue is given more than this at a time. */
export function termMsOf(row: Claim | Waiter): number {
  if ('ttlSeconds' in row) return Math.ceil(row.ttlSeconds * 1000);
  return LIMITS.waitSeconds * 1000 + TIMES.keepPlaceMs;
}

export function graceMsOf(row: Claim | Waiter): number {
  return Math.min(TIMES.graceMs, termMsOf(row));
}

/**
 * When a claim, or a place in the queue, ends. It runs on the time that the server is awake, since
 * only then can it be renewed. The row's `expiresAtMs` says the same until the clock jumps.
 */
export class Lease {
  #row: Claim | Waiter;
  #endsAtMs: number;
  #hasHadGrace = false;
  #extendedToMs: number | undefined;

  constructor(row: Claim | Waiter, { nowMs, awakeMs }: Reading) {
    this.#row = row;
    // The clock may have stepped back since the row was written.
    this.#endsAtMs = awakeMs + Math.min(row.expiresAtMs - nowMs, termMsOf(row));
  }

  get row(): Claim | Waiter {
    return this.#row;
  }

  /** The lease of the row as it is now: this one, unless its holder has renewed it. */
  following(row: Claim | Waiter, reading: Reading): Lease {
    if (row !== this.#row && row.expiresAtMs !== this.#extendedToMs) return new Lease(row, reading);
    this.#row = row;
    return this;
  }

  /** Once for each renewal, or a server that keeps stalling would never end a dead agent's lease. */
  giveGrace({ awakeMs }: Reading): void {
    const endsAtMs = awakeMs + graceMsOf(this.#row);
    if (this.#hasHadGrace || endsAtMs <= this.#endsAtMs) return;
    this.#hasHadGrace = true;
    this.#endsAtMs = endsAtMs;
  }

  /** What is due next, and in how long. A row that would expire too soon is extended only then. */
  next({ nowMs, awakeMs }: Reading, skewMs: number): { step: 'extend' | 'end'; inMs: number } {
    const [leftMs, shownMs] = [this.#endsAtMs - awakeMs, this.#row.expiresAtMs - nowMs];
    if (leftMs > 0 && leftMs > shownMs + STEP_MS) return { step: 'extend', inMs: shownMs };
    const isInStep = Math.abs(leftMs - shownMs) <= STEP_MS;
    return { step: 'end', inMs: (isInStep ? shownMs : leftMs) + skewMs };
  }

  /** Returns the `expiresAtMs` that is true now, and will know the row that comes back with it. */
  extend({ nowMs, awakeMs }: Reading): number {
    return (this.#extendedToMs = nowMs + Math.ceil(this.#endsAtMs - awakeMs));
  }
}
