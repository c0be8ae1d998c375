import { BoardcastError, refusalFrom } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Message } from '../protocol/messages.js';
import type { ReconnectingSocket } from './reconnecting-socket.js';

interface OpenCall {
  text: string;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** The calls on a socket. One made while the socket is down waits for it; none is sent twice. */
export class SocketCalls {
  readonly #socket: ReconnectingSocket;
  readonly #open = new Map<string | number, OpenCall>();
  #lastCall = 0;

  constructor(socket: ReconnectingSocket) {
    this.#socket = socket;
  }

  async send(name: string, input: Fields, signal: AbortSignal): Promise<unknown> {
    if (this.#socket.status === 'closed') throw this.#socketError();
    const call = ++this.#lastCall;
    const text = JSON.stringify({ op: 'call', call, name, input });
    checkSize(text);
    try {
      return await new Promise((resolve, reject) => {
        this.#open.set(call, { text, resolve, reject });
        signal.addEventListener('abort', () => reject(signal.reason));
        this.#socket.send(text);
      });
    } finally {
      this.#open.delete(call);
    }
  }

  answer({ event, data }: Message<'call.result' | 'call.error'>): void {
    const call = this.#open.get(data.call);
    if (event === 'call.result') call?.resolve(data.result);
    else call?.reject(refusalFrom(data.error));
  }

  sendWaiting(): void {
    for (const { text } of this.#open.values()) this.#socket.send(text);
  }

  failAll(): void {
    for (const call of this.#open.values()) call.reject(this.#socketError());
    this.#open.clear();
  }

  #socketError(): BoardcastError {
    return this.#socket.error ?? new BoardcastError('unavailable', 'the connection is closed');
  }
}

/** The server would close the socket on it, under every other call and subscription. */
function checkSize(text: string): void {
  const limit = LIMITS.requestBytes;
  if (text.length * 3 <= limit || new TextEncoder().encode(text).length <= limit) return;
  throw new BoardcastError('too_large', `the call is over the limit of ${limit} bytes`, { limit });
}
