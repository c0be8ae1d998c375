import { move, Piscina, transferableSymbol, valueSymbol } from 'piscina';
import type { EncodedPage } from '../src/contracts/feed.js';
import { registerThread } from '../src/contracts/threads.js';
import { runTask, type Task, type TaskOutcome } from '../src/journal/feed/bulk.js';
import { LmdbTables } from '../src/store/lmdb-tables.js';
import { Store } from '../src/store/store.js';
import { asRefusal } from '../src/protocol/errors.js';

registerThread('pool');

const tables = new LmdbTables(Piscina.workerData as string, 'read');
const store = new Store(tables);

export default function perform(task: Task): TaskOutcome {
  try {
    tables.catchUp();
    const outcome = { result: runTask(store, task) };
    if (task.name !== 'encodedPage') return outcome;
    const { buffer } = (outcome.result as EncodedPage).frame;
    return move({ [valueSymbol]: outcome, [transferableSymbol]: [buffer] }) as never;
  } catch (error) {
    return { error: asRefusal(error).toJSON() };
  }
}
