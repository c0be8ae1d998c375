import { Piscina } from 'piscina';
import { runTask, type Task, type TaskOutcome } from '../src/journal/feed/bulk.js';
import { LmdbTables } from '../src/journal/store/lmdb-tables.js';
import { Store } from '../src/journal/store/store.js';
import { asRefusal } from '../src/protocol/errors.js';

const tables = new LmdbTables(Piscina.workerData as string, 'read');
const store = new Store(tables);

export default function perform(task: Task): TaskOutcome {
  try {
    tables.catchUp();
    return { result: runTask(store, task) };
  } catch (error) {
    return { error: asRefusal(error).toJSON() };
  }
}
