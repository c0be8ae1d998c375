import type { WebSocket } from 'ws';
import { lazily } from '../common/lazy.js';
import type { OpenSocket, RequestHttp } from './transport.js';

const REFUSAL_CHARACTERS = 16_384;
const CLOSE_TIMEOUT_MS = 500;

/**
 * Not `fetch`, whose first use takes longer than all the rest of a short command. A stream's
 * iterator, and the `signal` of a request, would still add a tenth to a hook.
 */
export const requestHttp: RequestHttp = async (url, { body, signal, ...options }) => {
  const { request } = await (url.startsWith('https:') ? import('node:https') : import('node:http'));
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const sent = request(url, options, (response) => {
      const parts: Buffer[] = [];
      response.on('data', (part: Buffer) => parts.push(part)).on('error', reject);
      response.on('end', () =>
        resolve({ status: response.statusCode ?? 0, body: Buffer.concat(parts).toString() }),
      );
    });
    const abort = (): void => void sent.destroy(signal.reason as Error);
    signal.addEventListener('abort', abort);
    sent.on('close', () => signal.removeEventListener('abort', abort));
    sent.on('error', reject).end(body);
  });
};

/** A program that only makes calls doesn't pay for it. */
const loadWs = lazily(() => import('ws'));

export const openSocket: OpenSocket = (url, headers, listeners) => {
  let socket: WebSocket | undefined;
  let isClosed = false;

  loadWs()
    .then(({ WebSocket }) => {
      if (isClosed) return;
      // A snapshot is as large as its board, so inbound messages have no limit of their own.
      socket = new WebSocket(url, { headers, perMessageDeflate: false, maxPayload: 0 });
      socket.on('open', () => listeners.onOpen());
      socket.on('message', (data: Buffer) => listeners.onText(data.toString()));
      socket.on('error', (fault) => listeners.onEnd({ fault }));
      socket.on('close', () => listeners.onEnd({ fault: 'the connection closed' }));
      socket.on('unexpected-response', (_request, response) => {
        let body = '';
        response.setEncoding('utf8');
        response.on('data', (text: string) => (body = (body + text).slice(0, REFUSAL_CHARACTERS)));
        response.on('close', () => listeners.onEnd({ status: response.statusCode ?? 0, body }));
      });
    })
    .catch((fault: unknown) => listeners.onEnd({ fault }));

  return {
    send: (text) => socket?.send(text),
    close() {
      isClosed = true;
      socket?.close();
      setTimeout(() => socket?.terminate(), CLOSE_TIMEOUT_MS).unref();
    },
  };
};
