// A backup is gzipped JSON Lines: a header, `[table, key, value]` for each record, and their count.
// Unlike LMDB's own file, it is small, is the same on every machine, and shows any damage.
import { closeSync, createReadStream, fsyncSync, openSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { BoardcastError } from '../protocol/errors.js';
import { gunzipLines, toJsonLines } from './dump.js';
import { FORMAT } from './layout.js';
import { everyRecord, type Key, type Tables, type Write } from './tables.js';

const CHUNK_CHARACTERS = 2 ** 20;
const HEADER_START = '{"boardcast":"backup",';
const NOT_A_BACKUP = 'is not a Boardcast backup';

/** It never yields, so that all is read in one transaction: the store as it was at one instant. */
export function writeBackup(tables: Tables, file: string): void {
  const descriptor = openSync(file, 'wx', 0o600);
  try {
    for (const text of toJsonLines(valuesOf(tables), CHUNK_CHARACTERS)) {
      writeFileSync(descriptor, gzipSync(text));
    }
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function* valuesOf(tables: Tables): Iterable<unknown> {
  yield { boardcast: 'backup', format: FORMAT };
  let records = 0;
  for (const [table, count] of tables.counts()) {
    for (const { key, value } of everyRecord(tables, table, count)) yield [table, key, value];
    records += count;
  }
  yield { records };
}

/** Yields the records in batches. Only when it ends without throwing was the backup whole. */
export async function* readBackup(file: string): AsyncIterable<Write[]> {
  let isBegun = false;
  let expected: number | undefined;
  let records = 0;
  for await (const lines of linesOf(file)) {
    const writes: Write[] = [];
    for (const line of lines) {
      if (!isBegun) checkHeader(file, line);
      else if (expected !== undefined) throw unusable(file, 'is damaged: it goes on past its end');
      else {
        const parsed = parse(file, line) as [string, Key, unknown] | { records: number };
        if (Array.isArray(parsed))
          writes.push({ table: parsed[0], key: parsed[1], value: parsed[2] });
        else expected = parsed.records;
      }
      isBegun = true;
    }
    records += writes.length;
    yield writes;
  }
  if (!isBegun) throw unusable(file, NOT_A_BACKUP);
  if (expected !== records) throw unusable(file, 'is damaged: it is cut short');
}

function checkHeader(file: string, line: string): void {
  if (!line.startsWith(HEADER_START)) throw unusable(file, NOT_A_BACKUP);
  const { format } = parse(file, line) as { format: number };
  if (format !== FORMAT)
    throw unusable(file, `has format ${format}, and this build reads ${FORMAT}`);
}

function parse(file: string, line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    throw unusable(file, 'is damaged: a record is garbled');
  }
}

async function* linesOf(file: string): AsyncIterable<string[]> {
  let hasText = false;
  try {
    for await (const lines of gunzipLines(createReadStream(file))) {
      hasText = true;
      yield lines;
    }
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') throw new BoardcastError('not_found', `there is no file ${file}`);
    if (code === 'EISDIR') throw unusable(file, `is a folder, and a backup is a file`);
    if (!code.startsWith('Z_')) throw error;
    if (code === 'Z_BUF_ERROR') throw unusable(file, 'is damaged: it is cut short');
    const isGzip = hasText || message !== 'incorrect header check';
    throw unusable(file, isGzip ? `is damaged: ${message}` : `${NOT_A_BACKUP}: it is not gzipped`);
  }
}

function unusable(file: string, why: string): BoardcastError {
  return new BoardcastError('invalid', `${file} ${why}`);
}
