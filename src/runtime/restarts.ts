import type { RestartRules } from './actor.js';

export const STOP_MS = 1_000;
export const RESTART = { backoffMs: 50, deaths: 6, withinMs: 30_000 };

export type Failure = 'died' | 'restart_failed';

/** The recent deaths of one thread or key, which decide how long its restart waits. */
export class Deaths {
  readonly #rules: Required<RestartRules>;
  #timesMs: number[] = [];
  #failedRestarts = 0;

  constructor(rules: RestartRules = {}) {
    const { backoffMs = RESTART.backoffMs, deaths = RESTART.deaths } = rules;
    this.#rules = { backoffMs, deaths, withinMs: rules.withinMs ?? RESTART.withinMs };
  }

  /** Restarts that are slow to fail would never fill the window, so they count by themselves. */
  get count(): number {
    return Math.max(this.#timesMs.length, this.#failedRestarts + 1);
  }

  /** Returns the pause, or nothing if this is a crash loop. */
  add(type: Failure, nowMs: number): number | undefined {
    const { backoffMs, deaths, withinMs } = this.#rules;
    this.#timesMs = [...this.#timesMs.filter((atMs) => atMs > nowMs - withinMs), nowMs];
    this.#failedRestarts = type === 'died' ? 0 : this.#failedRestarts + 1;
    if (this.count >= deaths) return undefined;
    const doublings = Math.min(this.count - 1, 32);
    return Math.min(backoffMs * 2 ** doublings, Math.max(backoffMs, withinMs));
  }
}
