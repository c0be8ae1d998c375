import type { Scheduler } from '../../common/scheduler.js';
import type { Counters } from '../../contracts/counters.js';
import type {
  EncodedPage,
  EventPage,
  EventRange,
  Start,
  StartPosition,
} from '../../contracts/feed.js';
import type { Encoding } from '../../contracts/frames.js';
import { LIMITS } from '../../protocol/limits.js';
import { transfer } from '../../runtime/index.js';
import type { Store } from '../../store/store.js';
import type { Log } from '../project.js';
import type { Bulk } from './bulk.js';
import { locate, readEvents, READS } from './reading.js';

/** No project can be named so. */
const LANE = '\n';

export interface Listing extends StartPosition {
  kinds?: string | undefined;
  limit: number;
}

/** The journal's side of the event feed. Every read of the store for it is counted here. */
export class Feed {
  readonly #store: Store;
  readonly #bulk: Bulk;
  readonly #counters: Counters;
  readonly #scheduler: Scheduler;
  #isReading = false;

  constructor(store: Store, bulk: Bulk, counters: Counters, scheduler: Scheduler) {
    this.#scheduler = scheduler;
    this.#store = store;
    this.#bulk = bulk;
    this.#counters = counters;
  }

  /** Where a stream starts: as for a list, but from now when there is no position at all. */
  start(log: Log, position: StartPosition): Start {
    const after = position.after ?? (position.consumer === undefined ? log.head.offset : undefined);
    return { epoch: this.#store.epoch, offset: locate(this.#store, log, { ...position, after }) };
  }

  listAsJson(log: Log, { kinds, limit, ...position }: Listing): string | Promise<string> {
    const store = this.#store;
    const after = locate(store, log, position);
    const through = Math.max(after, log.head.offset);
    const range = { log: log.id, after, through, kinds, limit, bytes: LIMITS.pageBytes };
    const toScan = Math.min(through - after, kinds === undefined ? limit : Infinity);
    this.#counters.add('feedReads');
    return toScan > LIMITS.nearEvents
      ? this.#bulk.run('listAsJson', range)
      : READS.listAsJson(store, range);
  }

  read(range: EventRange): EventPage {
    this.#counters.add('feedReads');
    return readEvents(this.#store, range);
  }

  /** The pool takes a fifth of a second to start, so it is left for readers who come together. */
  async readEncoded(range: EventRange, encoding: Encoding): Promise<EncodedPage> {
    this.#counters.add('feedReads');
    const input = { ...range, encoding };
    const page = await (this.#isReading
      ? this.#bulk.run('encodedPage', input)
      : this.#readHere(input));
    return transfer(page, [page.frame.buffer]);
  }

  async #readHere(range: EventRange & { encoding: Encoding }): Promise<EncodedPage> {
    this.#isReading = true;
    try {
      return await this.#scheduler.later(LANE, () => READS.encodedPage(this.#store, range));
    } finally {
      this.#isReading = false;
    }
  }
}
