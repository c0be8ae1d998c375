// Reads of the event log. They need only a store, so they run on the journal's thread or the pool's.
import { stringify } from '../../common/json-text.js';
import {
  type EncodedPage,
  encodedPage,
  eventFilter,
  eventList,
  type EventPage,
  type EventRange,
  type StartPosition,
} from '../../contracts/feed.js';
import type { Encoding } from '../../contracts/frames.js';
import { BoardcastError } from '../../protocol/errors.js';
import type { Output } from '../../protocol/operations/index.js';
import type { Log } from '../project.js';
import type { Store } from '../../store/store.js';

/** Bounds a read whose filter hides nearly everything. */
const SCANNED_PER_PAGE = 100_000;

export function pruned(after: number, floor: number): BoardcastError {
  const message = `events after ${after} have been pruned; the oldest kept is ${floor + 1}`;
  return new BoardcastError('cursor_pruned', message, { after: floor });
}

export function readEvents(store: Store, range: EventRange): EventPage {
  const { log, after, through, limit } = range;
  const floor = store.floor(log);
  if (after < floor) throw pruned(after, floor);
  const isWanted = eventFilter(range.kinds);
  const page: EventPage = { events: [], lastOffset: after };
  let bytes = 0;
  for (const transaction of store.transactions(log, after, through)) {
    const wanted = transaction.filter(({ json }) => isWanted(json));
    for (const stored of wanted) bytes += stored.bytes;
    const isOver = page.events.length + wanted.length > limit || bytes > range.bytes;
    if (isOver && wanted.length > 0 && page.events.length > 0) break;
    for (const stored of wanted) page.events.push(stored.json);
    page.lastOffset += transaction.length;
    if (page.lastOffset - after >= SCANNED_PER_PAGE) break;
  }
  return page;
}

/** What is bulk work when the range is long. Each result crosses threads as one flat piece. */
export const READS = {
  listAsJson(store: Store, range: EventRange): string {
    const page = readEvents(store, range);
    const { lastOffset } = page;
    const [events, lag] = [eventList(page.events), range.through - lastOffset];
    return stringify({
      epoch: store.epoch,
      events,
      lastOffset,
      lag,
    } satisfies Output<'events/list'>);
  },

  encodedPage(store: Store, range: EventRange & { encoding: Encoding }): EncodedPage {
    return encodedPage(store.epoch, readEvents(store, range), range.encoding);
  },
};

export function requireEpoch(epoch: string, given: string | undefined): void {
  if (given === undefined || given === epoch) return;
  const message = `the position is of epoch ${given}, and this store's is ${epoch}`;
  throw new BoardcastError('cursor_ahead', message, { epoch });
}

export function requireWritten({ head }: Log, offset: number): void {
  if (offset <= head.offset) return;
  const message = `offset ${offset} is past the head of the log, which is ${head.offset}`;
  throw new BoardcastError('cursor_ahead', message, { head: head.offset });
}

/** The offset that a reader starts after. One that can't be served is refused, never moved. */
export function locate(store: Store, log: Log, position: StartPosition): number {
  requireEpoch(store.epoch, position.epoch);
  // The store may be ahead by a removal that has not had its turn.
  const floor = Math.min(store.floor(log.id), log.head.offset);
  const committed =
    position.consumer === undefined ? undefined : log.consumers.get(position.consumer);
  const after = position.after ?? committed ?? floor;
  // Another read may have named that removal's floor as the place to go on from.
  if (after > log.head.offset && after > store.floor(log.id)) requireWritten(log, after);
  if (after < floor) throw pruned(after, floor);
  return after;
}
