// Each fold has a checkpoint of its own: its rows, and the offset that they stand at. A build that
// doesn't know a fold leaves its checkpoint behind, and one that does replays from there.
import type { Row } from './fold.js';
import type { LogState } from './log-state.js';
import { type Checkpoint, tablesOf } from '../store/layout.js';
import { damage } from '../store/tables.js';
import type { Store } from '../store/store.js';
import { Batch } from '../store/tables.js';

/** Fills a log's folds from their checkpoints and the tail. Returns the length of that tail. */
export function loadLog(store: Store, log: LogState): number {
  const { checkpoints, rows, consumers, prefix } = tablesOf(log.id);
  log.head = store.head(log.id);
  log.floor = store.floor(log.id);
  for (const { key, value } of store.tables.scan<number>(consumers, prefix)) {
    log.setConsumer(String(key.at(-1)), value);
  }

  const loaded = log.folds.map((fold) => {
    const key = [...prefix, fold.name];
    const checkpoint = store.tables.get<Checkpoint>(checkpoints, key);
    for (const { value } of store.tables.scan<Row>(rows, key)) fold.restore(value);
    if (fold.size !== (checkpoint?.rows ?? 0)) throw damage(`rows of ${key.join('/')} are missing`);
    return { fold, offset: checkpoint?.offset ?? log.floor };
  });

  const lowest = Math.min(...loaded.map(({ offset }) => offset));
  for (const { value: event } of store.events(log.id, lowest)) {
    for (const { fold, offset } of loaded) if (event.offset > offset) fold.apply(event);
  }
  return log.head.offset - lowest;
}

/** Writes only the rows that have changed. Nothing may be applied until it resolves. */
export async function saveFolds(store: Store, logs: readonly LogState[]): Promise<void> {
  const batch = new Batch(store.tables);
  for (const log of logs) {
    const { checkpoints, rows, prefix } = tablesOf(log.id);
    for (const fold of log.folds) {
      const checkpoint: Checkpoint = { offset: log.head.offset, rows: fold.size };
      batch.put(checkpoints, [...prefix, fold.name], checkpoint);
      for (const id of fold.unsaved.keys())
        batch.put(rows, [...prefix, fold.name, id], fold.get(id));
    }
  }
  await batch.commit();
  for (const log of logs) for (const fold of log.folds) fold.unsaved.clear();
}
