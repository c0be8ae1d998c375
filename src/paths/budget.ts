import { BoardcastError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';

/**
 * The work that may go into paths at a stretch, in steps of about one comparison of two names.
 * Once it is spent, paths that are yet to be compared are taken to meet. So nothing is ever taken
 * to be free that isn't, and whoever needs the exact answer calls `requireUnspent`.
 */
export class Budget {
  #left: number;
  #used = 0;

  constructor(steps: number = LIMITS.pathSteps) {
    this.#left = steps;
  }

  /** All the steps so far, whatever was granted for them. */
  get used(): number {
    return this.#used;
  }

  get left(): number {
    return Math.max(0, this.#left);
  }

  get isSpent(): boolean {
    return this.#left < 0;
  }

  spend(steps: number): void {
    this.#used += steps;
    this.#left -= steps;
  }

  /** Adds steps, up to the limit. A budget that is spent stays spent. */
  grant(steps: number): void {
    if (!this.isSpent) this.#left = Math.min(this.#left + steps, LIMITS.pathSteps);
  }

  requireUnspent(field: string): void {
    if (!this.isSpent) return;
    const limit = LIMITS.pathSteps;
    const problem = `matching takes more than the limit of ${limit} steps`;
    const remedy = 'send fewer or plainer patterns, or release the claims that hold intricate ones';
    throw new BoardcastError('too_large', `${field}: ${problem}; ${remedy}`, { field, limit });
  }
}
