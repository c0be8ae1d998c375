// What an expert would write on `ws`: it frames once, and sends in one message all that came while
// the last was being written. A socket that returns gets what it missed from memory.
import type { Duplex } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import * as ws from 'ws';
import { positionOf } from '../../src/protocol/position.js';
import { announcing, http, listen, ready, type Signals } from './rival.js';

/** `ws` exports it for this very use, and its types leave it out. */
const { Sender } = ws as unknown as { Sender: { frame(data: Buffer, options: object): Buffer[] } };
const TEXT_FRAME = { fin: true, opcode: 1, mask: false, readOnly: false };
/** Calls are answered between two slices. */
const WRITES_PER_SLICE = 200;

const handshakes = new ws.WebSocketServer({ noServer: true, perMessageDeflate: false });
const sockets = new Set<Duplex>();
const history: Signals[] = [];
/** By the cursor that they start after. Each ends at `sent`. */
const frames = new Map<number, Buffer>();
let sent = 0;
let isSending = false;

http.on('upgrade', (request, socket, head) => {
  if (!request.url?.startsWith('/events')) return;
  const id = request.headers['last-event-id'];
  handshakes.handleUpgrade(request, socket, head, (follower) => {
    const after = typeof id === 'string' ? Number(positionOf(id).cursor) : sent;
    follower.on('error', () => {}).on('close', () => sockets.delete(socket));
    socket.cork();
    follower.send(JSON.stringify(ready(after)));
    if (after < sent) socket.write(frameAfter(after));
    socket.uncork();
    sockets.add(socket);
  });
});

function frameAfter(cursor: number): Buffer {
  let frame = frames.get(cursor);
  if (frame) return frame;
  const last = history[sent - 1] as Signals;
  const signals = history.slice(cursor, sent).flatMap(({ data }) => data.signals);
  const text = JSON.stringify({ ...last, data: { ...last.data, signals } });
  frames.set(cursor, (frame = Buffer.concat(Sender.frame(Buffer.from(text), TEXT_FRAME))));
  return frame;
}

async function send(): Promise<void> {
  isSending = true;
  while (sent < history.length) {
    const after = sent;
    sent = history.length;
    frames.clear();
    const frame = frameAfter(after);
    let writes = 0;
    // A copy, since whoever joins meanwhile is given these signals then.
    for (const socket of Array.from(sockets)) {
      socket.write(frame);
      if (++writes % WRITES_PER_SLICE === 0) await setImmediate();
    }
  }
  isSending = false;
}

await listen(
  announcing((message) => {
    history.push(message);
    if (!isSending) void send();
  }),
);
