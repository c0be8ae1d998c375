import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import type { Greeting } from '../../src/load/child-server.js';
import type { Message } from '../../src/protocol/messages.js';
import { idOf } from '../../src/protocol/position.js';

interface Call {
  call: number;
  name: string;
  input: { agent: string; intent: string };
}

/** As long as a real one, so that the messages are too. */
const EPOCH = 'rivalrival00';

/**
 * What the rivals share: they take the load tool's calls, and make of each the very message that
 * Boardcast would send for it. They keep no board and no history. Only the broadcast is their own.
 */
export class Rival {
  readonly http: Server = createServer();
  #cursor = 0;

  get ready(): Message {
    const data = { protocol: 1, epoch: EPOCH, cursor: String(this.#cursor), heartbeatMs: 0 };
    return { event: 'stream.ready', data };
  }

  async listen(broadcast: (message: Message) => void): Promise<void> {
    const writers = new WebSocketServer({ noServer: true });
    this.http.on('upgrade', (request, socket, head) => {
      if (!request.url?.startsWith('/feed/ws')) return;
      writers.handleUpgrade(request, socket, head, (writer) => this.#takeCalls(writer, broadcast));
    });
    this.http.on('request', (request, response) => {
      if (request.url === '/metrics') response.end(metrics());
    });
    process.once('disconnect', () => process.exit());
    await once(this.http.listen({ host: '127.0.0.1', port: 0, backlog: 16_384 }), 'listening');
    const { port } = this.http.address() as AddressInfo;
    process.send?.({ url: `http://127.0.0.1:${port}` } satisfies Greeting);
  }

  #takeCalls(writer: WebSocket, broadcast: (message: Message) => void): void {
    writer.on('error', () => {});
    writer.on('message', (data: Buffer) => {
      const { call, name, input } = JSON.parse(data.toString()) as Call;
      if (name === 'peers/announce') broadcast(this.#signalFor(input));
      const result = { cursor: String(this.#cursor) };
      writer.send(JSON.stringify({ event: 'call.result', data: { call, result } }));
    });
  }

  #signalFor({ agent, intent }: Call['input']): Message {
    const cursor = String(++this.#cursor);
    const signals = [{ cursor, tsMs: Date.now(), kind: 'peer.announced', agent, summary: intent }];
    const data = { trigger: 'change', cursor, signals } as const;
    return { event: 'blackboard.signals', id: idOf(EPOCH, cursor), data };
  }
}

function metrics(): string {
  const { user, system } = process.cpuUsage();
  const cpu = `process_cpu_seconds_total ${(user + system) / 1e6}`;
  return `${cpu}\nprocess_resident_memory_bytes ${process.memoryUsage.rss()}\n`;
}
