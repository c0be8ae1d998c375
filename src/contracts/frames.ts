import { addExtension, type Options, Packr } from 'msgpackr';
import { JsonText, opened, stringify } from '../common/json-text.js';
import type { Message } from '../protocol/messages.js';

export type Encoding = 'msgpack' | 'json' | 'sse';

addExtension({ Class: JsonText, write: opened });

// Plain msgpack that any decoder reads, and no meaning for a user's key named `toJSON`.
const packr = new Packr({
  useRecords: false,
  encodeUndefinedAsNil: true,
  variableMapSize: true,
  skipValues: [undefined],
  useToJSON: false,
} as Options);

/** The result may share its memory with other results: copy it before it is transferred. */
export function encode(message: Message, encoding: Encoding): Uint8Array {
  if (encoding === 'msgpack') return packr.pack(message);
  if (encoding === 'json') return Buffer.from(stringify(message));
  const id = message.id === undefined ? '' : `id: ${message.id}\n`;
  const data = escapeLineEnds(stringify(message.data));
  return Buffer.from(`event: ${message.event}\n${id}data: ${data}\n\n`);
}

/** JSON leaves these three as they are, and some readers of event streams end a line at them. */
export function escapeLineEnds(json: string): string {
  return json.replace(
    /[\u0085\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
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
