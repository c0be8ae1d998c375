import type { Duplex, Writable } from 'node:stream';
import { WebSocket, WebSocketServer } from 'ws';
import { ignore } from '../common/log.js';
import type { Encoding } from '../contracts/frames.js';
import type { Opening } from '../contracts/streams.js';
import { LIMITS } from '../protocol/limits.js';
import { InboundQueue } from './access/inbound-queue.js';
import type { Connection, Transport } from './fan-out/connection.js';
import type { Exchange, Upgrade } from './http/route.js';
import { Multiplexer } from './multiplexer.js';
import type { Services } from './services.js';

const CLOSE_CODES = { normal: 1000, goingAway: 1001 };

// ws does the handshake, the reading and the control frames. Data frames go around it, straight to
// the socket, which is sound because each write is of whole frames and nothing is compressed.
const handshakes = new WebSocketServer({
  noServer: true,
  clientTracking: false,
  autoPong: false,
  perMessageDeflate: false,
  maxPayload: LIMITS.requestBytes,
});

class WebSocketTransport implements Transport {
  readonly encoding: Encoding;
  readonly socket: Duplex;
  readonly #webSocket: WebSocket;

  constructor(encoding: Encoding, socket: Duplex, webSocket: WebSocket) {
    this.encoding = encoding;
    this.socket = socket;
    this.#webSocket = webSocket;
  }

  get isOpen(): boolean {
    return this.#webSocket.readyState === WebSocket.OPEN;
  }

  end(isGoingAway: boolean): void {
    this.#webSocket.close(isGoingAway ? CLOSE_CODES.goingAway : CLOSE_CODES.normal);
  }
}

class EventStreamTransport implements Transport {
  readonly encoding = 'sse';
  readonly socket: Writable;

  constructor(socket: Writable) {
    this.socket = socket;
  }

  get isOpen(): boolean {
    return this.socket.writable;
  }

  end(): void {
    this.socket.end();
  }
}

/** With an opening the socket carries that one stream. Without, it takes ops. */
export function acceptWebSocket(
  { request, socket, head, grant }: Upgrade,
  encoding: Encoding,
  opening: Opening | undefined,
  services: Services,
): void {
  handshakes.handleUpgrade(request, socket, head, (webSocket) => {
    const transport = new WebSocketTransport(encoding, socket, webSocket);
    const connection = services.connections.add(transport, grant);
    listen(webSocket, connection, services);
    if (opening) services.fanOut.subscribe(connection, opening);
    else takeOps(webSocket, connection, services);
  });
}

export function acceptEventStream(
  { response, grant }: Exchange,
  opening: Opening,
  services: Services,
): void {
  const { socket } = response;
  if (!socket?.writable) return;
  // From here on the sweep watches it, and a write needn't restart a timer.
  socket.setTimeout(0);
  // The body ends with the connection, so the same bytes serve every client, with no chunk headers.
  response.useChunkedEncodingByDefault = false;
  response.writeHead(200, {
    'Content-Type': 'text/event-stream; charset=utf-8',
    'Cache-Control': 'no-store, no-transform',
    'X-Accel-Buffering': 'no',
    Connection: 'close',
  });
  response.flushHeaders();
  const connection = services.connections.add(new EventStreamTransport(socket), grant);
  socket.on('close', () => forget(connection, services));
  services.fanOut.subscribe(connection, opening);
}

// A function of its own, so that these listeners don't keep the request alive.
function listen(webSocket: WebSocket, connection: Connection, services: Services): void {
  webSocket.on('error', ignore);
  webSocket.on('ping', answerPing);
  webSocket.on('pong', (pong) => connection.writer.answered(pong));
  webSocket.on('close', () => forget(connection, services));
}

function takeOps(webSocket: WebSocket, connection: Connection, services: Services): void {
  const inbound = new InboundQueue(
    connection,
    webSocket,
    services,
    new Multiplexer(connection, services),
  );
  webSocket.on('message', (data, isBinary) => inbound.receive({ data: data as Buffer, isBinary }));
  webSocket.on('close', () => inbound.closed());
  connection.transport.socket.on('drain', () => inbound.proceed());
}

/** Pongs must not pile up for a client that pings and doesn't read. */
function answerPing(this: WebSocket, ping: Buffer): void {
  if (this.bufferedAmount <= LIMITS.liveBytesPerConnection) this.pong(ping);
}

function forget(connection: Connection, { connections, fanOut }: Services): void {
  connections.delete(connection);
  for (const subscription of connection.subscriptions) fanOut.unsubscribe(subscription);
}
