// A backup of a store that is being served, and a store from a backup.
import { rmSync } from 'node:fs';
import { BoardcastError } from '../protocol/errors.js';
import { readBackup, writeBackup } from './dump.js';
import {
  clearScratch,
  dataFileOf,
  explained,
  hasStoreFiles,
  install,
  lockFolder,
  markAsStore,
  scratchPath,
  setAside,
} from './folder.js';
import { inspect } from './inspection.js';
import { SHARED_TABLES } from './layout.js';
import type { LmdbTables } from './lmdb-tables.js';
import { buildStore } from './open.js';
import { checkPages } from './pages.js';
import type { Store } from './store.js';
import type { Key } from './tables.js';
import { checkLog, type Findings } from './verify.js';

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

export interface Restored {
  records: Findings['records'];
  /** Where the store that was replaced is now. */
  aside?: string;
  /** The replaced store was too damaged for its carried table to be read. */
  isCarriedLost: boolean;
}

/** A table that must not simply go back in time with the rest. */
export interface Carried<Value> {
  table: string;
  /** `replaced` is empty if the folder held no store, and missing if that can't be read. */
  merge: (restored: Value[], replaced: Value[] | undefined) => { key: Key; value: Value }[];
}

/** The folder's own store, even a damaged one, is not touched until the new one has been verified. */
export async function restore<Value>(
  file: string,
  folder: string,
  replace: boolean,
  { table, merge }: Carried<Value>,
): Promise<Restored> {
  const unlock = lockFolder(folder);
  try {
    const isTaken = hasStoreFiles(folder);
    if (isTaken && !replace) {
      const message = `${folder} holds a store; with --replace it is moved aside, and kept`;
      throw new BoardcastError('version_conflict', message);
    }
    clearScratch(folder);
    let replaced: Value[] | undefined = [];
    return await buildStore(
      folder,
      Math.random,
      async (built) => {
        const { damage, records } = await inspect({ folder: built, extent: 'whole' });
        if (damage[0]) throw new BoardcastError('invalid', `${file} is damaged: ${damage[0]}`);
        const aside = isTaken ? setAside(folder) : undefined;
        install(built, folder);
        markAsStore(folder);
        return { records, aside, isCarriedLost: !replaced };
      },
      async (tables) => {
        tables.create(table);
        await load(file, tables);
        if (isTaken) replaced = (await valuesIn(folder, table)) as Value[] | undefined;
        const restored = Array.from(tables.scan<Value>(table, []), ({ value }) => value);
        await tables.write(merge(restored, replaced).map((record) => ({ table, ...record })));
      },
    );
  } finally {
    unlock();
  }
}

async function valuesIn(folder: string, table: string): Promise<unknown[] | undefined> {
  const found = await inspect({ folder, extent: 'start', table }).catch(() => undefined);
  // A sound store may be older than the table.
  return found?.values ?? (found?.damage.length === 0 ? [] : undefined);
}

async function load(file: string, tables: LmdbTables): Promise<void> {
  for await (const writes of readBackup(file)) {
    for (const { table } of writes) tables.create(table);
    if (writes.length > 0) await tables.write(writes);
  }
}
