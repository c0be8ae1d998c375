import { Logger } from '../common/log.js';
import { BUILDER, type Context, type GATEWAY } from '../contracts/actors.js';
import type { Settings } from '../contracts/settings.js';
import type { Delivery } from '../contracts/streams.js';
import { BoardcastError, stopping } from '../protocol/errors.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import type { StoredToken } from '../domain/tokens/schema.js';
import { isLoopback } from '../protocol/routes.js';
import type { ConnectionCounts } from '../protocol/runtime.js';
import { type Actor, every, finishesWithin, stopwatchMs, systemClock } from '../runtime/index.js';
import { FairLimiter, RequestLimiter, TurnBudget } from './access/fair-limiter.js';
import { Keyring } from './access/keyring.js';
import { sessionRoutes } from './access/session-routes.js';
import { Dispatcher, neighboursOf } from './dispatcher.js';
import { Connections } from './fan-out/connections.js';
import { dismissIfDue, FanOut } from './fan-out/fan-out.js';
import { WriterPool } from './fan-out/writer-pool.js';
import { adminRoutes } from './http/admin-routes.js';
import { Listener } from './http/listener.js';
import { operationRoutes } from './http/operation-routes.js';
import { Origins } from './http/origins.js';
import { pageRoutes } from './http/page-routes.js';
import { RequestLog } from './http/request-log.js';
import type { Route } from './http/route.js';
import { statusRoutes } from './http/status-routes.js';
import { streamRoutes } from './http/stream-routes.js';
import type { Services } from './services.js';

const ANSWERS_MS = 1_500;
const GOODBYE_MS = 1_000;
const SESSION_SWEEP_MS = 60_000;
/**
 * When the writes to a crowd take this long, the next pass may begin, and the sockets whose turn has
 * not come get both in one write. A change then waits for one round of the sockets, and not for two.
 * Sooner would cost the clients more, since they pay for each message.
 */
const OVERLAP = { afterMs: 300, bytes: LIMITS.liveBytesPerConnection / 2 };

/** Holds every connection, and no state of the board's. */
export class Gateway implements Actor<typeof GATEWAY> {
  readonly routes: Route[];
  readonly #services: Services;
  readonly #listener: Listener;
  /** The most that one subscriber may have been given, and not yet been written. */
  #unwrittenBytes = 0;

  /** `surfaces` add the routes of layers that the gateway may not import. */
  constructor(context: Context, surfaces: ((services: Services) => Route[])[] = []) {
    const { clock, settings, ref } = context;
    const neighbours = neighboursOf(ref);
    const keyring = new Keyring(
      settings.data,
      () => clock.now(),
      settings.nats && (() => neighbours.journal.latestTokens()),
    );
    every(clock, SESSION_SWEEP_MS, () => {
      if (keyring.endExpiredSessions()) this.#dismissEnded();
    });
    const writers = new WriterPool(settings.writers);
    this.#services = {
      ...context,
      neighbours,
      keyring,
      limiter: new FairLimiter(),
      budget: new TurnBudget(clock),
      dispatcher: new Dispatcher(neighbours),
      connections: new Connections(clock, settings.heartbeatMs, writers),
      writers,
      fanOut: new FanOut(neighbours.builder, clock),
    };
    this.routes = [
      ...sessionRoutes(keyring, neighbours.journal),
      ...operationRoutes(this.#services.dispatcher),
      ...streamRoutes(this.#services),
      ...statusRoutes(this.#services),
      ...pageRoutes(),
      ...surfaces.flatMap((routesOf) => routesOf(this.#services)),
      ...adminRoutes(this.#services),
    ];
    const guards = {
      origins: new Origins(settings),
      keyring,
      permits: new RequestLimiter(this.#services.limiter),
      timeoutMs: TIMES.requestTimeoutMs,
    };
    this.#listener = new Listener(this.routes, guards, new RequestLog(new Logger(settings), clock));
  }

  async start(): Promise<void> {
    const { settings, neighbours, keyring, counters } = this.#services;
    // A journal that can't be asked fails the start: a gateway that knew no tokens would be open.
    keyring.learn(await neighbours.journal.tokens());
    if (!keyring.isRequired) requireLoopbackAlone(settings);
    // The sockets of a gateway before this one went with it.
    neighbours.board.disconnect();
    const port = counters.get('port') || settings.port;
    counters.set('port', await this.#listener.listen(settings.host, port));
  }

  async deliver(delivery: Delivery): Promise<void> {
    const { fanOut, connections, counters, dispatcher, clock } = this.#services;
    const startMs = stopwatchMs();
    const { flusher, bulkFlusher } = connections.plumbing;
    const isLate = delivery.kind === 'late';
    if (isLate) await fanOut.deliverLate(delivery, () => bulkFlusher.flushed());
    const bytes = isLate ? 0 : fanOut.deliver(delivery);
    this.#unwrittenBytes += bytes;
    const written = flusher.flushed().then(() => {
      this.#unwrittenBytes -= bytes;
      counters.time('writes', startMs);
      if (delivery.writtenAtMs) dispatcher.timings.changes.recordSince(delivery.writtenAtMs);
    });
    const mayOverlap = flusher.hasCrowd && this.#unwrittenBytes < OVERLAP.bytes;
    await (mayOverlap ? finishesWithin(clock, OVERLAP.afterMs, written) : written);
  }

  connectionCounts(): ConnectionCounts {
    const { connections, fanOut } = this.#services;
    return {
      connections: connections.size,
      subscriptions: fanOut.size,
      lagging: fanOut.catchingUp,
    };
  }

  learnTokens(tokens: StoredToken[]): void {
    this.#services.keyring.learn(tokens);
    this.#dismissEnded();
  }

  #dismissEnded(): void {
    const { connections, fanOut } = this.#services;
    for (const connection of connections.all) dismissIfDue(connection, fanOut);
  }

  neighbourUp(name: string): void {
    if (name === BUILDER.name) this.#services.fanOut.restart();
  }

  async stop(): Promise<void> {
    const { dispatcher, connections, clock } = this.#services;
    this.#listener.stopAccepting();
    await finishesWithin(systemClock, ANSWERS_MS, dispatcher.stop());
    // Lets the answers that have just come be written.
    await clock.yield();
    this.#listener.refuseUnanswered(stopping());
    await connections.closeAll(stopping().message, GOODBYE_MS);
    await clock.yield();
    this.#listener.dropAll();
    await this.#services.writers.stop();
  }

  async dispose(): Promise<void> {
    this.#listener.stopAccepting();
    this.#listener.dropAll();
    for (const { transport } of this.#services.connections.all) transport.socket.destroy();
    await this.#services.writers.stop();
  }
}

function requireLoopbackAlone({ host, allowHosts }: Settings): void {
  if (isLoopback(host) && allowHosts.length === 0) return;
  const wish = isLoopback(host) ? '--allow-host' : `${host}, which is not a loopback address,`;
  const remedy = 'make one first, with `boardcast token create` on the same data folder';
  throw new BoardcastError('invalid', `serving with ${wish} needs a token: ${remedy}`);
}
