// Bytes only: no socket is touched here.
import { encode, type Encoding } from '../../contracts/frames.js';
import type { Message } from '../../protocol/messages.js';

const FINAL = 0x80;
const OPCODES = { json: 0x1, msgpack: 0x2, ping: 0x9 };

/**
 * What to write for some encoded messages. They are never encoded again or copied: a WebSocket
 * header, and the name of a subscription, go in a chunk of their own before each.
 */
export function chunksOf(
  frames: readonly Uint8Array[],
  encoding: Encoding,
  sub?: string,
): Uint8Array[] {
  if (encoding === 'sse') return [...frames];
  if (sub === undefined) return frames.flatMap((frame) => [header(encoding, frame.length), frame]);

  // Either encoding opens a map with one byte, and `sub` goes in as that map's first entry.
  const lone = encode({ sub } as Message, encoding);
  const entry = encoding === 'json' ? Buffer.from(lone).fill(',', lone.length - 1) : lone;
  return frames.flatMap((frame) => {
    const start = Buffer.concat([header(encoding, entry.length + frame.length - 1), entry]);
    if (encoding === 'msgpack') start[start.length - entry.length] = (frame[0] as number) + 1;
    return [start, frame.subarray(1)];
  });
}

export function pingFrame(number: number): Buffer {
  const frame = Buffer.from([FINAL | OPCODES.ping, 4, 0, 0, 0, 0]);
  frame.writeUInt32BE(number, 2);
  return frame;
}

function header(encoding: 'json' | 'msgpack', length: number): Buffer {
  const first = FINAL | OPCODES[encoding];
  if (length < 126) return Buffer.from([first, length]);
  if (length < 2 ** 16) return Buffer.from([first, 126, length >> 8, length & 0xff]);
  const long = Buffer.from([first, 127, 0, 0, 0, 0, 0, 0, 0, 0]);
  long.writeUInt32BE(length, 6);
  return long;
}
