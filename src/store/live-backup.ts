import { rmSync } from 'node:fs';
import { writeBackup } from './dump.js';
import { dataFileOf, explained, scratchPath } from './folder.js';
import { SHARED_TABLES } from './layout.js';
import { checkPages } from './pages.js';
import type { Store } from './store.js';
import { checkLog } from './verify.js';

/** A task of the pool. Returns the path of a file in the data folder, which the caller deletes. */
export function backUp(store: Store, folder: string): string {
  const { tables } = store;
  // A start may not have read the oldest pages. This read holds them still while they are checked.
  tables.get(SHARED_TABLES.meta, ['epoch']);
  checkPages(dataFileOf(folder), { tables: true });
  // `restore` would refuse a log with a gap, and by then it is too late to hear of it.
  for (const id of store.logs()) checkLog(store, id, true);
  const file = scratchPath(folder);
  try {
    writeBackup(tables, file);
  } catch (error) {
    rmSync(file, { force: true });
    throw explained(error, folder);
  }
  return file;
}
