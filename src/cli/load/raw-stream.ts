import { randomBytes } from 'node:crypto';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectSecurely, TLSSocket } from 'node:tls';
import { headersOf } from '../../client/http.js';
import { causeOf, refusalFromHttp, unreachable } from '../../client/refusal.js';
import { bareHost } from '../../common/hosts.js';
import type { Target } from '../connection.js';
import {
  OPCODES,
  type Scan,
  scanEventStream,
  scanWebSocket,
  shortClientFrame,
  type Sink,
} from './scanners.js';

export type TransportName = 'ws' | 'sse';

export interface StreamRequest extends Target {
  /** With its query. */
  path: string;
  transport: TransportName;
  lastEventId?: string;
}

const HANDSHAKE_MS = 30_000;
const KEY = randomBytes(16).toString('base64');
/** A read is used up before the next begins, so all the sockets of a thread share one buffer. */
const READ_BUFFER = Buffer.allocUnsafeSlow(1024 * 1024);

/** A stream's client at its cheapest: no Readable, no event and no allocation for a message. */
export class RawStream implements Sink {
  readonly message: Sink['message'];
  /** Resolves when the server has accepted the request. */
  readonly opened: Promise<void>;
  readonly #socket: Socket;
  #scan: Scan;
  #unfinished: Buffer | undefined;

  constructor(request: StreamRequest, onMessage: Sink['message']) {
    this.message = onMessage;
    const socket = (this.#socket = dial(new URL(request.url), (length) => this.#read(length)));
    const { promise, scan } = this.#awaitAnswer(request);
    this.opened = promise;
    this.#scan = scan;
    socket.setTimeout(HANDSHAKE_MS, () => socket.destroy(new Error('no answer')));
    socket.write(requestText(request));
  }

  get isClosed(): boolean {
    return this.#socket.destroyed;
  }

  ping(payload: Buffer): void {
    this.#socket.write(shortClientFrame(OPCODES.pong, payload));
  }

  sendShortText(text: string): void {
    this.#socket.write(shortClientFrame(OPCODES.text, Buffer.from(text)));
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  /** By a reset where it can, or each socket would keep its port for another minute. */
  close(): void {
    const socket = this.#socket;
    if (socket instanceof TLSSocket || socket.readyState !== 'open') socket.destroy();
    else socket.resetAndDestroy();
  }

  #read(length: number): boolean {
    const fresh = READ_BUFFER.subarray(0, length);
    const bytes = this.#unfinished ? Buffer.concat([this.#unfinished, fresh]) : fresh;
    const used = this.#scan(bytes, this);
    const rest = used < bytes.length ? bytes.subarray(used) : undefined;
    this.#unfinished = rest && bytes === fresh ? Buffer.from(rest) : rest;
    return true;
  }

  /** The first scanner reads the HTTP head, and then gives way to the transport's. */
  #awaitAnswer({ url, transport }: StreamRequest): { promise: Promise<void>; scan: Scan } {
    let settle: (refusal?: Error) => void;
    const promise = new Promise<void>((resolve, reject) => {
      settle = (refusal) => (refusal ? reject(refusal) : resolve());
    });
    this.#socket.on('error', (error) => settle(unreachable(url, causeOf(error))));
    this.#socket.on('close', () => settle(unreachable(url, 'it closed the connection')));
    const scan: Scan = (bytes) => {
      const headEnd = bytes.indexOf('\r\n\r\n');
      if (headEnd < 0) return 0;
      const body = bytes.subarray(headEnd + 4);
      const status = Number(bytes.toString('latin1', 9, 12));
      if (status !== (transport === 'ws' ? 101 : 200)) {
        settle(refusalFromHttp(url, status, body.toString()));
        this.#socket.destroy();
        return bytes.length;
      }
      settle();
      this.#socket.setTimeout(0);
      this.#scan = transport === 'ws' ? scanWebSocket : scanEventStream;
      return headEnd + 4 + this.#scan(body, this);
    };
    return { promise, scan };
  }
}

function dial({ protocol, hostname, port }: URL, callback: (length: number) => boolean): Socket {
  const host = bareHost(hostname);
  const options = { host, noDelay: true, onread: { buffer: READ_BUFFER, callback } };
  if (protocol === 'http:') return connect({ ...options, port: Number(port || 80) });
  const servername = isIP(host) ? undefined : host;
  return connectSecurely({ ...options, port: Number(port || 443), servername });
}

function requestText(request: StreamRequest): string {
  const { host, pathname, search } = new URL(request.url + request.path);
  const isWebSocket = request.transport === 'ws';
  const headers = {
    host,
    ...headersOf(request),
    ...(request.lastEventId && { 'last-event-id': request.lastEventId }),
    ...(isWebSocket && {
      connection: 'Upgrade',
      upgrade: 'websocket',
      'sec-websocket-version': '13',
      'sec-websocket-key': KEY,
    }),
  };
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  // Under HTTP/1.0 no proxy may cut an event stream into chunks.
  return `GET ${pathname}${search} HTTP/${isWebSocket ? '1.1' : '1.0'}\r\n${lines.join('')}\r\n`;
}
