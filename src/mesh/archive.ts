// A store's records as one gzipped text, a line for each, cut into pieces that fit a message.
import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import type { Write } from '../journal/store/tables.js';
import { ignore } from '../runtime/log.js';

const PIECE_BYTES = 512 * 1024;
/** The journal's thread reads this much of the store between two turns of its other work. */
const READ_CHARACTERS = 64 * 1024;
const SLICE_CHARACTERS = 4 * 1024 * 1024;

export async function* pack(records: Iterable<Write>): AsyncIterable<Buffer> {
  const texts = Readable.from(textsOf(records), { highWaterMark: 1 });
  let rest = Buffer.alloc(0);
  // A failure anywhere in a pipeline is thrown by the loop over its end.
  for await (const packed of pipeline(texts, createGzip({ level: 1 }), ignore)) {
    rest = Buffer.concat([rest, packed as Buffer]);
    for (; rest.length >= PIECE_BYTES; rest = rest.subarray(PIECE_BYTES)) {
      yield rest.subarray(0, PIECE_BYTES);
    }
  }
  if (rest.length > 0) yield rest;
}

/** Gzip's own checksum and length catch a piece that is damaged or missing. */
export async function* unpack(pieces: AsyncIterable<Uint8Array>): AsyncIterable<Write[]> {
  const texts = pipeline(Readable.from(pieces, { highWaterMark: 1 }), createGunzip(), ignore);
  let unread = '';
  const takeLines = (): Write[] => {
    const lines = unread.split('\n');
    unread = lines.pop() ?? '';
    return lines.map((line) => JSON.parse(line) as Write);
  };
  for await (const text of texts.setEncoding('utf8')) {
    unread += text as string;
    if (unread.length >= SLICE_CHARACTERS) yield takeLines();
  }
  yield takeLines();
}

function* textsOf(records: Iterable<Write>): Iterable<string> {
  let text = '';
  for (const record of records) {
    text += `${JSON.stringify(record)}\n`;
    if (text.length < READ_CHARACTERS) continue;
    yield text;
    text = '';
  }
  yield text;
}
