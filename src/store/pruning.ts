import type { LogId } from '../contracts/feed.js';
import type { LogState } from '../journal/log-state.js';
import type { Checkpoint } from './checkpoints.js';
import { tablesOf } from './layout.js';
import type { Store } from './store.js';
import { Batch } from './tables.js';

const SLICE = { events: 2_000, bytes: 2 * 2 ** 20 };

/**
 * Deletes a slice of the oldest events, in whole transactions. An event goes only if it is from
 * before `beforeMs`, every consumer has committed it, and every fold has it in its checkpoint:
 * also a fold that only a later build knows. Returns whether there may be more to delete.
 */
export async function pruneSlice(store: Store, log: LogState, beforeMs: number): Promise<boolean> {
  let [floor, bytes, isFull] = [log.floor, 0, false];
  for (const transaction of store.transactions(log.id, floor, prunableThrough(store, log))) {
    if (transaction.some(({ value }) => value.tsMs > beforeMs)) break;
    floor += transaction.length;
    for (const stored of transaction) bytes += stored.bytes;
    isFull = floor - log.floor >= SLICE.events || bytes >= SLICE.bytes;
    if (isFull) break;
  }

  const { floors, prefix } = tablesOf(log.id);
  const batch = new Batch(store.tables);
  const hasMore = removeThrough(floor, batch, store, log.id);
  if (floor > log.floor) batch.put(floors, prefix, floor);
  await batch.commit();
  log.floor = floor;
  return hasMore || isFull;
}

/** Deletes a slice of the events of a removed log. Returns whether there are more. */
export async function sweepSlice(store: Store, id: LogId): Promise<boolean> {
  const batch = new Batch(store.tables);
  const hasMore = removeThrough(store.floor(id), batch, store, id);
  await batch.commit();
  return hasMore;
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

function prunableThrough(store: Store, log: LogState): number {
  const { checkpoints, prefix } = tablesOf(log.id);
  const stored = [...store.tables.scan<Checkpoint>(checkpoints, prefix)];
  const isCovered = log.folds.every(({ name }) => stored.some(({ key }) => key.at(-1) === name));
  if (!isCovered) return log.floor;
  return Math.min(...stored.map(({ value }) => value.offset), ...log.consumers.values());
}
