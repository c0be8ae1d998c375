import { Counters } from '../../src/contracts/counters.js';
import { BUILDER } from '../../src/contracts/actors.js';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { Dispatcher, neighboursOf } from '../../src/gateway/dispatcher.js';
import { Connections } from '../../src/gateway/fan-out/connections.js';
import { FanOut } from '../../src/gateway/fan-out/fan-out.js';
import { runTask } from '../../src/journal/feed/bulk.js';
import { Journal } from '../../src/journal/journal.js';
import { Store } from '../../src/journal/store/store.js';
import { BoardcastError } from '../../src/protocol/errors.js';
import { Supervisor } from '../../src/runtime/supervisor.js';
import { ACTORS, row } from '../../src/server/actors.js';
import { Board } from '../../src/board/board.js';
import { Builder } from '../../src/builder/builder.js';
import { Monitor } from '../../src/monitor/monitor.js';
import { MemoryDisk } from './memory-tables.js';
import { simulatedPlatform } from './platform.js';

const SETTINGS = {
  refreshMs: 700,
  idleMs: 500,
  retainMs: 3_600_000,
  heartbeatMs: 15_000,
  logLevel: 'error',
};

/** The gateway without its HTTP server: followers are handed connections directly. */
class BareGateway {
  constructor({ clock, ref }) {
    this.neighbours = neighboursOf(ref);
    const dispatcher = new Dispatcher(this.neighbours);
    this.dispatcher = {
      call: (name, input) => dispatcher.call(name, input, { grant: fullGrant() }),
    };
    this.connections = new Connections(clock, SETTINGS.heartbeatMs);
    this.fanOut = new FanOut(this.neighbours.builder, clock);
  }

  deliver(delivery) {
    this.fanOut.deliver(delivery);
    return this.connections.plumbing.flusher.flushed();
  }

  connectionCounts() {}

  learnTokens() {}

  neighbourUp(name) {
    if (name === BUILDER.name) this.fanOut.restart();
  }
}

/** The server's own table of actors under its own supervisor, on a simulated machine. */
export class Cluster {
  disk;
  gateway;
  /** Every signal that any monitor has passed on, by epoch. */
  signals = new Map();
  /** Faults that are no refusal. There should be none. */
  crashes = [];
  #world;
  #tamper;
  #supervisor;

  /** `tamper` sees, and may change, the arguments of every message between actors. */
  constructor(world, tamper) {
    this.#world = world;
    this.#tamper = tamper;
    this.disk = new MemoryDisk(world);
  }

  get store() {
    return new Store(this.disk.open({ isAlive: true }));
  }

  async start() {
    await Store.begin(this.disk.open({ isAlive: true }), 'simulated');
    // The table loads each class when it is needed, which would take real time.
    const create = {
      journal: (context) => this.#journal(context),
      board: (context) => new Board(context),
      monitor: (context) => new Monitor(context),
      builder: (context) => new Builder(context),
      gateway: (context) => (this.gateway = new BareGateway(context)),
    };
    const rows = ACTORS.map(({ actor, create: _real, ...rules }) =>
      row(actor, (context) => this.#watched(actor, create[actor.name](context)), rules),
    );
    const options = {
      data: { settings: SETTINGS, counters: new Counters().memory },
      seed: this.#world.random(),
      onEvent: (event) => event.cause && this.crashes.push(new Error(event.cause)),
    };
    this.#supervisor = await new Supervisor(rows, options, simulatedPlatform(this.#world)).start();
  }

  crash(name) {
    return this.#supervisor.crash(name);
  }

  #journal(context) {
    const life = { isAlive: true };
    const store = new Store(this.disk.open(life));
    const run = (name, input) =>
      new Promise((go) => context.clock.after(this.#world.delayMs(), go)).then(() =>
        runTask(store, { name, input }),
      );
    const journal = new Journal(context, store, { run, close: async () => {} });
    // As when its thread is ended, a commit that is under way may or may not happen.
    return Object.assign(journal, { dispose: () => void (life.isAlive = false) });
  }

  #watched(definition, actor) {
    for (const method of Object.keys(definition.methods)) {
      const real = actor[method].bind(actor);
      const note = (error) => {
        if (!(error instanceof BoardcastError)) this.crashes.push(error);
        throw error;
      };
      actor[method] = (...values) => {
        if (definition === BUILDER && method === 'push') this.#witness(...values);
        this.#tamper?.(method, values);
        try {
          const answer = real(...values);
          return answer?.catch?.(note) ?? answer;
        } catch (error) {
          return note(error);
        }
      };
    }
    return actor;
  }

  #witness({ projects }) {
    for (const { epoch, signals } of projects.values()) {
      this.signals.set(epoch, [...(this.signals.get(epoch) ?? []), ...signals]);
    }
  }
}
