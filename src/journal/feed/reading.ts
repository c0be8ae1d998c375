// Reads of the event log. They need only a store, so they run on the journal's thread or the pool's.
import type { EncodedPage, EventPage, EventRange, StartPosition } from '../../contracts/feed.js';
import { encodedPage, type Encoding } from '../../contracts/frames.js';
import { BoardcastError } from '../../protocol/errors.js';
import { kindFilter } from '../../protocol/messages.js';
import type { Output } from '../../protocol/operations/index.js';
import type { FeedEvent } from '../../protocol/rows.js';
import type { LogState } from '../log-state.js';
import type { Store } from '../../store/store.js';
import type { Stored } from '../../store/tables.js';

/** Bounds a read whose filter hides nearly everything. */
const SCANNED_PER_PAGE = 100_000;

export function pruned(after: number, floor: number): BoardcastError {
  const message = `events after ${after} have been pruned; the oldest kept is ${floor + 1}`;
  return new BoardcastError('cursor_pruned', message, { after: floor });
}

interface StoredPage {
  events: Stored<FeedEvent>[];
  lastOffset: number;
}

export function readEvents(store: Store, range: EventRange): EventPage {
  const { events, lastOffset } = readStored(store, range);
  return { events: events.map(({ value }) => value), lastOffset };
}

function readStored(store: Store, range: EventRange): StoredPage {
  const { log, after, through, limit } = range;
  const floor = store.floor(log);
  if (after < floor) throw pruned(after, floor);
  const isWanted = kindFilter(range.kinds);
  const page: StoredPage = { events: [], lastOffset: after };
  let bytes = 0;
  for (const transaction of store.transactions(log, after, through)) {
    const wanted =
      range.kinds === undefined
        ? transaction
        : transaction.filter(({ value }) => isWanted(value.kind));
    for (const stored of wanted) bytes += stored.bytes;
    const isOver = page.events.length + wanted.length > limit || bytes > range.bytes;
    if (isOver && wanted.length > 0 && page.events.length > 0) break;
    for (const stored of wanted) page.events.push(stored);
    page.lastOffset += transaction.length;
    if (page.lastOffset - after >= SCANNED_PER_PAGE) break;
  }
  return page;
}

/** What is bulk work when the range is long. Each result crosses threads as one flat piece. */
export const READS = {
  listAsJson(store: Store, range: EventRange): string {
    const { events, lastOffset } = readStored(store, range);
    const lag = range.through - lastOffset;
    const list: Output<'events/list'> = { epoch: store.epoch, events: [], lastOffset, lag };
    return stringifyWith(events)(list);
  },

  encodedPage(store: Store, range: EventRange & { encoding: Encoding }): EncodedPage {
    const { encoding } = range;
    if (encoding === 'msgpack') return encodedPage(store.epoch, readEvents(store, range), encoding);
    const { events, lastOffset } = readStored(store, range);
    return encodedPage(store.epoch, { events: [], lastOffset }, encoding, stringifyWith(events));
  },
};

/** Fills a value's empty `events` with the JSON that is stored, which is not parsed on the way. */
function stringifyWith(events: Stored<FeedEvent>[]): (value: unknown) => string {
  const list = `"events":[${events.map(({ json }) => json).join()}]`;
  return (value) => JSON.stringify(value).replace('"events":[]', () => list);
}

export function requireEpoch(epoch: string, given: string | undefined): void {
  if (given === undefined || given === epoch) return;
  const message = `the position is of epoch ${given}, and this store's is ${epoch}`;
  throw new BoardcastError('cursor_ahead', message, { epoch });
}

export function requireWritten({ head }: LogState, offset: number): void {
  if (offset <= head.offset) return;
  const message = `offset ${offset} is past the head of the log, which is ${head.offset}`;
  throw new BoardcastError('cursor_ahead', message, { head: head.offset });
}

/** The offset that a reader starts after. One that can't be served is refused, never moved. */
export function locate(log: LogState, epoch: string, position: StartPosition): number {
  requireEpoch(epoch, position.epoch);
  const committed =
    position.consumer === undefined ? undefined : log.consumers.get(position.consumer);
  const after = position.after ?? committed ?? log.floor;
  requireWritten(log, after);
  if (after < log.floor) throw pruned(after, log.floor);
  return after;
}
