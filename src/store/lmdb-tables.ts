import { existsSync, writeSync } from 'node:fs';
import { open as openFile } from 'node:fs/promises';
import {
  type Database,
  type Key as LmdbKey,
  open,
  type RangeOptions,
  type RootDatabase,
} from 'lmdb';
import { ignore, logFault } from '../common/log.js';
import { messageOf } from '../protocol/errors.js';
import { betweenCommits, CommitLock } from './commit-lock.js';
import { dataFileOf, explained, readersFileOf, requireRoom } from './folder.js';
import { TABLE_NAMES } from './layout.js';
import {
  decodeRecord,
  encodeRecord,
  type RawRecord,
  splitRecord,
  StoredRecord,
} from './records.js';
import {
  counted,
  type Key,
  type Stored,
  type TableRecord,
  type Tables,
  type Write,
} from './tables.js';

const AFTER_EVERY_KEY = Buffer.from([0xff]);

/** A record is encoded before it is put, since that may throw. */
const ENCODER = { encode: (record: Buffer): Buffer => record, decode: splitRecord };

function keyOf(key: LmdbKey): Key {
  return (Array.isArray(key) ? key : [key]) as Key;
}

function rangeOf(prefix: Key, from?: string | number): RangeOptions {
  const first = from === undefined ? [...prefix] : [...prefix, from];
  return {
    start: first.length > 0 ? first : undefined,
    end: prefix.length > 0 ? [...prefix, AFTER_EVERY_KEY] : undefined,
  };
}

function openRoot(folder: string, access: 'write' | 'read'): RootDatabase {
  // LMDB makes that file without its blocks and maps it, so on a full disk it dies of a bus error.
  if (!existsSync(readersFileOf(folder))) requireRoom(folder);
  return open({
    path: folder,
    noSubdir: false,
    permissionsMode: 0o600,
    readOnly: access === 'read',
    // Leaves room for the tables of later builds.
    maxDbs: 64,
    // Otherwise a write whose sync has failed stays visible.
    overlappingSync: false,
    // A batch must not start before it is whole: a thread that dies in one deadlocks the store.
    batchStartThreshold: 1e9,
    // Its batch around ours has a promise that nobody can reach, and a full disk rejects it.
    eventTurnBatching: false,
  } as Parameters<typeof open>[0] & { path: string });
}

/**
 * On macOS, LMDB flushes a commit's pages with F_FULLFSYNC, but writes the header that makes them
 * count with O_DSYNC, which leaves it in the drive's cache. Node's sync is a full one there.
 */
async function flushDrive(folder: string): Promise<void> {
  try {
    const file = await openFile(dataFileOf(folder), 'r+');
    await file.sync().finally(() => file.close());
  } catch (error) {
    // The commit has been made and can be read, so it must not be reported as failed.
    logFault("flushing the drive's cache failed", error);
  }
}

/** LMDB tells standard error of a refused write, with no newline: the log's next entry would join it. */
function endOpenLine(cause: unknown): void {
  if (!messageOf(cause).includes('Attempting to write page')) return;
  try {
    writeSync(2, '\n');
  } catch {
    // Then LMDB could not write there either.
  }
}

export class LmdbTables implements Tables {
  readonly #folder: string;
  readonly #root: RootDatabase;
  readonly #commitLock: CommitLock | undefined;
  readonly #tables = new Map<string, Database<RawRecord>>();
  /** One flush after the other, so that writes still end in the order in which they began. */
  #flushed = Promise.resolve();
  readonly #commits = { begun: 0, ended: 0 };
  /** Hears the number of the oldest commit that is under way, or 0 when there is none. */
  onCommit: (number: number) => void = ignore;

  /**
   * A writer creates the tables that are missing; for a reader they are empty. `checkFile` runs
   * before LMDB reads a table, and while no writer may reuse a page.
   */
  constructor(folder: string, access: 'write' | 'read', checkFile?: () => void) {
    this.#folder = folder;
    if (access === 'read') this.#root = betweenCommits(folder, () => openRoot(folder, access));
    else {
      this.#root = openRoot(folder, access);
      this.#commitLock = new CommitLock(folder);
    }
    if (checkFile) {
      const transaction = this.#root.useReadTransaction();
      checkFile();
      transaction.done();
    }
    for (const name of Array.from(this.#root.getKeys(), String)) this.#open(name);
    if (access === 'write') for (const name of TABLE_NAMES) this.create(name);
  }

  /** Lets a reader on another thread see the writer's latest commit. */
  catchUp(): void {
    this.#root.resetReadTxn();
  }

  get<Value>(table: string, key: Key): Value | undefined {
    const record = this.#tables.get(table)?.get(key as LmdbKey);
    return record && (decodeRecord(table, key, record) as Value);
  }

  *scan<Value>(table: string, prefix: Key, from?: string | number): Iterable<Stored<Value>> {
    for (const found of this.#tables.get(table)?.getRange(rangeOf(prefix, from)) ?? []) {
      yield new StoredRecord<Value>(table, keyOf(found.key), found.value);
    }
  }

  *keys(table: string, prefix: Key): Iterable<Key> {
    for (const key of this.#tables.get(table)?.getKeys(rangeOf(prefix)) ?? []) yield keyOf(key);
  }

  counts(): Map<string, number> {
    const countOf = (table: Database<RawRecord>): number =>
      (table.getStats() as { entryCount: number }).entryCount;
    return new Map(Array.from(this.#tables, ([name, table]) => [name, countOf(table)]));
  }

  create(name: string): void {
    if (this.#tables.has(name)) return;
    this.#commitLock?.begin();
    try {
      this.#open(name);
    } finally {
      this.#commitLock?.end();
    }
  }

  *snapshot(): Iterable<TableRecord> {
    const transaction = this.#root.useReadTransaction();
    try {
      for (const [table, count] of this.counts()) {
        const found = this.#writable(table).getRange({ transaction });
        for (const { key, value } of counted(found, table, count)) {
          const { json } = new StoredRecord(table, keyOf(key), value);
          yield { table, key: keyOf(key), json };
        }
      }
    } finally {
      transaction.done();
    }
  }

  async write(writes: readonly Write[]): Promise<void> {
    // A throw inside a batch would keep the puts before it, so all that can throw comes first.
    const steps = writes.map(({ table, key, value, json }) => ({
      table: this.#writable(table),
      key: key as LmdbKey,
      record: value === undefined ? undefined : encodeRecord(key, json ?? JSON.stringify(value)),
    }));
    this.#commitLock?.begin();
    this.#count('begun');
    try {
      await this.#root.batch(() => {
        for (const { table, key, record } of steps) {
          void (record ? table.put(key, record as never) : table.remove(key));
        }
      });
    } catch (error) {
      // The cause comes as a second promise, which would otherwise reject unhandled.
      await (error as { commitError?: Promise<never> }).commitError?.catch((cause: unknown) => {
        endOpenLine(cause);
        throw explained(cause, this.#folder);
      });
      throw error;
    } finally {
      this.#commitLock?.end();
      if (process.platform === 'darwin') {
        await (this.#flushed = this.#flushed.then(() => flushDrive(this.#folder)));
      }
      this.#count('ended');
    }
  }

  async close(): Promise<void> {
    await this.#root.close();
    await this.#flushed;
    this.#commitLock?.close();
  }

  #count(step: 'begun' | 'ended'): void {
    this.#commits[step] += 1;
    const { begun, ended } = this.#commits;
    this.onCommit(begun > ended ? ended + 1 : 0);
  }

  #open(name: string): void {
    const options = { name, encoder: ENCODER };
    this.#tables.set(name, this.#root.openDB(options));
  }

  #writable(name: string): Database<RawRecord> {
    const table = this.#tables.get(name);
    if (!table) throw new Error(`the store has no table ${name}`);
    return table;
  }
}
