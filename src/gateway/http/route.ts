import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Grant, Need } from '../access/grant.js';

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  query: URLSearchParams;
  /** What the caller may do. On a public route it may be nothing. */
  grant: Grant;
  /** To be called before it waits for long, so that it no longer counts as work. */
  onWait: () => void;
}

export interface Upgrade {
  request: IncomingMessage;
  socket: Duplex;
  head: Buffer;
  grant: Grant;
}

/** Every path is a fixed string, so routing is one look-up. Handlers refuse by throwing. */
export interface Route {
  method: 'GET' | 'POST' | 'DELETE';
  path: string;
  /** Checked before a handler runs. Projects and agent names are checked where they are read. */
  access: 'public' | Need;
  answer: (exchange: Exchange) => Promise<void> | void;
  upgrade?: (upgrade: Upgrade, query: URLSearchParams) => Promise<void> | void;
}
