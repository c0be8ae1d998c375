import { mkdirSync, rmSync } from 'node:fs';
import { ignore } from '../common/log.js';
import { BoardcastError } from '../protocol/errors.js';
import { randomWord } from '../protocol/names.js';
import type { Random } from '../runtime/index.js';
import {
  clearScratch,
  explained,
  formatOf,
  hasStore,
  install,
  makePrivate,
  markAsStore,
  scratchPath,
} from './folder.js';
import { inspect } from './inspection.js';
import { FORMAT } from './layout.js';
import { LmdbTables } from './lmdb-tables.js';
import { Store } from './store.js';

/** Opens the store in a folder that the caller has locked, and creates it if there is none. */
export async function openStore(
  folder: string,
  random: Random,
  onCommit: LmdbTables['onCommit'] = ignore,
): Promise<Store> {
  // An earlier journal may have died in a commit.
  onCommit(0);
  const exists = hasStore(folder);
  clearScratch(folder);
  if (exists) await requireSound(folder);
  else await buildStore(folder, random, (built) => install(built, folder));
  if (formatOf(folder) !== FORMAT) markAsStore(folder);
  makePrivate(folder);
  return new Store(Object.assign(new LmdbTables(folder, 'write'), { onCommit }));
}

/**
 * Builds a store with a new epoch beside the folder's own, and hands it over closed. So a data
 * file in the folder is always a finished one, and one that isn't whole is damaged.
 */
export async function buildStore<Result>(
  folder: string,
  random: Random,
  use: (built: string) => Promise<Result> | Result,
  fill?: (tables: LmdbTables) => Promise<void>,
): Promise<Result> {
  const built = scratchPath(folder);
  try {
    mkdirSync(built, { mode: 0o700 });
    const tables = new LmdbTables(built, 'write');
    try {
      await fill?.(tables);
      await Store.begin(tables, randomWord(random, 12));
    } finally {
      await tables.close();
    }
    return await use(built);
  } catch (error) {
    throw explained(error, folder);
  } finally {
    rmSync(built, { recursive: true, force: true });
  }
}

async function requireSound(folder: string): Promise<void> {
  const [first] = (await inspect({ folder, extent: 'start' })).damage;
  if (first === undefined) return;
  const advice = 'It was left as it is; `boardcast restore --replace FILE` brings a backup back';
  throw new BoardcastError('unavailable', `the store in ${folder} is damaged: ${first}. ${advice}`);
}
