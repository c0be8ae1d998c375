// Bytes only: these find where messages begin and end, and copy nothing.

export interface Sink {
  /** The bytes are good only until this returns. */
  message(bytes: Buffer, start: number, end: number): void;
  ping(payload: Buffer): void;
}

/** Hands over every whole message, and returns how many bytes those took. */
export type Scan = (bytes: Buffer, sink: Sink) => number;

export const OPCODES = { text: 0x1, binary: 0x2, ping: 0x9, pong: 0xa };

const FINAL = 0x80;
const MASKED = 0x80;
const BLANK_LINE = Buffer.from('\n\n');

/** A server's frames are not masked, and this one never splits a message over several. */
export const scanWebSocket: Scan = (bytes, sink) => {
  let at = 0;
  while (at + 2 <= bytes.length) {
    const opcode = (bytes[at] as number) & 0x0f;
    const short = bytes[at + 1] as number;
    const start = at + (short < 126 ? 2 : short === 126 ? 4 : 10);
    if (start > bytes.length) break;
    const length =
      short < 126
        ? short
        : short === 126
          ? bytes.readUInt16BE(at + 2)
          : bytes.readUIntBE(at + 4, 6);
    if (start + length > bytes.length) break;
    at = start + length;
    if (opcode === OPCODES.text || opcode === OPCODES.binary) sink.message(bytes, start, at);
    else if (opcode === OPCODES.ping) sink.ping(bytes.subarray(start, at));
  }
  return at;
};

export const scanEventStream: Scan = (bytes, sink) => {
  let at = 0;
  while (at < bytes.length) {
    const end = bytes.indexOf(BLANK_LINE, at);
    if (end < 0) break;
    sink.message(bytes, at, end);
    at = end + BLANK_LINE.length;
  }
  return at;
};

/** For a payload under 126 bytes. A client must mask, and a mask of zeros changes nothing. */
export function shortClientFrame(opcode: number, payload: Uint8Array): Buffer {
  return Buffer.from([FINAL | opcode, MASKED | payload.length, 0, 0, 0, 0, ...payload]);
}
