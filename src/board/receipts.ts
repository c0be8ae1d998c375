import { firstAnswer } from '../contracts/operations.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import type { Clock } from '../runtime/index.js';

interface Receipt {
  project: string;
  digest: string;
  answer: unknown;
  tsMs: number;
}

/** The board's answers by `requestId`. Like the peers they speak of, they end with the process. */
export class Receipts {
  readonly #clock: Clock;
  /** Oldest first. */
  readonly #receipts = new Map<string, Receipt>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Does `write`, unless this request has been done: then the first answer is given again. */
  once(
    request: { project: string; agent: string; requestId: string },
    digest: string,
    write: () => unknown,
  ): unknown {
    const { project, agent, requestId } = request;
    const tsMs = this.#clock.now();
    this.#forgetBefore(tsMs - TIMES.receiptMs);
    const key = [project, agent, requestId].join('\n');
    const receipt = this.#receipts.get(key);
    if (receipt) return firstAnswer(receipt, digest);
    const answer = write();
    this.#receipts.set(key, { project, digest, answer, tsMs });
    return answer;
  }

  forgetProject(project: string): void {
    for (const [key, receipt] of this.#receipts) {
      if (receipt.project === project) this.#receipts.delete(key);
    }
  }

  #forgetBefore(oldestMs: number): void {
    for (const [key, { tsMs }] of this.#receipts) {
      if (tsMs > oldestMs && this.#receipts.size < LIMITS.boardReceipts) return;
      this.#receipts.delete(key);
    }
  }
}
