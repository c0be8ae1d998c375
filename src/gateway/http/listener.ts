import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type Server,
  type ServerOptions,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Socket } from 'node:net';
import { ignore, logFault } from '../../common/log.js';
import { asRefusal, BoardcastError, invalid, messageOf } from '../../protocol/errors.js';
import { credentialsOf } from '../access/credentials.js';
import type { Permit, RequestLimiter } from '../access/fair-limiter.js';
import type { Keyring } from '../access/keyring.js';
import { refuseUpgrade, sendRefusal } from './json.js';
import { answerPreflight, type Origins } from './origins.js';
import type { RequestLog, Visit } from './request-log.js';
import type { Exchange, Route, Upgrade } from './route.js';

/** Lets thousands of clients connect at once. The kernel may allow fewer. */
const CONNECT_BACKLOG = 16_384;

type Arrival = Omit<Upgrade, 'grant'>;

/** What decides whether a request comes in. */
export interface Guards {
  origins: Origins;
  keyring: Keyring;
  permits: RequestLimiter;
  timeoutMs: number;
}

/** The HTTP server: it admits a request, finds its route, and words any refusal. */
export class Listener {
  readonly #server: Server;
  readonly #routes: Map<string, Route>;
  readonly #guards: Guards;
  readonly #log: RequestLog;
  readonly #unanswered = new Set<ServerResponse>();

  constructor(routes: Route[], guards: Guards, log: RequestLog) {
    this.#log = log;
    this.#guards = guards;
    this.#routes = new Map(routes.map((route) => [`${route.method} ${route.path}`, route]));
    const options = { ...timeoutsFor(guards.timeoutMs), shouldUpgradeCallback: opensWebSocket };
    this.#server = createServer(options);
    this.#server.on('request', (request, response) => void this.#answer(request, response));
    this.#server.on(
      'upgrade',
      (request, socket, head) => void this.#upgrade({ request, socket, head }),
    );
  }

  /** Returns the port. */
  async listen(host: string, port: number): Promise<number> {
    try {
      await once(this.#server.listen({ host, port, backlog: CONNECT_BACKLOG }), 'listening');
    } catch (error) {
      const isTaken = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
      const cause = isTaken ? 'it is already in use' : messageOf(error);
      throw new BoardcastError('unavailable', `can't listen on port ${port} of ${host}: ${cause}`);
    }
    this.#server.on('error', (error) => logFault('accepting a connection failed', error));
    return (this.#server.address() as AddressInfo).port;
  }

  stopAccepting(): void {
    this.#server.close();
  }

  refuseUnanswered(error: BoardcastError): void {
    for (const response of this.#unanswered) {
      if (!response.headersSent) sendRefusal(response, error);
    }
  }

  dropAll(): void {
    this.#server.closeAllConnections();
    this.#log.flush();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { origins, permits, timeoutMs } = this.#guards;
    const visit: Visit = { request, startMs: performance.now() };
    let permit: Permit | undefined;
    this.#unanswered.add(response);
    dropIfUnread(response, timeoutMs);
    try {
      const isShared = origins.share(request.headers, response);
      if (isShared && request.method === 'OPTIONS')
        return answerPreflight(request.headers, response);
      const { route, query, grant } = await this.#admit(visit);
      permit = permits.begin(request, grant);
      await route.answer({ request, response, query, grant, onWait: permit.startWaiting });
    } catch (thrown) {
      if (response.writableEnded) return;
      visit.refusal = refusalFor(thrown);
      if (response.headersSent) response.destroy();
      else sendRefusal(response, visit.refusal);
    } finally {
      permit?.end();
      this.#unanswered.delete(response);
      this.#log.answered(visit, response.statusCode);
    }
  }

  async #upgrade(upgrade: Arrival): Promise<void> {
    const { request, socket, head } = upgrade;
    if (!opensWebSocket(request)) return this.#decline(upgrade);
    const visit: Visit = { request, startMs: performance.now() };
    socket.on('error', ignore);
    try {
      const { route, query, grant } = await this.#admit(visit);
      if (!route.upgrade) throw invalid('Upgrade', `${route.path} is not a WebSocket`);
      await route.upgrade({ request, socket, head, grant }, query);
      // ws answers a malformed handshake by itself, and hangs up.
      this.#log.answered(visit, socket.writable ? 101 : 400);
    } catch (thrown) {
      visit.refusal = refusalFor(thrown);
      this.#log.answered(visit, visit.refusal.status);
      refuseUpgrade(socket, visit.refusal);
    }
  }

  /**
   * Java's client offers HTTP/2 on every request, and a Node without `shouldUpgradeCallback` takes
   * that for an upgrade. Read again without the offer, it is ordinary.
   */
  #decline({ request, socket, head }: Arrival): void {
    const { method, url, httpVersion, headersDistinct } = request;
    const lines = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
      name === 'upgrade' ? [] : values.map((value) => `${name}: ${value}\r\n`),
    );
    const start = `${method} ${url} HTTP/${httpVersion}\r\n${lines.join('')}\r\n`;
    socket.unshift(Buffer.concat([Buffer.from(start, 'latin1'), head]));
    this.#server.emit('connection', socket);
  }

  async #admit(visit: Visit): Promise<{ route: Route } & Pick<Exchange, 'query' | 'grant'>> {
    const { method, url = '', headers } = visit.request;
    this.#guards.origins.refuseForeign(headers);
    const mark = url.includes('?') ? url.indexOf('?') : url.length;
    // Node leaves the body out of an answer to HEAD.
    const name = `${method === 'HEAD' ? 'GET' : method} ${url.slice(0, mark)}`;
    const route = (visit.route = this.#routes.get(name));
    if (!route) throw new BoardcastError('not_found', `there is no route ${name}`);
    const credentials = route.access === 'public' ? {} : credentialsOf(visit.request);
    const grant = (visit.grant = await this.#guards.keyring.grantFor(credentials));
    if (route.access !== 'public') grant.require(route.access, name);
    return { route, grant, query: new URLSearchParams(url.slice(mark + 1)) };
  }
}

/** A handshake has no body. For one that has, Node 26 would hand over a stream that is no socket. */
function opensWebSocket({ headers }: IncomingMessage): boolean {
  const hasBody = 'transfer-encoding' in headers || Number(headers['content-length']) > 0;
  return headers.upgrade?.toLowerCase() === 'websocket' && !hasBody;
}

function refusalFor(thrown: unknown): BoardcastError {
  if (!(thrown instanceof BoardcastError)) logFault('a request failed', thrown);
  return asRefusal(thrown);
}

// How long an HTTP client may keep the server waiting. Streams have a sweep of their own.
/** Node counts from the connect, so these also end a connection that never sends a byte. */
export function timeoutsFor(timeoutMs: number): ServerOptions {
  return {
    headersTimeout: timeoutMs,
    requestTimeout: 2 * timeoutMs,
    connectionsCheckingInterval: Math.ceil(timeoutMs / 6),
    // Longer than most clients and proxies keep a connection, so that it is they who close it.
    keepAliveTimeout: Math.ceil((timeoutMs * 13) / 6),
  };
}

/** Node has no limit for an answer that isn't read. One that is slow to come is left alone. */
export function dropIfUnread(response: ServerResponse, timeoutMs: number): void {
  response.setTimeout(timeoutMs).on('timeout', dropIfStuck);
}

function dropIfStuck(socket: Socket): void {
  if (socket.writableLength > 0) socket.destroy();
}
