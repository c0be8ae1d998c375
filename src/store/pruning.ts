import type { LogId } from '../contracts/feed.js';
import { type Checkpoint, tablesOf } from './layout.js';
import type { Store } from './store.js';
import { Batch } from './tables.js';

const SLICE = { events: 2_000, bytes: 2 * 2 ** 20 };

/**
 * Deletes a slice of the oldest events, in whole transactions. An event goes only if it is from
 * before `beforeMs`, every consumer has committed it, and every checkpoint covers it. Each of
 * `names` must have a checkpoint. Returns whether there may be more to delete.
 */
export async function pruneSlice(
  store: Store,
  id: LogId,
  names: readonly string[],
  beforeMs: number,
): Promise<boolean> {
  const before = store.floor(id);
  let [floor, bytes, isFull] = [before, 0, false];
  for (const transaction of store.transactions(id, floor, prunableThrough(store, id, names))) {
    if (transaction.some(({ value }) => value.tsMs > beforeMs)) break;
    floor += transaction.length;
    for (const stored of transaction) bytes += stored.bytes;
    isFull = floor - before >= SLICE.events || bytes >= SLICE.bytes;
    if (isFull) break;
  }

  const { floors, prefix } = tablesOf(id);
  const batch = new Batch(store.tables);
  const hasMore = removeThrough(floor, batch, store, id);
  if (floor > before) batch.put(floors, prefix, floor);
  await batch.commit();
  return hasMore || isFull;
}

/**
 * Deletes a slice of the events of a removed log, and the one that tells of the removal if that is
 * from before `beforeMs`. Its head and floor stay, so that no offset is ever used again. Returns
 * whether there are more.
 */
export async function sweepSlice(store: Store, id: LogId, beforeMs: number): Promise<boolean> {
  const { floors, prefix } = tablesOf(id);
  const batch = new Batch(store.tables);
  const isOld = (removedAtMs(store, id) ?? Infinity) <= beforeMs;
  const floor = isOld ? store.head(id).offset : store.floor(id);
  if (isOld) batch.put(floors, prefix, floor);
  const hasMore = removeThrough(floor, batch, store, id);
  await batch.commit();
  return hasMore;
}

/** Nothing, once the event of the removal is swept, or the log is in use again. */
export function removedAtMs(store: Store, id: LogId): number | undefined {
  if (store.exists(id)) return undefined;
  const [removal] = store.events(id, store.floor(id));
  return removal?.value.tsMs;
}

/** Removing a project raises the floor without deleting, so this starts at the first stored event. */
function removeThrough(floor: number, batch: Batch, store: Store, id: LogId): boolean {
  const { events, prefix } = tablesOf(id);
  let count = 0;
  for (const key of store.tables.keys(events, prefix)) {
    if (Number(key.at(-1)) > floor) break;
    if (++count > SLICE.events) return true;
    batch.remove(events, key);
  }
  return false;
}

function prunableThrough(store: Store, id: LogId, names: readonly string[]): number {
  const { checkpoints, consumers, prefix } = tablesOf(id);
  const stored = [...store.tables.scan<Checkpoint>(checkpoints, prefix)];
  if (!names.every((name) => stored.some(({ key }) => key.at(-1) === name))) return 0;
  let through = Math.min(store.head(id).offset, ...stored.map(({ value }) => value.offset));
  for (const { value } of store.tables.scan<number>(consumers, prefix)) {
    through = Math.min(through, value);
  }
  return through;
}
