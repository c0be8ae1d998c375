import { Board } from '../../src/board/board.js';
import { Builder } from '../../src/builder/builder.js';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { Dispatcher } from '../../src/gateway/dispatcher.js';
import { Connections } from '../../src/gateway/fan-out/connections.js';
import { FanOut } from '../../src/gateway/fan-out/fan-out.js';
import { neighboursOf } from '../../src/gateway/neighbours.js';
import { runTask } from '../../src/journal/feed/bulk.js';
import { Journal } from '../../src/journal/journal.js';
import { Store } from '../../src/journal/store/store.js';
import { Monitor } from '../../src/monitor/monitor.js';
import { BoardcastError } from '../../src/protocol/errors.js';
import { ACTOR_NAMES } from '../../src/runtime/actor.js';
import { Counters } from '../../src/runtime/counters.js';
import { MemoryDisk } from './memory-tables.js';

const SETTINGS = { refreshMs: 700, idleMs: 500, retainMs: 3_600_000, heartbeatMs: 15_000 };

/** The gateway without its HTTP server: followers are handed connections directly. */
class BareGateway {
  constructor({ clock, neighbour }) {
    this.neighbours = neighboursOf(neighbour);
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

  linked(name) {
    if (name === 'builder') this.fanOut.restart();
  }
}

/** The real actors, joined by ports that delay, and restarted as the supervisor restarts them. */
export class Cluster {
  disk;
  /** Every signal that any monitor has issued, by epoch. */
  signals = new Map();
  /** Faults that are no refusal. There should be none. */
  crashes = [];
  #world;
  #tamper;
  #running = new Map();
  #newest = new Map();
  #counts = { all: 0, board: 0, journal: 0, monitor: 0 };
  #sleepers = [];
  #counters = new Counters();

  /** `tamper` sees, and may change, the arguments of every call between actors. */
  constructor(world, tamper) {
    this.#world = world;
    this.#tamper = tamper;
    this.disk = new MemoryDisk(world);
  }

  get gateway() {
    return this.#running.get('gateway').actor;
  }

  get store() {
    return new Store(this.disk.open({ isAlive: true }));
  }

  async start() {
    await Store.begin(this.disk.open({ isAlive: true }), 'simulated');
    await this.#startMissing();
  }

  async crash(name) {
    this.#kill(name);
    if (name === 'board' || name === 'journal') this.#advance(name);
    await this.#world.sleep(this.#world.below(100));
    for (const derived of ['builder', 'monitor']) this.#kill(derived);
    await this.#startMissing();
  }

  async #startMissing() {
    for (const name of ACTOR_NAMES.filter((each) => !this.#running.has(each))) {
      const life = { name, isAlive: true, unanswered: new Set(), lanes: new Map() };
      this.#newest.set(name, life);
      life.actor = this.#create(life);
      await life.actor.start?.();
      this.#running.set(name, life);
      for (const other of this.#running.values()) other.actor.linked?.(name);
    }
  }

  #kill(name) {
    const life = this.#running.get(name);
    if (!life) return;
    life.isAlive = false;
    this.#running.delete(name);
    for (const fail of life.unanswered) fail();
  }

  #create(life) {
    const world = this.#world;
    const surroundings = {
      settings: SETTINGS,
      clock: world.clockFor(life),
      random: world.random,
      counters: this.#counters,
      generation: {
        advance: (mover) => this.#advance(mover),
        count: (mover = 'all') => this.#counts[mover],
        movedFrom: async (seen) => {
          if (seen === this.#counts.all)
            await new Promise((wake) => this.#sleepers.push({ life, wake }));
        },
      },
      neighbour: (callee) =>
        new Proxy(
          {},
          {
            get:
              (_, method) =>
              (...values) =>
                this.#call(life, callee, method, values),
          },
        ),
    };
    if (life.name !== 'journal') {
      const Actor = { board: Board, monitor: Monitor, builder: Builder, gateway: BareGateway };
      return new Actor[life.name](surroundings);
    }
    const store = new Store(this.disk.open(life));
    const run = (name, input) =>
      new Promise((go) => surroundings.clock.after(world.delayMs(), go)).then(() =>
        runTask(store, { name, input }),
      );
    return new Journal(surroundings, store, { run, close: async () => {} });
  }

  #advance(mover) {
    this.#counts[mover] += 1;
    for (const { life, wake } of this.#sleepers.splice(0)) {
      this.#world.clockFor(life).after(this.#world.delayMs(), wake);
    }
    return ++this.#counts.all;
  }

  #call(caller, name, method, values) {
    return new Promise((resolve, reject) => {
      if (!caller.isAlive) return;
      const gone = () =>
        new BoardcastError('unavailable', `the ${name} is not running`, { actor: name });
      const callee = this.#running.get(name);
      if (!callee) throw gone();
      if (!caller.lanes.has(callee))
        caller.lanes.set(callee, [this.#world.lane(), this.#world.lane()]);
      const [there, back] = caller.lanes.get(callee);
      const reply = (settle, outcome) => {
        if (callee.unanswered.delete(fail)) back(() => caller.isAlive && settle(outcome));
      };
      const fail = () => reply(reject, gone());
      callee.unanswered.add(fail);

      const sent = structuredClone(values);
      this.#tamper?.(method, sent);
      there(() => {
        // A host closes a dead caller's channel when its successor opens one.
        if (!callee.isAlive || this.#newest.get(caller.name) !== caller) return;
        void (async () => callee.actor[method](...sent))().then(
          (result) => {
            if (method === 'cut') this.#witness(result);
            reply(resolve, structuredClone(result));
          },
          (error) => {
            if (!(error instanceof BoardcastError)) this.crashes.push(error);
            reply(reject, error);
          },
        );
      });
    });
  }

  #witness(reports) {
    for (const { epoch, signals } of reports.values()) {
      this.signals.set(epoch, [...(this.signals.get(epoch) ?? []), ...signals]);
    }
  }
}
