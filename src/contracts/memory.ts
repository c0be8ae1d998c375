import { BoardcastError } from '../protocol/errors.js';
import type { Settings } from './settings.js';

export const MB = 2 ** 20;

/** Of `memoryMb`, what each kind of state may take. They are on different threads, and heaps. */
const SHARES = {
  'stored state': 1,
  'peers and announcements': 1 / 2,
  "the board's answers": 1 / 4,
  signals: 1 / 2,
  'changes waiting to be sent': 1 / 2,
};

/** The last tenth is for small writes, so that agents can still claim when the bulk is refused. */
const RESERVE = { share: 0.1, writeBytes: 16 * 1024 };

/** The bytes that one kind of state may take. */
export class MemoryLimit {
  readonly bytes: number;
  readonly #what: string;

  constructor(what: keyof typeof SHARES, { memoryMb }: Pick<Settings, 'memoryMb'>) {
    this.bytes = memoryMb * MB * SHARES[what];
    this.#what = what;
  }

  fits(usedBytes: number, addedBytes: number): boolean {
    const share = addedBytes > RESERVE.writeBytes ? 1 - RESERVE.share : 1;
    return addedBytes <= 0 || usedBytes + addedBytes <= this.bytes * share;
  }

  require(usedBytes: number, addedBytes: number): void {
    if (!this.fits(usedBytes, addedBytes)) throw this.refusal();
  }

  refusal(whatFillsIt?: string): BoardcastError {
    const limit = `the limit of ${this.bytes / MB} MB of memory for ${this.#what} is reached`;
    const reasons = [limit, whatFillsIt, '`serve --memory-mb` raises it'].filter(Boolean);
    return new BoardcastError('busy', reasons.join('; '), { limit: this.bytes });
  }
}
