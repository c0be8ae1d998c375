import { Piscina } from 'piscina';
import { runTask, type Task, type TaskOutcome } from '../src/journal/feed/bulk.js';
import { TABLE_NAMES } from '../src/journal/store/layout.js';
import { LmdbTables } from '../src/journal/store/lmdb-tables.js';
import { Store } from '../src/journal/store/store.js';
import { asRefusal } from '../src/protocol/errors.js';

const tables = new LmdbTables(Piscina.workerData as string, TABLE_NAMES, 'read');
const store = new Store(tables);

export default function perform(task: Task): TaskOutcome {
  try {
    tables.catchUp();
    return { result: runTask(store, task) };
  } catch (error) {
    return { error: asRefusal(error).toJSON() };
  }
}
