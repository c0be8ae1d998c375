import type { MessagePort } from 'node:worker_threads';
import type { Actor, ActorName, CreateActor, Port } from './actor.js';
import { systemClock } from './clock.js';
import { getOrCreate } from './collections.js';
import { Counters } from './counters.js';
import { SharedGeneration } from './generation.js';
import { Link, serve, type Stamp } from './link.js';
import { ManualClock } from './manual-clock.js';
import { type Profiled, profileThread } from './profiler.js';
import type { Settings } from './settings.js';
import type { Stage } from './stages.js';

/** Which stage the wait in an actor's mailbox is. The gateway is sent nothing but frames. */
const STAGE_OF_MAILBOX: Partial<Record<ActorName, Stage>> = {
  board: 'mailbox',
  journal: 'mailbox',
  gateway: 'transfer',
};

export interface HostPlan {
  name: ActorName;
  settings: Settings;
  generation: SharedArrayBuffer;
  counters: SharedArrayBuffer;
  /** Gives the actor a manual clock that stands at this time. */
  manualTimeMs?: number;
}

/** Who calls an actor: a neighbour, or a test. */
export type Client = ActorName | 'outside';

/** Keeps one actor and its channels. It is the same on a thread of its own and off it. */
export class Host {
  readonly #plan: HostPlan;
  readonly #create: CreateActor;
  readonly #counters: Counters;
  readonly #manualClock: ManualClock | undefined;
  readonly #links = new Map<ActorName, Link<unknown>>();
  readonly #served = new Map<Client, MessagePort>();
  #actor: Actor | undefined;

  constructor(plan: HostPlan, create: CreateActor) {
    this.#plan = plan;
    this.#create = create;
    this.#counters = new Counters(plan.counters);
    if (plan.manualTimeMs !== undefined) this.#manualClock = new ManualClock(plan.manualTimeMs);
  }

  async start(): Promise<unknown> {
    const { name, settings, generation } = this.#plan;
    // Calls that were sent to a predecessor will never be received.
    this.#counters.set(`${name}.callsReceived`, this.#counters.get(`${name}.callsSent`));
    this.#actor = await this.#create({
      settings,
      clock: this.#manualClock ?? systemClock,
      random: Math.random,
      generation: new SharedGeneration(generation),
      counters: this.#counters,
      neighbour: <Target>(neighbour: ActorName) => this.#linkTo(neighbour).port as Port<Target>,
    });
    Object.assign(this.#actor, { profileThread } satisfies Profiled);
    return this.#actor.start?.();
  }

  /** Takes the calling end of a channel to a neighbour. */
  connect(neighbour: ActorName, port: MessagePort): void {
    this.#linkTo(neighbour).connect(port);
    this.#actor?.linked?.(neighbour);
  }

  /** Takes the answering end of a channel from a neighbour. */
  answer(caller: Client, port: MessagePort): void {
    const received = `${this.#plan.name}.callsReceived` as const;
    const stage = STAGE_OF_MAILBOX[this.#plan.name];
    port.on('message', ({ sentAtMs }: Stamp) => {
      this.#counters.add(received);
      if (stage && sentAtMs) this.#counters.time(stage, sentAtMs);
    });
    // What a dead caller left unread must not be heard after its successor has spoken.
    this.#served.get(caller)?.removeAllListeners('message').close();
    this.#served.set(caller, port);
    serve(this.#actor ?? {}, port);
  }

  advanceClock(stepMs: number): void {
    this.#manualClock?.advance(stepMs);
  }

  async stop(): Promise<void> {
    await this.#actor?.stop?.();
    // The answers to the calls that it has just finished leave first.
    await systemClock.yield();
    for (const link of this.#links.values()) link.close();
    for (const port of this.#served.values()) port.close();
  }

  #linkTo(neighbour: ActorName): Link<unknown> {
    const sent = `${neighbour}.callsSent` as const;
    const create = (): Link<unknown> => new Link(neighbour, () => this.#counters.add(sent));
    return getOrCreate(this.#links, neighbour, create);
  }
}
