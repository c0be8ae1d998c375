import { simulate, sleep } from '../../src/runtime/index.js';
import { Cluster } from './cluster.js';

const LATE_MS = 60;

/** The simulation's time and chance, for what lies around the actors: disks, sockets and users. */
class World {
  constructor({ clock, random }) {
    this.clock = clock;
    this.random = random;
  }

  get nowMs() {
    return this.clock.now();
  }

  below = (limit) => Math.floor(this.random() * limit);
  pick = (items) => items[this.below(items.length)];
  chance = (share) => this.random() < share;
  after = (delayMs, run) => this.clock.after(delayMs, run);
  sleep = (delayMs) => sleep(this.clock, delayMs);

  /** Mostly prompt, and now and then long enough to be overtaken by many other things. */
  delayMs() {
    return this.chance(0.05) ? this.below(LATE_MS) : this.below(3);
  }

  /** Delivers in order, as a TCP connection does. */
  lane() {
    let lastMs = 0;
    return (run) => {
      lastMs = Math.max(lastMs, this.nowMs + this.delayMs());
      this.after(lastMs - this.nowMs, run);
    };
  }
}

/** Plays `story(world, cluster)` on the server's own table of actors. */
export function play(story, { seed = 0, tamper, mailboxLimit } = {}) {
  let world, cluster;
  const children = (surroundings) => {
    world = new World(surroundings);
    cluster = new Cluster(world, tamper);
    return cluster.children();
  };
  const scenario = (system) => {
    cluster.system = system;
    return story(world, cluster);
  };
  return simulate(children, scenario, {
    seed,
    mailboxLimit,
    data: Cluster.data(),
    delayMs: LATE_MS,
    limitMs: 60_000,
  });
}
