import type { Actor, ActorName, Surroundings } from '../runtime/actor.js';
import { ignore } from '../runtime/log.js';
import { stopwatchMs } from '../runtime/stages.js';
import type { Delivery } from '../runtime/streams.js';
import { Dispatcher } from './dispatcher.js';
import { Connections } from './fan-out/connections.js';
import { FanOut } from './fan-out/fan-out.js';
import { Listener } from './http/listener.js';
import { operationRoutes } from './http/operation-routes.js';
import { profileRoute } from './http/profile-route.js';
import { statusRoutes } from './http/status-routes.js';
import { streamRoutes } from './http/stream-routes.js';
import { neighboursOf } from './neighbours.js';
import type { Services } from './services.js';

const GOODBYE_MS = 1_000;

/** Holds every connection, and no state of the board's. */
export class Gateway implements Actor {
  readonly #services: Services;
  readonly #listener: Listener;

  constructor(surroundings: Surroundings) {
    const { clock, settings, neighbour } = surroundings;
    const neighbours = neighboursOf(neighbour);
    this.#services = {
      ...surroundings,
      neighbours,
      dispatcher: new Dispatcher(neighbours),
      connections: new Connections(clock, settings.heartbeatMs),
      fanOut: new FanOut(neighbours.builder, clock),
    };
    this.#listener = new Listener([
      ...operationRoutes(this.#services.dispatcher),
      ...streamRoutes(this.#services),
      ...statusRoutes(this.#services),
      profileRoute(this.#services),
    ]);
  }

  /** Returns the port that it listens on. */
  async start(): Promise<number> {
    const { settings, neighbours } = this.#services;
    // The sockets of a gateway before this one went with it.
    await neighbours.board.disconnect().catch(ignore);
    return this.#listener.listen(settings.host, settings.port);
  }

  /** Resolves when the sockets have been written, which is the builder's credit for another pass. */
  async deliver(delivery: Delivery): Promise<void> {
    const { fanOut, connections, counters } = this.#services;
    const startMs = stopwatchMs();
    fanOut.deliver(delivery);
    await connections.plumbing.flusher.flushed();
    counters.time('writes', startMs);
  }

  linked(neighbour: ActorName): void {
    if (neighbour === 'builder') this.#services.fanOut.restart();
  }

  async stop(): Promise<void> {
    const { neighbours, connections } = this.#services;
    this.#listener.stopAccepting();
    await neighbours.journal.interruptWaits().catch(ignore);
    await neighbours.journal.settle().catch(ignore);
    await connections.closeAll('the server is stopping', GOODBYE_MS);
    this.#listener.dropAll();
  }
}
