import { type Options, Packr } from 'msgpackr';
import type { Message } from '../protocol/messages.js';

export type Form = 'msgpack' | 'json' | 'sse';

// Plain msgpack that any decoder reads, and no meaning for a user's key named `toJSON`.
const packr = new Packr({
  useRecords: false,
  encodeUndefinedAsNil: true,
  variableMapSize: true,
  skipValues: [undefined],
  useToJSON: false,
} as Options);

/** The result may share its memory with other results: copy it before it is transferred. */
export function encode(message: Message, form: Form): Uint8Array {
  if (form === 'msgpack') return packr.pack(message);
  if (form === 'json') return Buffer.from(JSON.stringify(message));
  const id = message.id === undefined ? '' : `id: ${message.id}\n`;
  return Buffer.from(`event: ${message.event}\n${id}data: ${JSON.stringify(message.data)}\n\n`);
}

/** Copies frames side by side into one buffer that can be transferred, and returns their views. */
export function gather(frames: readonly Uint8Array[]): {
  buffer: ArrayBuffer;
  views: Uint8Array[];
} {
  const { buffer } = Buffer.allocUnsafeSlow(frames.reduce((sum, frame) => sum + frame.length, 0));
  let start = 0;
  const views = frames.map((frame) => {
    const view = new Uint8Array(buffer, start, frame.length);
    view.set(frame);
    start += frame.length;
    return view;
  });
  return { buffer, views };
}
