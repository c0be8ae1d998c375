import { rmSync } from 'node:fs';
import { writeBackup } from './backup-file.js';
import { dataFileOf, scratchPath } from './folder.js';
import { SHARED_TABLES } from './layout.js';
import { checkPages } from './pages.js';
import type { Store } from './store.js';

/** A task of the pool. Returns the path of a file in the data folder, which the caller deletes. */
export function backUp({ tables }: Store, folder: string): string {
  // A start may not have read the oldest pages. This read holds them still while they are checked.
  tables.get(SHARED_TABLES.meta, ['epoch']);
  checkPages(dataFileOf(folder), { tables: true });
  const file = scratchPath(folder);
  try {
    writeBackup(tables, file);
  } catch (error) {
    rmSync(file, { force: true });
    throw error;
  }
  return file;
}
