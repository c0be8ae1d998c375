// A dump is a store's records as gzipped JSON Lines: a header, `[table, key, value]` for each
// record, and their count. A backup is a dump in a file, and a checkpoint on NATS one in pieces.
// Unlike LMDB's own file, it is small, is the same on every machine, and shows any damage.
import { closeSync, createReadStream, fsyncSync, openSync, writeFileSync } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip, gzipSync } from 'node:zlib';
import { ignore } from '../common/log.js';
import { BoardcastError } from '../protocol/errors.js';
import { FORMAT } from './layout.js';
import type { Key, Tables, TableRecord, Write } from './tables.js';

const HEADER_START = '{"boardcast":"backup",';
const NOT_A_DUMP = 'is not a Boardcast backup';
const CHUNK_BYTES = 2 ** 20;
/** The journal's thread reads this much of the store between two turns of its other work. */
const TURN_BYTES = 64 * 1024;
const PIECE_BYTES = 512 * 1024;

/** A store that this build has only read keeps its `format`, so its own build can restore it. */
export function writeBackup(tables: Tables, file: string, format = FORMAT): void {
  const descriptor = openSync(file, 'wx', 0o600);
  try {
    for (const text of textsOf(tables.snapshot(), CHUNK_BYTES, format)) {
      writeFileSync(descriptor, gzipSync(text));
    }
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export function readBackup(file: string): AsyncIterable<Write[]> {
  return read(file, createReadStream(file));
}

/** A dump in pieces that fit a NATS message. */
export async function* pack(records: Iterable<TableRecord>): AsyncIterable<Buffer> {
  const texts = Readable.from(textsOf(records, TURN_BYTES, FORMAT), { highWaterMark: 1 });
  let rest = Buffer.alloc(0);
  for await (const packed of pipeline(texts, createGzip({ level: 1 }), ignore)) {
    rest = Buffer.concat([rest, packed as Buffer]);
    for (; rest.length >= PIECE_BYTES; rest = rest.subarray(PIECE_BYTES)) {
      yield rest.subarray(0, PIECE_BYTES);
    }
  }
  if (rest.length > 0) yield rest;
}

export function unpack(pieces: AsyncIterable<Uint8Array>): AsyncIterable<Write[]> {
  return read('the checkpoint', Readable.from(pieces, { highWaterMark: 1 }));
}

/** Up to 0.2, a checkpoint had a line `{ table, key, value }` for each record, and nothing else. */
export async function* unpackBare(pieces: AsyncIterable<Uint8Array>): AsyncIterable<Write[]> {
  const gzipped = Readable.from(pieces, { highWaterMark: 1 });
  for await (const lines of linesOf('the checkpoint', gzipped)) {
    yield lines.map((line) => JSON.parse(line) as Write);
  }
}

/** Whole lines, in texts of about `length`. A value is written as it is stored, unparsed. */
function* textsOf(
  records: Iterable<TableRecord>,
  length: number,
  format: number,
): Iterable<string> {
  let text = `${HEADER_START}"format":${format}}\n`;
  let count = 0;
  for (const { table, key, json } of records) {
    if (text.length >= length) {
      yield text;
      text = '';
    }
    text += `[${JSON.stringify(table)},${JSON.stringify(key)},${json}]\n`;
    count += 1;
  }
  yield `${text}{"records":${count}}\n`;
}

/** Yields the records in batches. Only when it ends without throwing was the dump whole. */
async function* read(name: string, gzipped: Readable): AsyncIterable<Write[]> {
  let isBegun = false;
  let expected: number | undefined;
  let records = 0;
  for await (const lines of linesOf(name, gzipped)) {
    const writes: Write[] = [];
    for (const line of lines) {
      if (!isBegun) checkHeader(name, line);
      else if (expected !== undefined) throw unusable(name, 'is damaged: it goes on past its end');
      else {
        const parsed = parse(name, line) as [string, Key, unknown] | { records: number };
        if (Array.isArray(parsed))
          writes.push({ table: parsed[0], key: parsed[1], value: parsed[2] });
        else expected = parsed.records;
      }
      isBegun = true;
    }
    records += writes.length;
    yield writes;
  }
  if (!isBegun) throw unusable(name, NOT_A_DUMP);
  if (expected !== records) throw unusable(name, 'is damaged: it is cut short');
}

function checkHeader(name: string, line: string): void {
  if (!line.startsWith(HEADER_START)) throw unusable(name, NOT_A_DUMP);
  const { format } = parse(name, line) as { format: number };
  if (format <= FORMAT) return;
  throw unusable(name, `has format ${format}, and this build reads up to ${FORMAT}`);
}

function parse(name: string, line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    throw unusable(name, 'is damaged: a record is garbled');
  }
}

/** Yields lines in batches. Gzip's own checksum and length catch bytes that are damaged or missing. */
async function* linesOf(name: string, gzipped: Readable): AsyncIterable<string[]> {
  // A failure anywhere in a pipeline is thrown by the loop over its end.
  const texts = pipeline(gzipped, createGunzip({ chunkSize: CHUNK_BYTES }), ignore);
  let rest: string | undefined;
  try {
    for await (const text of texts.setEncoding('utf8')) {
      const lines = ((rest ?? '') + (text as string)).split('\n');
      rest = lines.pop();
      yield lines;
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') throw new BoardcastError('not_found', `there is no file ${name}`);
    if (code === 'EISDIR') throw unusable(name, `is a folder, and a backup is a file`);
    if (!String(code).startsWith('Z_')) throw error;
    if (code === 'Z_BUF_ERROR') throw unusable(name, 'is damaged: it is cut short');
    const isGzip = rest !== undefined || message !== 'incorrect header check';
    throw unusable(name, isGzip ? `is damaged: ${message}` : `${NOT_A_DUMP}: it is not gzipped`);
  }
}

function unusable(name: string, why: string): BoardcastError {
  return new BoardcastError('invalid', `${name} ${why}`);
}
