// A store's records as gzipped JSON Lines, for backups and for checkpoints on NATS. A backup's line
// is `[table, key, value]` and a checkpoint's is `{ table, key, value }`. They can't be made one:
// the first release reads only its own in each place, and must read what later ones write.
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { ignore } from '../../runtime/log.js';

const READ_BYTES = 2 ** 20;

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
