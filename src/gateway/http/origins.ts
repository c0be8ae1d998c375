import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import type { Settings } from '../../contracts/settings.js';
import { BoardcastError } from '../../protocol/errors.js';
import { bareHost, isLoopback, isWildcard } from '../../protocol/routes.js';

/** Keeps out web pages of other sites, and those that point a name of their own at this server. */
export class Origins {
  readonly #hosts: Set<string>;
  readonly #origins: Set<string>;
  readonly #isOnEveryAddress: boolean;
  /** Nearly every request has the same one. */
  #lastOwnHost: string | undefined;

  constructor(settings: Pick<Settings, 'host' | 'allowHosts' | 'allowOrigins'>) {
    const { host, allowHosts, allowOrigins } = settings;
    const own = urlOf(`http://${isIP(host) === 6 ? `[${host}]` : host}`);
    this.#hosts = new Set([own?.hostname ?? host, ...allowHosts]);
    this.#origins = new Set(allowOrigins);
    this.#isOnEveryAddress = isWildcard(host);
  }

  refuseForeign({ host = '', origin }: IncomingHttpHeaders): void {
    if (host === this.#lastOwnHost && origin === undefined) return;
    const asked = urlOf(`http://${host}`);
    if (!asked || !this.#isOwnName(asked.hostname)) throw foreign('Host', host);
    this.#lastOwnHost = host;
    if (origin === undefined || this.#origins.has(origin)) return;
    const page = urlOf(origin);
    if (!page || !isSameServer(page, asked)) throw foreign('Origin', origin);
  }

  /** Lets the page of an allowed origin read the answer. Returns whether it is one. */
  share({ origin }: IncomingHttpHeaders, response: ServerResponse): boolean {
    if (origin === undefined || !this.#origins.has(origin)) return false;
    response.setHeader('Access-Control-Allow-Origin', origin);
    response.setHeader('Access-Control-Allow-Credentials', 'true');
    response.setHeader(
      'Access-Control-Expose-Headers',
      'Mcp-Session-Id, Retry-After, WWW-Authenticate',
    );
    response.setHeader('Vary', 'Origin');
    return true;
  }

  #isOwnName(name: string): boolean {
    if (isLoopback(name) || this.#hosts.has(name)) return true;
    // Only a name can be pointed elsewhere. An address can't.
    return this.#isOnEveryAddress && isIP(bareHost(name)) !== 0;
  }
}

/** An allowed origin may send any header: MCP names some after a tool's parameters. */
export function answerPreflight(headers: IncomingHttpHeaders, response: ServerResponse): void {
  response.setHeader('Access-Control-Allow-Methods', 'GET, POST, DELETE');
  response.setHeader(
    'Access-Control-Allow-Headers',
    headers['access-control-request-headers'] ?? 'Authorization',
  );
  response.setHeader('Access-Control-Max-Age', 600);
  response.writeHead(204).end();
}

function isSameServer(page: URL, asked: URL): boolean {
  if (!isLoopback(asked.hostname))
    return /^https?:$/.test(page.protocol) && page.host === asked.host;
  return page.protocol === 'http:' && isLoopback(page.hostname) && page.port === asked.port;
}

function urlOf(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url?.username === '' ? url : undefined;
}

function foreign(header: string, value: string): BoardcastError {
  const remedy = `see --allow-${header.toLowerCase()}`;
  const message = `the ${header} ${JSON.stringify(value)} is not allowed (${remedy})`;
  return new BoardcastError('forbidden', message);
}
