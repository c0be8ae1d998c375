import { type Random, randomWord } from '../../runtime/random.js';
import { hasStore, markAsStore } from './folder.js';
import { SHARED_TABLES, TABLE_NAMES } from './layout.js';
import { LmdbTables } from './lmdb-tables.js';
import { makePrivate } from './privacy.js';
import { Store } from './store.js';

/** Opens the store in a folder that the caller has locked, and creates it if there is none. */
export async function openStore(folder: string, random: Random): Promise<Store> {
  const isMarked = hasStore(folder);
  makePrivate(folder);
  const tables = new LmdbTables(folder, TABLE_NAMES, 'write');
  if (isMarked) return new Store(tables);
  // The mark comes last, so a first start that was cut short is finished by the next.
  const epoch = tables.get<string>(SHARED_TABLES.meta, ['epoch']) ?? randomWord(random, 12);
  const store = await Store.begin(tables, epoch);
  markAsStore(folder);
  return store;
}
