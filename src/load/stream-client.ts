import { randomBytes } from 'node:crypto';
import { connect, isIP, type Socket } from 'node:net';
import type { Writable } from 'node:stream';
import { connect as connectSecurely, TLSSocket } from 'node:tls';
import * as ws from 'ws';
import { headersOf } from '../client/http.js';
import { causeOf, refusalFromHttp, unreachable } from '../client/refusal.js';
import { bareHost } from '../protocol/routes.js';
import type { Plan, Target } from './plan.js';

export interface StreamRequest extends Target {
  /** With its query. */
  path: string;
  transport: Plan['transport'];
  lastEventId?: string;
}

type OnMessage = (payload: Buffer) => void;

/** `ws` exports its frame reader and writer, but its types leave them out. */
const { Receiver, Sender } = ws as unknown as {
  Receiver: new (options: object) => Writable;
  Sender: new (
    socket: Socket,
  ) => Record<'send' | 'pong', (data: unknown, options: unknown) => void>;
};

const BLANK_LINE = Buffer.from('\n\n');
const HANDSHAKE_MS = 30_000;
const KEY = randomBytes(16).toString('base64');
/** Each read is dealt with before the next begins, so all the sockets of a thread share one buffer. */
const READ_BUFFER = Buffer.allocUnsafeSlow(1024 * 1024);

/** A stream's client at its cheapest: `ws` reads the frames, but no Readable stands before it. */
export class StreamClient {
  /** Resolves when the server has accepted the request. */
  readonly opened: Promise<void>;
  readonly #socket: Socket;
  #take!: (bytes: Buffer) => void;

  constructor(request: StreamRequest, onMessage: OnMessage) {
    const { url, transport } = request;
    const socket = (this.#socket = dial(new URL(url), (length) => {
      this.#take(READ_BUFFER.subarray(0, length));
      return true;
    }));
    this.opened = new Promise((resolve, reject) => {
      socket.on('error', (error) => reject(unreachable(url, causeOf(error))));
      socket.on('close', () => reject(unreachable(url, 'it closed the connection')));
      let answer = Buffer.alloc(0);
      this.#take = (bytes) => {
        answer = Buffer.concat([answer, bytes]);
        const headEnd = answer.indexOf('\r\n\r\n');
        if (headEnd < 0) return;
        const body = answer.subarray(headEnd + 4);
        const status = Number(answer.toString('latin1', 9, 12));
        if (status !== (transport === 'ws' ? 101 : 200)) {
          reject(refusalFromHttp(url, status, body.toString()));
          return void socket.destroy();
        }
        resolve();
        socket.setTimeout(0);
        this.#take = transport === 'ws' ? frameReader(socket, onMessage) : eventReader(onMessage);
        this.#take(body);
      };
    });
    socket.setTimeout(HANDSHAKE_MS, () => socket.destroy(new Error('no answer')));
    socket.write(requestText(request));
  }

  get isClosed(): boolean {
    return this.#socket.destroyed;
  }

  send(text: string): void {
    new Sender(this.#socket).send(text, { fin: true, mask: true });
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
}

function frameReader(socket: Socket, onMessage: OnMessage): (bytes: Buffer) => void {
  const receiver = new Receiver({ skipUTF8Validation: true })
    .on('message', onMessage)
    .on('ping', (payload: Buffer) => new Sender(socket).pong(Buffer.from(payload), true))
    .on('error', (error) => socket.destroy(error));
  return (bytes) => {
    receiver.write(bytes);
    // The next read overwrites these bytes. To copy all of them, and not just the start of a frame
    // that ws holds on to, takes more time than a whole crowd has.
    const { _buffers: held } = receiver as unknown as { _buffers: Buffer[] };
    if (held.at(-1)?.buffer === bytes.buffer) held.push(Buffer.from(held.pop() as Buffer));
  };
}

/** Hands over each event of an event stream, wherever the reads end. */
export function eventReader(onMessage: OnMessage): (bytes: Buffer) => void {
  let rest: Buffer = Buffer.alloc(0);
  return (bytes) => {
    rest = rest.length > 0 ? Buffer.concat([rest, bytes]) : bytes;
    for (let end; (end = rest.indexOf(BLANK_LINE)) >= 0; rest = rest.subarray(end + 2))
      onMessage(rest.subarray(0, end));
    if (rest.buffer === bytes.buffer) rest = Buffer.from(rest);
  };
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
