// A store's records as gzipped JSON Lines, for backups and for checkpoints on NATS. A backup's line
// is `[table, key, value]` and a checkpoint's is `{ table, key, value }`. They can't be made one:
// the first release reads only its own in each place, and must read what later ones write.
import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { ignore } from '../common/log.js';
import type { Write } from './tables.js';

const READ_BYTES = 2 ** 20;
const PIECE_BYTES = 512 * 1024;
/** The journal's thread reads this much of the store between two turns of its other work. */
const READ_CHARACTERS = 64 * 1024;

/** Yields whole lines, in texts of about `characters`. */
export function* toJsonLines(values: Iterable<unknown>, characters: number): Iterable<string> {
  let text = '';
  for (const value of values) {
    if (text.length >= characters) {
      yield text;
      text = '';
    }
    text += `${JSON.stringify(value)}\n`;
  }
  yield text;
}

/** Yields lines in batches. Gzip's own checksum and length catch bytes that are damaged or missing. */
export async function* gunzipLines(gzipped: Readable): AsyncIterable<string[]> {
  // A failure anywhere in a pipeline is thrown by the loop over its end.
  const texts = pipeline(gzipped, createGunzip({ chunkSize: READ_BYTES }), ignore);
  let rest = '';
  for await (const text of texts.setEncoding('utf8')) {
    const lines = (rest + (text as string)).split('\n');
    rest = lines.pop() ?? '';
    yield lines;
  }
}

/** A checkpoint's records, in pieces that fit a NATS message. */
export async function* pack(records: Iterable<Write>): AsyncIterable<Buffer> {
  const texts = Readable.from(toJsonLines(records, READ_CHARACTERS), { highWaterMark: 1 });
  let rest = Buffer.alloc(0);
  for await (const packed of pipeline(texts, createGzip({ level: 1 }), ignore)) {
    rest = Buffer.concat([rest, packed as Buffer]);
    for (; rest.length >= PIECE_BYTES; rest = rest.subarray(PIECE_BYTES)) {
      yield rest.subarray(0, PIECE_BYTES);
    }
  }
  if (rest.length > 0) yield rest;
}

export async function* unpack(pieces: AsyncIterable<Uint8Array>): AsyncIterable<Write[]> {
  for await (const lines of gunzipLines(Readable.from(pieces, { highWaterMark: 1 }))) {
    yield lines.map((line) => JSON.parse(line) as Write);
  }
}
