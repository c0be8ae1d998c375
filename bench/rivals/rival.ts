// What the rivals share: they take the load tool's calls, check nothing, and send the very messages
// that Boardcast would.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';
import type { Greeting } from '../../src/load/child-server.js';
import type { Message } from '../../src/protocol/messages.js';
import { idOf } from '../../src/protocol/position.js';

type Perform = (name: string, input: unknown, answer: (result: object) => void) => void;

export type Signals = Message<'blackboard.signals'>;

/** As long as a real one, so that the messages are too. */
export const EPOCH = 'rivalrival00';

export const http = createServer();

export function ready(cursor: number): Message {
  const data = { protocol: 1, epoch: EPOCH, cursor: String(cursor), heartbeatMs: 0 };
  return { event: 'stream.ready', id: idOf(EPOCH, cursor), data };
}

export async function listen(perform: Perform): Promise<void> {
  const writers = new WebSocketServer({ noServer: true });
  http.on('upgrade', (request, socket, head) => {
    if (!request.url?.startsWith('/feed/ws')) return;
    writers.handleUpgrade(request, socket, head, (writer) => {
      writer.on('error', () => {});
      writer.on('message', (data: Buffer) => {
        const op = JSON.parse(data.toString()) as { call: number; name: string; input: unknown };
        perform(op.name, op.input, (result) =>
          writer.send(JSON.stringify({ event: 'call.result', data: { call: op.call, result } })),
        );
      });
    });
  });
  http.on('request', (request, response) => {
    if (request.url === '/metrics') response.end(metrics());
  });
  process.once('disconnect', () => process.exit());
  await once(http.listen({ host: '127.0.0.1', port: 0, backlog: 16_384 }), 'listening');
  const { port } = http.address() as AddressInfo;
  process.send?.({ url: `http://127.0.0.1:${port}` } satisfies Greeting);
}

/** Makes a signal of each announcement, and keeps no board. */
export function announcing(broadcast: (message: Signals) => void): Perform {
  let count = 0;
  return (name, input, answer) => {
    if (name === 'peers/announce') {
      const { agent, intent: summary } = input as { agent: string; intent: string };
      const cursor = String(++count);
      const signals = [{ cursor, tsMs: Date.now(), kind: 'peer.announced', agent, summary }];
      const data = { trigger: 'change', cursor, signals } as const;
      broadcast({ event: 'blackboard.signals', id: idOf(EPOCH, cursor), data });
    }
    answer({ cursor: String(count) });
  };
}

function metrics(): string {
  const { user, system } = process.cpuUsage();
  const cpu = `process_cpu_seconds_total ${(user + system) / 1e6}`;
  return `${cpu}\nprocess_resident_memory_bytes ${process.memoryUsage.rss()}\n`;
}
