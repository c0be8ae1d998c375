import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';
import { lazily } from '../common/lazy.js';
import type { OpenSocket, RequestHttp } from './transport.js';

const REFUSAL_CHARACTERS = 16_384;
const CLOSE_TIMEOUT_MS = 500;

/** Not `fetch`, whose first use takes longer than all the rest of a short command. */
export const requestHttp: RequestHttp = async (url, { body, ...options }) => {
  const { request } = await (url.startsWith('https:') ? import('node:https') : import('node:http'));
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, options, resolve).on('error', reject).end(body);
  });
  let text = '';
  for await (const part of response.setEncoding('utf8')) text += part as string;
  return { status: response.statusCode ?? 0, body: text };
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
