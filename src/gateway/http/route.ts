import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Upgrade } from '../transports.js';

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  query: URLSearchParams;
}

/** Every path is a fixed string, so routing is one look-up. Handlers refuse by throwing. */
export interface Route {
  method: 'GET' | 'POST';
  path: string;
  answer: (exchange: Exchange) => Promise<void> | void;
  upgrade?: (upgrade: Upgrade, query: URLSearchParams) => Promise<void> | void;
}
