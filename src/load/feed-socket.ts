import { WebSocket } from 'ws';
import { headersOf } from '../client/http.js';
import { causeOf, refusalFromHttp, unreachable } from '../client/refusal.js';
import { BoardcastError, refusalFrom } from '../protocol/errors.js';
import type { Message } from '../protocol/messages.js';
import type { Input, OperationName, Output } from '../protocol/operations/index.js';
import type { FollowInput } from '../protocol/streams.js';
import type { Target } from './plan.js';

const HANDSHAKE_MS = 10_000;

interface Waiter {
  resolve: (result: unknown) => void;
  reject: (error: Error) => void;
}

/** A bare `/feed/ws`. The client would blur a measurement: it retries, and adds request ids. */
export class FeedSocket {
  onPong: ((tripMs: number) => void) | undefined;
  readonly #socket: WebSocket;
  readonly #calls = new Map<string | number, Waiter>();
  readonly #listeners = new Map<string | undefined, (message: Message) => void>();
  #lastNumber = 0;

  private constructor(socket: WebSocket) {
    this.#socket = socket;
    socket.on('message', (data: Buffer) => this.#receive(JSON.parse(data.toString()) as Message));
    socket.on('pong', (sentAt) => this.onPong?.(performance.now() - Number(sentAt)));
    socket.on('close', () => {
      for (const { reject } of this.#calls.values()) reject(closed());
      this.#calls.clear();
    });
  }

  static open(target: Target): Promise<FeedSocket> {
    const socket = new WebSocket(`${target.url}/feed/ws?encoding=json`, {
      headers: headersOf(target),
      handshakeTimeout: HANDSHAKE_MS,
      perMessageDeflate: false,
    });
    return new Promise((resolve, reject) => {
      socket.on('open', () => resolve(new FeedSocket(socket)));
      socket.on('error', (error) => reject(unreachable(target.url, causeOf(error))));
      socket.on('unexpected-response', (_request, response) => {
        let body = '';
        response.on('data', (text: Buffer) => (body += text.toString()));
        response.on('close', () => {
          reject(refusalFromHttp(target.url, response.statusCode ?? 0, body));
          socket.terminate();
        });
      });
    });
  }

  call<Name extends OperationName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    return new Promise((resolve, reject) => {
      if (this.#socket.readyState !== WebSocket.OPEN) throw closed();
      const call = ++this.#lastNumber;
      this.#calls.set(call, { resolve: resolve as Waiter['resolve'], reject });
      this.#socket.send(JSON.stringify({ op: 'call', call, name, input }));
    });
  }

  /** Resolves when the stream is ready. */
  subscribe(stream: FollowInput, listener: (message: Message) => void = () => {}): Promise<void> {
    return new Promise((resolve, reject) => {
      const sub = String(++this.#lastNumber);
      this.#listeners.set(sub, (message) => {
        if (message.event === 'stream.ready') resolve();
        if (message.event === 'stream.error') reject(refusalFrom(message.data));
        listener(message);
      });
      this.#socket.send(JSON.stringify({ op: 'subscribe', sub, ...stream }));
    });
  }

  ping(): void {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.ping(String(performance.now()));
  }

  close(): void {
    this.#socket.terminate();
  }

  #receive(message: Message): void {
    if (message.event !== 'call.result' && message.event !== 'call.error') {
      return this.#listeners.get(message.sub)?.(message);
    }
    const waiter = this.#calls.get(message.data.call);
    this.#calls.delete(message.data.call);
    if (message.event === 'call.result') waiter?.resolve(message.data.result);
    else waiter?.reject(refusalFrom(message.data.error));
  }
}

function closed(): BoardcastError {
  return new BoardcastError('unavailable', 'the connection to the server closed');
}
