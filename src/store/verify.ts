// Runs in a process of its own, as damage that these checks miss can crash whoever reads it.
import { existsSync, statSync } from 'node:fs';
import type { LogId } from '../contracts/feed.js';
import { messageOf } from '../protocol/errors.js';
import { dataFileOf } from './folder.js';
import {
  type Checkpoint,
  FIRST_TABLE_NAMES,
  GRAPH_TABLES,
  tablesOf,
  ROOT_TABLES,
  SHARED_TABLES,
} from './layout.js';
import { LmdbTables } from './lmdb-tables.js';
import { checkHeaders, checkPages } from './pages.js';
import { Replica } from './replica.js';
import { Store } from './store.js';
import { Damage, damage, everyRecord } from './tables.js';

/** `start` is bounded, so that a large store is ready as soon as a small one. */
export type Extent = 'start' | 'whole';

export interface Findings {
  /** In words. Empty if the store is sound. */
  damage: string[];
  /** How many records of each table were found whole. */
  records: Record<string, number>;
}

/** Up to these sizes of file, a start reads every record, and every page. */
const START_BYTES = { records: 16 * 2 ** 20, pages: 512 * 2 ** 20 };

/** The tables that grow with time, and not with the board. */
const HISTORY: readonly string[] = [
  ROOT_TABLES.events,
  GRAPH_TABLES.events,
  SHARED_TABLES.receipts,
  SHARED_TABLES.receiptTimes,
];

export async function verifyStore(folder: string, extent: Extent): Promise<Findings> {
  const findings: Findings = { damage: [], records: {} };
  /** Goes on after damage in one table or log, to name that in the others too. */
  const attempt = (check: () => void): void => {
    try {
      check();
    } catch (error) {
      if (!isDamage(error)) throw error;
      const what = error instanceof Damage ? error.what : messageOf(error);
      if (!findings.damage.includes(what)) findings.damage.push(what);
    }
  };

  const file = dataFileOf(folder);
  let tables: LmdbTables | undefined;
  attempt(() => {
    if (!existsSync(file)) throw damage('data.mdb is missing');
    // A sound file may lack its last pages too, if they were freed before they were written.
    const isFullLength = checkHeaders(file);
    const bytes = extent === 'whole' ? 0 : statSync(file).size;
    const entersTables = !isFullLength || bytes <= START_BYTES.pages;
    tables = new LmdbTables(folder, 'read', () => checkPages(file, { tables: entersTables }));
    const withHistory = bytes <= START_BYTES.records;
    checkRecords(tables, withHistory, findings, attempt);
    if (new Replica(tables).position?.isPartial) {
      // Its logs mean nothing yet, and it is the start that makes them whole.
      if (extent === 'start') return;
      throw damage('it is half rebuilt from NATS; a start with --nats finishes that');
    }
    const store = new Store(tables);
    for (const id of store.logs()) attempt(() => checkLog(store, id, withHistory));
  });
  await tables?.close();
  return findings;
}

/** A file that may not be read, say, is no damage. LMDB's own codes are negative, the system's not. */
function isDamage(error: unknown): boolean {
  const { code } = error as { code?: unknown };
  return error instanceof Damage || code === undefined || (typeof code === 'number' && code < 0);
}

function checkRecords(
  tables: LmdbTables,
  withHistory: boolean,
  findings: Findings,
  attempt: (check: () => void) => void,
): void {
  const counts = tables.counts();
  const missing = FIRST_TABLE_NAMES.filter((name) => !counts.has(name));
  if (missing.length > 0) throw damage(`it lacks the tables ${missing.join(', ')}`);
  for (const [table, count] of counts) {
    if (!withHistory && HISTORY.includes(table)) continue;
    attempt(() => {
      for (const _record of everyRecord(tables, table, count));
      findings.records[table] = count;
    });
  }
}

/** That its checkpoints have their rows, and that no event is missing from them to the head. */
export function checkLog(store: Store, id: LogId, withHistory: boolean): void {
  const { checkpoints, rows, prefix } = tablesOf(id);
  const head = store.head(id).offset;
  const floor = store.floor(id);
  const offsets: number[] = [];
  for (const { key, value } of store.tables.scan<Checkpoint>(checkpoints, prefix)) {
    let count = 0;
    for (const _row of store.tables.scan(rows, key)) count += 1;
    if (count !== value.rows) throw damage(`rows of ${key.join('/')} are missing`);
    if (value.offset > head) throw damage(`the checkpoint of ${key.join('/')} is past its log`);
    offsets.push(value.offset);
  }
  const after = withHistory || offsets.length === 0 ? floor : Math.max(floor, Math.min(...offsets));
  for (const _event of store.events(id, after));
}
