import { Counters } from '../../src/contracts/counters.js';
import { opened } from '../../src/common/json-text.js';
import { BUILDER } from '../../src/contracts/actors.js';
import { FairLimiter, TurnBudget } from '../../src/gateway/access/fair-limiter.js';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { Dispatcher, neighboursOf } from '../../src/gateway/dispatcher.js';
import { Connections } from '../../src/gateway/fan-out/connections.js';
import { FanOut } from '../../src/gateway/fan-out/fan-out.js';
import { runTask } from '../../src/journal/feed/bulk.js';
import { BoardJournal } from '../../src/domain/journal.js';
import { Store } from '../../src/store/store.js';
import { BoardcastError } from '../../src/protocol/errors.js';
import { ROOT } from '../../src/protocol/position.js';
import { ACTORS, row } from '../../src/server/actors.js';
import { Board } from '../../src/board/board.js';
import { Builder } from '../../src/builder/builder.js';
import { Monitor } from '../../src/monitor/monitor.js';
import { MemoryDisk } from './memory-tables.js';

export const SETTINGS = {
  refreshMs: 700,
  idleMs: 500,
  retainMs: 1_500,
  heartbeatMs: 15_000,
  memoryMb: 100,
  logLevel: 'error',
};

/** The gateway without its HTTP server: clients are handed connections directly. */
class BareGateway {
  isAlive = true;
  /** Each ends one client's socket. */
  sockets = new Set();

  constructor({ clock, ref }) {
    this.clock = clock;
    this.neighbours = neighboursOf(ref);
    this.dispatcher = new Dispatcher(this.neighbours);
    this.limiter = new FairLimiter();
    this.connections = new Connections(clock, SETTINGS.heartbeatMs);
    this.budget = new TurnBudget(clock);
    this.fanOut = new FanOut(this.neighbours.builder, clock);
  }

  start() {
    this.neighbours.board.disconnect();
  }

  async deliver(delivery) {
    const { flusher, bulkFlusher } = this.connections.plumbing;
    if (delivery.kind === 'late')
      await this.fanOut.deliverLate(delivery, () => bulkFlusher.flushed());
    else this.fanOut.deliver(delivery);
    await flusher.flushed();
  }

  connectionCounts() {}

  learnTokens() {}

  neighbourUp(name) {
    if (name === BUILDER.name) this.fanOut.restart();
  }

  dispose() {
    this.isAlive = false;
    for (const end of this.sockets) end();
  }
}

/** The server's own table of actors, with a simulated disk and no HTTP. */
export class Cluster {
  system;
  disk;
  gateway;
  /** Every signal that any monitor has passed on, by epoch. */
  signals = new Map();
  /** By epoch, the head after the latest removal. A cut has no signals while nobody watches. */
  removedThrough = new Map();
  /** By `requestId`, the offset that the journal stood at when it first answered. */
  offsets = new Map();
  /** Faults that are no refusal. There should be none. */
  crashes = [];
  /** The rare things that have happened, in words. */
  reached = new Set();
  /** By `actor.method`: what a scene puts in a message's way. It gets a function that passes it on. */
  obstacles = new Map();
  #world;
  #tamper;
  #begun;

  /** `tamper` sees, and may change, each actor's context and the arguments of every message. */
  constructor(world, tamper) {
    this.#world = world;
    this.#tamper = tamper;
    this.disk = new MemoryDisk(world);
  }

  floorOf(project) {
    return new Store(this.disk.open({ isAlive: true })).floor({ project, log: ROOT });
  }

  static data() {
    return { settings: SETTINGS, counters: new Counters().memory, deferMs: 3, sliceMs: 0 };
  }

  children() {
    // The table loads each class when it is needed, which would take real time.
    const classes = {
      journal: (context) => this.#journal(context),
      board: (context) => this.#board(context),
      monitor: (context) => new Monitor(context),
      builder: (context) => new Builder(context),
      gateway: (context) => (this.gateway = new BareGateway(context)),
    };
    const create = async (actor, real) => {
      await (this.#begun ??= Store.begin(this.disk.open({ isAlive: true }), 'simulated'));
      const context = {
        ...real,
        ref: (callee) => this.#watchedRef(actor, callee, real.ref(callee)),
      };
      this.#tamper?.('create', [context]);
      return this.#watched(actor, classes[actor.name](context));
    };
    return ACTORS.map(({ actor, create: _real, ...rules }) =>
      row(actor, (context) => create(actor, context), rules),
    );
  }

  /** As over HTTP: whatever a gateway would have said after its death is never heard. */
  async call(name, input) {
    const { gateway } = this;
    const requireAlive = () => {
      if (!gateway.isAlive) throw new BoardcastError('unavailable', 'the connection was lost');
    };
    requireAlive();
    return gateway.dispatcher
      .call(name, input, { grant: fullGrant() })
      .then(opened)
      .finally(() => {
        if (!gateway.isAlive) this.reached.add('the gateway died in a call');
        requireAlive();
      });
  }

  crash(name) {
    return this.system.crash(name);
  }

  #journal(context) {
    const life = { isAlive: true };
    const store = new Store(this.disk.open(life));
    const run = (name, input) =>
      new Promise((go) => context.clock.after(this.#world.delayMs(), go)).then(() =>
        runTask(store, { name, input }),
      );
    const journal = new BoardJournal(context, store, { run, close: async () => {} });
    const locate = journal.locate.bind(journal);
    for (const method of ['perform', 'removeProject']) {
      const real = journal[method].bind(journal);
      journal[method] = async (...values) => {
        const answer = await real(...values);
        const { project, requestId } = method === 'perform' ? JSON.parse(values[1]) : values[0];
        if (requestId && !this.offsets.has(requestId)) {
          this.offsets.set(requestId, (await locate({ project, log: ROOT }, {})).offset);
        }
        return answer;
      };
    }
    // As when its thread is ended, a commit that is under way may or may not happen.
    return Object.assign(journal, { dispose: () => void (life.isAlive = false) });
  }

  #watchedRef(caller, callee, ref) {
    const watched = Object.entries(ref).map(([method, send]) => [
      method,
      (...values) => {
        const answer = send(...values);
        answer?.catch(({ message }) => {
          if (message.includes('unanswered calls'))
            this.reached.add(`the ${caller.name} found the ${callee.name}'s mailbox full`);
        });
        return answer;
      },
    ]);
    return Object.fromEntries(watched);
  }

  #board(context) {
    const board = new Board(context);
    const [remove, projects] = [board.removeProject.bind(board), board.projects.bind(board)];
    board.removeProject = (project, agent, firstAtMs) => {
      const before = projects().length;
      remove(project, agent, firstAtMs);
      if (firstAtMs && projects().length < before) this.reached.add('a repeat finished a removal');
    };
    return board;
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
          const obstacle = this.obstacles.get(`${definition.name}.${method}`);
          const answer = obstacle ? obstacle(() => real(...values), ...values) : real(...values);
          return answer?.catch?.(note) ?? answer;
        } catch (error) {
          return note(error);
        }
      };
    }
    return actor;
  }

  #witness({ projects }) {
    for (const { epoch, signals, wasRemoved, head } of projects.values()) {
      if (wasRemoved) this.removedThrough.set(epoch, head);
      this.signals.set(epoch, [...(this.signals.get(epoch) ?? []), ...signals]);
    }
  }
}
