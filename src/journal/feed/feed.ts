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

export interface Listing extends StartPosition {
  kinds?: string | undefined;
  limit: number;
}

/** The journal's side of the event feed. Every read of the store for it is counted here. */
export class Feed {
  readonly #store: Store;
  readonly #bulk: Bulk;
  readonly #counters: Counters;

  constructor(store: Store, bulk: Bulk, counters: Counters) {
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
    const through = log.head.offset;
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

  async readEncoded(range: EventRange, encoding: Encoding): Promise<EncodedPage> {
    this.#counters.add('feedReads');
    const page = await this.#bulk.run('encodedPage', { ...range, encoding });
    return transfer(page, [page.frame.buffer]);
  }
}
