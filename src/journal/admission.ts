import { indexedSizeOf } from '../common/sizes.js';
import { MemoryLimit } from '../contracts/memory.js';
import type { Settings } from '../contracts/settings.js';
import { atLimit, BoardcastError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { WHOLE_SERVER } from '../protocol/names.js';
import type { NewEvent } from './decision.js';
import type { Entry } from './entry.js';
import type { Ledger } from './ledger.js';

const NEWS_BYTES = 2_000;

/**
 * The most memory that these events may take, which also tells how long they take to apply. A row
 * may be kept twice, as a ticket is by its history.
 */
export function weightOf(events: readonly NewEvent[]): number {
  return events.reduce((sum, event) => sum + 2 * indexedSizeOf(event), newsBytesOf(events));
}

function newsBytesOf(events: readonly NewEvent[]): number {
  return events.reduce((sum, { to }) => sum + (to ? NEWS_BYTES : 0), 0);
}

/** Refuses a decided transaction that would pass a limit of the whole server. It works in a trial. */
export class Admission {
  readonly #ledger: Ledger;
  readonly #memory: MemoryLimit;
  /** By project: what a long write will take, once it is applied. */
  readonly #reserved = new Map<string, { bytes: number; projects: number }>();

  constructor(ledger: Ledger, settings: Settings) {
    this.#ledger = ledger;
    this.#memory = new MemoryLimit('stored state', settings);
  }

  requireWithinLimits({ project }: Entry, bytes: number): void {
    const limit = LIMITS.transactionBytes;
    if (bytes > limit) {
      const message = `a transaction of ${bytes} bytes is over the limit of ${limit / 1024} KiB`;
      throw new BoardcastError('too_large', message, { limit });
    }
    if (project === WHOLE_SERVER) return;
    const count = this.#ledger.projectCount + this.#reservedOf('projects');
    if (count >= LIMITS.projects && !this.#ledger.project(project).exists) {
      throw atLimit('projects', LIMITS.projects);
    }
  }

  applyIfItFits(entry: Entry, events: readonly NewEvent[]): void {
    const ledger = this.#ledger;
    const before = ledger.bytes;
    ledger.trial.attempt(() => {
      ledger.apply(entry);
      // A trial leaves the inboxes alone.
      this.#memory.require(
        before + this.#reservedOf('bytes'),
        ledger.bytes - before + newsBytesOf(events),
      );
    });
  }

  /** For a long write. To try it takes as long as to apply it, so that is done only near the limit. */
  reserve(entry: Entry, events: readonly NewEvent[], bytes: number): void {
    const before = this.#ledger.bytes;
    const projects = Number(!this.#ledger.project(entry.project).exists);
    if (!this.#memory.fits(before + this.#reservedOf('bytes'), bytes)) {
      this.applyIfItFits(entry, events);
      bytes = Math.max(0, this.#ledger.bytes - before);
    }
    this.#reserved.set(entry.project, { bytes, projects });
  }

  release(project: string): void {
    this.#reserved.delete(project);
  }

  #reservedOf(what: 'bytes' | 'projects'): number {
    let sum = 0;
    for (const [project, reserved] of this.#reserved) {
      // From its first slice on, the ledger counts it.
      if (!this.#ledger.isHalfway(project)) sum += reserved[what];
    }
    return sum;
  }
}
