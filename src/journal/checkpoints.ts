// Each table has a checkpoint of its own: its rows, and the offset that they stand at. A build that
// doesn't know a table leaves its checkpoint behind, and one that does replays from there.
import { stringify } from '../common/json-text.js';
import type { Work } from '../common/scheduler.js';
import { type Checkpoint, tablesOf } from '../store/layout.js';
import { damage } from '../store/tables.js';
import type { Store } from '../store/store.js';
import type { Write } from '../store/tables.js';
import type { Log } from './project.js';
import type { AnyTable } from './table.js';
import type { Row } from './views.js';

/** Fills a log's tables from their checkpoints and the tail. Returns the length of that tail. */
export function loadLog(store: Store, log: Log): number {
  const { checkpoints, rows, consumers, prefix } = tablesOf(log.id);
  for (const { key, value } of store.tables.scan<number>(consumers, prefix)) {
    log.setConsumer(String(key.at(-1)), value);
  }

  const loaded = log.tables.map((table) => {
    const key = [...prefix, table.name];
    const checkpoint = store.tables.get<Checkpoint>(checkpoints, key);
    for (const { value } of store.tables.scan<Row>(rows, key)) table.restore(value);
    if (table.size !== (checkpoint?.rows ?? 0))
      throw damage(`rows of ${key.join('/')} are missing`);
    return { table, offset: checkpoint?.offset ?? store.floor(log.id) };
  });

  const lowest = Math.min(...loaded.map(({ offset }) => offset));
  for (const { value: event } of store.events(log.id, lowest)) {
    for (const { table, offset } of loaded) if (event.offset > offset) table.apply(event);
  }
  return log.head.offset - lowest;
}

/** The rows of one log that have changed since its last checkpoint, as they were at one offset. */
export class Snapshot {
  readonly log: Log;
  readonly writes: Write[] = [];
  readonly #taken = new Map<AnyTable, string[]>();

  private constructor(log: Log) {
    this.log = log;
  }

  /** Run it in the project's turn. */
  static *of(log: Log): Work<Snapshot> {
    const snapshot = new Snapshot(log);
    const { checkpoints, rows, prefix } = tablesOf(log.id);
    for (const table of log.tables) {
      const [key, ids] = [[...prefix, table.name], table.takeUnsaved()];
      const value: Checkpoint = { offset: log.head.offset, rows: table.size };
      snapshot.#taken.set(table, ids);
      snapshot.writes.push({ table: checkpoints, key, value });
      for (const id of ids) {
        const row = table.get(id);
        snapshot.writes.push({
          table: rows,
          key: [...key, id],
          value: row,
          json: row && stringify(row),
        });
        yield;
      }
    }
    return snapshot;
  }

  /** It could not be written. */
  giveBack(): Log {
    for (const [table, ids] of this.#taken) table.markUnsaved(ids);
    return this.log;
  }
}
