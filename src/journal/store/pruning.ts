import type { FeedEvent } from '../../protocol/rows.js';
import type { LogState } from '../log-state.js';
import type { Checkpoint } from './checkpoints.js';
import { tablesOf } from './layout.js';
import type { Store } from './store.js';
import { Batch } from './tables.js';

const EVENTS_PER_SLICE = 2_000;

/**
 * Deletes a slice of the oldest events, in whole transactions. An event goes only if it is from
 * before `beforeMs`, every consumer has committed it, and every fold has it in its checkpoint:
 * also a fold that only a later build knows. Returns whether there may be more to delete.
 */
export async function pruneSlice(store: Store, log: LogState, beforeMs: number): Promise<boolean> {
  const { events, floors, prefix } = tablesOf(log.id);
  let floor = log.floor;
  for (const transaction of store.transactions(log.id, floor, prunableThrough(store, log))) {
    if (transaction.some(({ value }) => value.tsMs > beforeMs)) break;
    floor += transaction.length;
    if (floor - log.floor >= EVENTS_PER_SLICE) break;
  }

  // Removing a project raises the floor without deleting, so this starts at the first stored event.
  const batch = new Batch(store.tables);
  let count = 0;
  for (const { key, value } of store.tables.scan<FeedEvent>(events, prefix)) {
    if (value.offset > floor || count >= EVENTS_PER_SLICE) break;
    batch.remove(events, key);
    count += 1;
  }
  if (floor > log.floor) batch.put(floors, prefix, floor);
  await batch.commit();
  log.floor = floor;
  return count >= EVENTS_PER_SLICE;
}

function prunableThrough(store: Store, log: LogState): number {
  const { checkpoints, prefix } = tablesOf(log.id);
  const stored = [...store.tables.scan<Checkpoint>(checkpoints, prefix)];
  const isCovered = log.folds.every(({ name }) => stored.some(({ key }) => key.at(-1) === name));
  if (!isCovered) return log.floor;
  return Math.min(...stored.map(({ value }) => value.offset), ...log.consumers.values());
}
