// What an expert would write on `ws`: it frames once, and sends in one message all that came while
// the last was being written.
import type { Duplex } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import * as ws from 'ws';
import type { Message } from '../../src/protocol/messages.js';
import { Rival } from './rival.js';

type Signals = Message<'blackboard.signals'>;

/** `ws` exports it for this very use, and its types leave it out. */
const { Sender } = ws as unknown as { Sender: { frame(data: Buffer, options: object): Buffer[] } };
const TEXT_FRAME = { fin: true, opcode: 1, mask: false, readOnly: false };
/** Calls are answered between two slices. */
const WRITES_PER_SLICE = 200;

const rival = new Rival();
const handshakes = new ws.WebSocketServer({ noServer: true, perMessageDeflate: false });
const sockets = new Set<Duplex>();
const unsent: Signals[] = [];
let isSending = false;

rival.http.on('upgrade', (request, socket, head) => {
  if (!request.url?.startsWith('/events')) return;
  handshakes.handleUpgrade(request, socket, head, (follower) => {
    follower.on('error', () => {}).on('close', () => sockets.delete(socket));
    follower.send(JSON.stringify(rival.ready));
    sockets.add(socket);
  });
});

async function send(): Promise<void> {
  isSending = true;
  for (let last = unsent.at(-1); last; last = unsent.at(-1)) {
    const signals = unsent.splice(0).flatMap(({ data }) => data.signals);
    const text = JSON.stringify({ ...last, data: { ...last.data, signals } });
    const frame = Buffer.concat(Sender.frame(Buffer.from(text), TEXT_FRAME));
    let writes = 0;
    for (const socket of sockets) {
      socket.write(frame);
      if (++writes % WRITES_PER_SLICE === 0) await setImmediate();
    }
  }
  isSending = false;
}

await rival.listen((message) => {
  unsent.push(message as Signals);
  if (!isSending) void send();
});
