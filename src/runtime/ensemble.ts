import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { transfer } from 'comlink';
import { ACTOR_NAMES, type ActorName, NEIGHBOURS } from './actor.js';
import { Counters } from './counters.js';
import { SharedGeneration } from './generation.js';
import type { Client } from './host.js';
import { ignore } from './log.js';
import type { Place, Placed } from './placement.js';
import type { Settings } from './settings.js';

/** The running actors and the channels between them. */
export class Ensemble {
  readonly generation = new SharedGeneration();
  readonly counters = new Counters();
  readonly #running = new Map<ActorName, Placed>();
  readonly #stopped = new WeakSet<Placed>();
  readonly #settings: Settings;
  readonly #manualTimeMs: number | undefined;

  constructor(settings: Settings, manualTimeMs?: number) {
    this.#settings = settings;
    this.#manualTimeMs = manualTimeMs;
  }

  get running(): ReadonlyMap<ActorName, Placed> {
    return this.#running;
  }

  /** Loads an actor's code. Several can load at once, and then start in order. */
  place(name: ActorName, place: Place): Placed {
    return place({
      name,
      settings: this.#settings,
      generation: this.generation.memory,
      counters: this.counters.memory,
      manualTimeMs: this.#manualTimeMs,
    });
  }

  /** Lets the actor call its neighbours, starts it, and only then lets them call it. */
  async start(name: ActorName, placed: Placed): Promise<unknown> {
    for (const callee of NEIGHBOURS[name]) {
      if (this.#running.has(callee)) await this.#join(name, placed, callee);
    }
    const started = await placed.host.start();
    this.#running.set(name, placed);
    void placed.ended.then(() => this.#running.get(name) === placed && this.#running.delete(name));
    for (const [callerName, caller] of this.#running) {
      // A caller that has just died is joined again when it restarts.
      if (NEIGHBOURS[callerName].includes(name))
        await this.#join(callerName, caller, name).catch(ignore);
    }
    return started;
  }

  /** Opens a channel to a running actor, and returns the calling end. */
  async channelTo(name: ActorName, caller: Client = 'outside'): Promise<MessagePort> {
    const { port1, port2 } = new MessageChannel();
    const callee = this.#running.get(name);
    if (callee)
      await callee.host.answer(caller, transfer(port2, [port2])).catch(() => port1.close());
    else port2.close();
    return port1;
  }

  async stop(name: ActorName): Promise<void> {
    const placed = this.#running.get(name);
    if (!placed) return;
    this.#running.delete(name);
    this.#stopped.add(placed);
    await placed.host.stop().catch(ignore);
    await placed.kill();
  }

  wasStopped(placed: Placed): boolean {
    return this.#stopped.has(placed);
  }

  /** The gateway goes first and the journal last, so that every accepted write is finished. */
  async stopAll(): Promise<void> {
    for (const name of ACTOR_NAMES.toReversed()) await this.stop(name);
  }

  async #join(name: ActorName, caller: Placed, callee: ActorName): Promise<void> {
    const port = await this.channelTo(callee, name);
    await caller.host.connect(callee, transfer(port, [port]));
  }
}
