import { LIMITS } from '../../protocol/limits.js';
import type { Counters } from '../../runtime/counters.js';
import type { Form } from '../../runtime/frames.js';
import type { LogId } from '../entry.js';
import type { Ledger } from '../ledger.js';
import type { LogState } from '../log-state.js';
import type { Bulk, TaskResult } from './bulk.js';
import { locate, type Wish } from './positions.js';
import { type EventPage, type Range, readEvents, READS } from './reading.js';

export interface Start {
  epoch: string;
  offset: number;
}

export interface Listing extends Wish {
  kinds?: string | undefined;
  limit: number;
}

/** The journal's side of the event feed. Every read of the store for it is counted here. */
export class Feed {
  readonly #ledger: Ledger;
  readonly #bulk: Bulk;
  readonly #counters: Counters;

  constructor(ledger: Ledger, bulk: Bulk, counters: Counters) {
    this.#ledger = ledger;
    this.#bulk = bulk;
    this.#counters = counters;
  }

  /** Where a stream starts: as for a list, but from now when there is no position at all. */
  start(id: LogId, wish: Wish): Start {
    const log = this.#logOf(id);
    const { epoch } = this.#ledger.store;
    const after = wish.after ?? (wish.consumer === undefined ? log.head.offset : undefined);
    return { epoch, offset: locate(log, epoch, { ...wish, after }) };
  }

  listAsJson(id: LogId, { kinds, limit, ...wish }: Listing): string | Promise<string> {
    const { store } = this.#ledger;
    const log = this.#logOf(id);
    const after = locate(log, store.epoch, wish);
    const through = log.head.offset;
    const range = { log: id, after, through, kinds, limit, bytes: LIMITS.pageBytes };
    const toScan = Math.min(through - after, kinds === undefined ? limit : Infinity);
    this.#counters.add('feedReads');
    return toScan > LIMITS.nearEvents
      ? this.#bulk.run('listAsJson', range)
      : READS.listAsJson(store, range);
  }

  read(range: Range): EventPage {
    this.#counters.add('feedReads');
    return readEvents(this.#ledger.store, range);
  }

  readInBulk(range: Range, form: Form): Promise<TaskResult<'pageAsFrames'>> {
    this.#counters.add('feedReads');
    return this.#bulk.run('pageAsFrames', { ...range, form });
  }

  #logOf({ project, log }: LogId): LogState {
    return this.#ledger.project(project).log(log);
  }
}
