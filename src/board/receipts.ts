import { getOrCreate } from '../common/collections.js';
import { Queue } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { sizeOf } from '../common/sizes.js';
import type { Context } from '../contracts/actors.js';
import { MB, MemoryLimit } from '../contracts/memory.js';
import { firstAnswer } from '../contracts/operations.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import type { Peer } from '../protocol/rows.js';
import type { Clock } from '../runtime/index.js';

const RECEIPT_BYTES = 300;
/** Answers over `bytes`, as with many overlaps, share `totalBytes`. That lasts for a retry. */
const LARGE = { bytes: 4_096, totalBytes: 16 * MB };

type Answer = { peer?: Peer | undefined };

interface Receipt {
  project: string;
  key: string;
  digest: string;
  tsMs: number;
  bytes: number;
  /** Once a large one has been let go, only the id of its peer. */
  answer: Answer | Promise<Answer> | string;
}

/** The board's answers by `requestId`. Like the peers they speak of, they end with the process. */
export class Receipts {
  readonly #clock: Clock;
  readonly #limitBytes: number;
  readonly #byProject = new Map<string, Map<string, Receipt>>();
  readonly #byAge = new Queue<Receipt>();
  readonly #large = new Queue<{ receipt: Receipt; peer: string; bytes: number }>();
  readonly #kept = { count: 0, bytes: 0, largeBytes: 0 };

  constructor({ clock, settings }: Pick<Context, 'clock' | 'settings'>) {
    this.#clock = clock;
    this.#limitBytes = new MemoryLimit("the board's answers", settings).bytes;
  }

  /**
   * Does `write`, unless this request has been done: then the first answer is given again. If that
   * was let go, `recall` answers from what its peer holds now.
   */
  once(
    { project, agent, requestId }: { project: string; agent: string; requestId: string },
    digest: string,
    write: () => unknown,
    recall: (peer: string) => unknown,
  ): unknown {
    const tsMs = this.#clock.now();
    this.#forgetBefore(tsMs - TIMES.receiptMs);
    const key = `${agent}\n${requestId}`;
    const known = this.#byProject.get(project)?.get(key);
    if (known) {
      const first = firstAnswer(known, digest);
      return typeof first === 'string' ? recall(first) : first;
    }

    const answer = write() as Answer | Promise<Answer>;
    const receipt = { project, key, digest, tsMs, answer, bytes: RECEIPT_BYTES + sizeOf(key) };
    getOrCreate(this.#byProject, project, () => new Map<string, Receipt>()).set(key, receipt);
    this.#byAge.push(receipt);
    this.#kept.count += 1;
    this.#kept.bytes += receipt.bytes;
    Promise.resolve(answer).then((given) => this.#weigh(receipt, given), ignore);
    return answer;
  }

  forgetProject(project: string): void {
    this.#byProject.delete(project);
  }

  #weigh(receipt: Receipt, answer: Answer): void {
    const bytes = sizeOf(answer);
    if (bytes <= LARGE.bytes || !answer.peer) {
      if (!this.#isKept(receipt)) return;
      receipt.bytes += bytes;
      this.#kept.bytes += bytes;
      return;
    }
    this.#large.push({ receipt, peer: answer.peer.id, bytes });
    this.#kept.largeBytes += bytes;
    for (let oldest; this.#kept.largeBytes > LARGE.totalBytes && (oldest = this.#large.first);) {
      this.#large.shift();
      this.#kept.largeBytes -= oldest.bytes;
      oldest.receipt.answer = oldest.peer;
    }
  }

  #forgetBefore(oldestMs: number): void {
    const kept = this.#kept;
    for (let oldest; (oldest = this.#byAge.first); this.#byAge.shift()) {
      const hasRoom = kept.count < LIMITS.boardReceipts && kept.bytes < this.#limitBytes;
      if (hasRoom && oldest.tsMs > oldestMs) return;
      if (this.#isKept(oldest)) this.#byProject.get(oldest.project)?.delete(oldest.key);
      kept.count -= 1;
      kept.bytes -= oldest.bytes;
    }
  }

  #isKept(receipt: Receipt): boolean {
    return this.#byProject.get(receipt.project)?.get(receipt.key) === receipt;
  }
}
