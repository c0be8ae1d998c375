// Reads of the event log. They need only a store, so they run on the journal's thread or the pool's.
import { BoardcastError } from '../../protocol/errors.js';
import { kindFilter } from '../../protocol/kinds.js';
import { feedMessage } from '../../protocol/messages.js';
import type { Output } from '../../protocol/operations/index.js';
import type { FeedEvent } from '../../protocol/rows.js';
import { encode, type Form, gather } from '../../runtime/frames.js';
import type { LogId } from '../entry.js';
import type { Store } from '../store/store.js';

export interface Range {
  log: LogId;
  after: number;
  through: number;
  kinds?: string | undefined;
  /** A first transaction is read whole even if it is over these two. */
  limit: number;
  bytes: number;
}

export interface EventPage {
  events: FeedEvent[];
  /** Past the events that the filter hid, too. */
  lastOffset: number;
}

/** Bounds a read whose filter hides nearly everything. */
const SCANNED_PER_PAGE = 100_000;

export function pruned(after: number, floor: number): BoardcastError {
  const message = `events after ${after} have been pruned; the oldest kept is ${floor + 1}`;
  return new BoardcastError('cursor_pruned', message, { after: floor });
}

export function readEvents(store: Store, range: Range): EventPage {
  const { log, after, through, limit } = range;
  const floor = store.floor(log);
  if (after < floor) throw pruned(after, floor);
  const isWanted = kindFilter(range.kinds);
  const page: EventPage = { events: [], lastOffset: after };
  let bytes = 0;
  for (const transaction of store.transactions(log, after, through)) {
    const wanted = transaction.filter(({ value }) => isWanted(value.kind));
    for (const stored of wanted) bytes += stored.bytes;
    const isOver = page.events.length + wanted.length > limit || bytes > range.bytes;
    if (isOver && wanted.length > 0 && page.events.length > 0) break;
    for (const { value } of wanted) page.events.push(value);
    page.lastOffset += transaction.length;
    if (page.lastOffset - after >= SCANNED_PER_PAGE) break;
  }
  return page;
}

/** What is bulk work when the range is long. Each result crosses threads as one flat piece. */
export const READS = {
  listAsJson(store: Store, range: Range): string {
    const { events, lastOffset } = readEvents(store, range);
    const lag = range.through - lastOffset;
    const list: Output<'events/list'> = { epoch: store.epoch, events, lastOffset, lag };
    return JSON.stringify(list);
  },

  pageAsFrames(
    store: Store,
    range: Range & { form: Form },
  ): { frames: Uint8Array[]; lastOffset: number } {
    const { events, lastOffset } = readEvents(store, range);
    const frame = encode(feedMessage(store.epoch, events, lastOffset), range.form);
    return { frames: gather([frame]).views, lastOffset };
  },
};
