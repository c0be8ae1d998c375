// Bytes only: no socket is touched here.
import { encode, type Encoding } from '../../contracts/frames.js';
import type { Message } from '../../protocol/messages.js';

const FINAL = 0x80;
const PING_BYTES = 6;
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
  if (sub === undefined) {
    const chunks: Uint8Array[] = [];
    for (const frame of frames) chunks.push(header(encoding, frame.length), frame);
    return chunks;
  }

  // Either encoding opens a map with one byte, and `sub` goes in as that map's first entry.
  const lone = encode({ sub } as Message, encoding);
  const entry = encoding === 'json' ? Buffer.from(lone).fill(',', lone.length - 1) : lone;
  return frames.flatMap((frame) => {
    const start = Buffer.concat([header(encoding, entry.length + frame.length - 1), entry]);
    if (encoding === 'msgpack') start[start.length - entry.length] = (frame[0] as number) + 1;
    return [start, frame.subarray(1)];
  });
}

let lastPing = 0;

/** A ping that has a higher number than all before it, on any connection. */
export function newPing(): { number: number; frame: Buffer } {
  const frame = Buffer.from([FINAL | OPCODES.ping, PING_BYTES, ...Buffer.alloc(PING_BYTES)]);
  frame.writeUIntBE(++lastPing, 2, PING_BYTES);
  return { number: lastPing, frame };
}

export function numberOfPong(pong: Buffer): number {
  return pong.length === PING_BYTES ? pong.readUIntBE(0, PING_BYTES) : 0;
}

/** Some messages as they go on the wire, framed once for all who get them under one name. */
export class Wire {
  readonly chunks: Uint8Array[] = [];
  readonly bytes: number;
  #pinged: { number: number; chunk: Uint8Array } | undefined;

  /** Neighbouring pieces are copied into one chunk, unless they are over `copiedBytes`. */
  constructor(pieces: Uint8Array[], copiedBytes: number) {
    let run: Uint8Array[] = [];
    const endRun = (): void => {
      if (run.length > 0)
        this.chunks.push(run.length > 1 ? Buffer.concat(run) : (run[0] as Uint8Array));
      run = [];
    };
    for (const piece of pieces) {
      if (piece.length > copiedBytes) endRun();
      run.push(piece);
      if (piece.length > copiedBytes) endRun();
    }
    endRun();
    this.bytes = pieces.reduce((sum, { length }) => sum + length, 0);
  }

  /** Its only chunk with a ping after it, so that the two are still one write of shared bytes. */
  get pinged(): { number: number; chunk: Uint8Array } | undefined {
    if (this.chunks.length !== 1 || this.#pinged) return this.#pinged;
    const { number, frame } = newPing();
    return (this.#pinged = { number, chunk: Buffer.concat([...this.chunks, frame]) });
  }
}

function header(encoding: 'json' | 'msgpack', length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length < 126 ? 2 : length < 2 ** 16 ? 4 : 10);
  bytes[0] = FINAL | OPCODES[encoding];
  bytes[1] = length < 126 ? length : length < 2 ** 16 ? 126 : 127;
  if (bytes.length === 4) bytes.writeUInt16BE(length, 2);
  if (bytes.length === 10) bytes.writeBigUInt64BE(BigInt(length), 2);
  return bytes;
}
