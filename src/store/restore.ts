import { BoardcastError } from '../protocol/errors.js';
import { readBackup } from './backup-file.js';
import { hasStoreFiles, install, lockFolder, markAsStore, setAside } from './folder.js';
import { inspect } from './inspection.js';
import type { LmdbTables } from './lmdb-tables.js';
import { buildStore } from './open.js';
import type { Findings } from './verify.js';

export interface Restored {
  records: Findings['records'];
  /** Where the store that was replaced is now. */
  aside?: string;
}

/** The folder's own store, even a damaged one, is not touched until the new one has been verified. */
export async function restore(file: string, folder: string, replace: boolean): Promise<Restored> {
  const unlock = lockFolder(folder);
  try {
    const isTaken = hasStoreFiles(folder);
    if (isTaken && !replace) {
      const message = `${folder} holds a store; with --replace it is moved aside, and kept`;
      throw new BoardcastError('version_conflict', message);
    }
    return await buildStore(
      folder,
      Math.random,
      async (built) => {
        const { damage, records } = await inspect({ folder: built, extent: 'whole' });
        if (damage[0]) throw new BoardcastError('invalid', `${file} is damaged: ${damage[0]}`);
        const aside = isTaken ? setAside(folder) : undefined;
        install(built, folder);
        markAsStore(folder);
        return { records, aside };
      },
      (tables) => load(file, tables),
    );
  } finally {
    unlock();
  }
}

async function load(file: string, tables: LmdbTables): Promise<void> {
  for await (const writes of readBackup(file)) {
    for (const { table } of writes) tables.create(table);
    if (writes.length > 0) await tables.write(writes);
  }
}
