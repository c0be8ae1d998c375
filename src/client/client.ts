import { invalid } from '../protocol/errors.js';
import { DEFAULT_PROJECT } from '../protocol/names.js';
import { DEFAULT_PORT } from '../protocol/routes.js';
import { type Call, callsOver, type Settings } from './calls.js';
import { sendOverHttp } from './http.js';
import { LiveConnection } from './live-connection.js';
import { SYSTEM_TIMING, type Timing } from './timing.js';

export interface ClientOptions {
  /** By default `http://127.0.0.1:7420`. A page passes `location.origin`. */
  url?: string;
  /** For calls and subscriptions that name none; by default `default`. */
  project?: string;
  /** For writes that name none. */
  agent?: string;
  /** Sent as a Bearer header, never in a URL. A function is asked at each request. */
  token?: string | (() => string | undefined);
  /** For calls that give none; by default 0. */
  retries?: number;
  /** For calls that give none; by default 30,000. */
  timeoutMs?: number;
  timing?: Timing;
}

export class BoardcastClient {
  readonly url: string;
  readonly project: string;
  readonly agent: string | undefined;

  /** Calls an operation over HTTP. A refusal, or a server out of reach, is a `BoardcastError`. */
  readonly call: Call;

  readonly #settings: Settings;

  constructor(options: ClientOptions = {}) {
    this.url = baseUrlOf(options.url ?? `http://127.0.0.1:${DEFAULT_PORT}`);
    this.project = options.project ?? DEFAULT_PROJECT;
    this.agent = options.agent;
    const { token } = options;
    const fixed = typeof token === 'function' ? undefined : checkedToken(token);
    this.#settings = {
      url: this.url,
      project: this.project,
      agent: this.agent,
      get token() {
        return typeof token === 'function' ? checkedToken(token()) : fixed;
      },
      retries: options.retries ?? 0,
      timeoutMs: options.timeoutMs ?? 30_000,
      timing: options.timing ?? SYSTEM_TIMING,
    };
    this.call = callsOver(sendOverHttp(this.#settings), this.#settings);
  }

  /** Opens a live connection, which keeps a Node process running until it is closed. */
  connect(): LiveConnection {
    return new LiveConnection(this.#settings);
  }
}

/** Keeps a path, under which a proxy may serve the board. */
function baseUrlOf(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw invalid('url', `${JSON.stringify(text)} is not of the form http://HOST:PORT`);
  }
  return url.origin + url.pathname.replace(/\/+$/, '');
}

/** Such a header would fail later, as if the server were down, and perhaps quote the secret. */
function checkedToken(text: string | undefined): string | undefined {
  const token = text?.trim() || undefined;
  if (token && /[^ -~]/.test(token)) throw invalid('token', 'must be printable ASCII');
  return token;
}
