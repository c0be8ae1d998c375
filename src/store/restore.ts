import { BoardcastError } from '../protocol/errors.js';
import { readBackup } from './backup-file.js';
import { hasStoreFiles, install, lockFolder, markAsStore, setAside } from './folder.js';
import { inspect } from './inspection.js';
import type { LmdbTables } from './lmdb-tables.js';
import { buildStore } from './open.js';
import type { Key } from './tables.js';
import type { Findings } from './verify.js';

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
