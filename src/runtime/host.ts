import {
  type Actor,
  type ActorContext,
  call,
  type Child,
  defineActor,
  type Definition,
  type Ref,
} from './actor.js';
import { type Channel, Channels, type Port, stopwatchMs, type Transport } from './channel.js';
import { type Clock, ManualClock, ScopedClock } from './clock.js';
import { type Futex, GenerationCounts } from './generation.js';
import { Link, serve } from './link.js';
import { seededRandom } from './random.js';
import { Stats } from './stats.js';

/** What the runtime takes from the machine. A simulation gives it a simulated one. */
export interface Platform {
  clock: Clock;
  transport: Transport;
  futex: Futex;
}

/** All that a host must know, in a form that can be sent to a thread. */
export interface HostPlan {
  name: string;
  /** Of all the actors, in the order of their places in shared memory. */
  names: string[];
  data: unknown;
  generation: SharedArrayBuffer;
  stats: SharedArrayBuffer;
  mailboxLimit: number;
  seed: string | undefined;
  /** Gives the actor a manual clock that stands at this time. */
  manualTimeMs: number | undefined;
}

/** How the supervisor speaks to a host. */
export const HOST = defineActor('host', {
  startActor: call<() => void>(),
  /** Takes the calling end of a channel to a neighbour. */
  connect: call<(neighbour: string, port: Port) => void>(),
  /** Takes the answering end of a channel from a caller. */
  accept: call<(caller: string, port: Port) => void>(),
  advanceClock: call<(stepMs: number) => void>(),
  stopActor: call<() => void>(),
});

/** Keeps one actor and its channels. It is the same on a thread of its own and off it. */
export class Host implements Actor<typeof HOST> {
  readonly #child: Child;
  readonly #plan: HostPlan;
  readonly #platform: Platform;
  readonly #onFault: (error: unknown) => void;
  readonly #stats: Stats;
  readonly #manualClock: ManualClock | undefined;
  readonly #clock: ScopedClock;
  readonly #channels: Channels;
  readonly #links = new Map<string, Link>();
  readonly #callers = new Map<string, Channel>();
  #actor: Actor<Definition> | undefined;
  #isEnding = false;

  /** `onFault` hears of an error that no caller could be given, and must end the actor. */
  constructor(child: Child, plan: HostPlan, platform: Platform, onFault: (error: unknown) => void) {
    this.#child = child;
    this.#plan = plan;
    this.#platform = platform;
    this.#onFault = onFault;
    this.#stats = new Stats(plan.names, plan.stats);
    if (plan.manualTimeMs !== undefined) this.#manualClock = new ManualClock(plan.manualTimeMs);
    this.#clock = new ScopedClock(this.#manualClock ?? platform.clock, onFault);
    this.#channels = new Channels(platform.transport, this.#clock);
    for (const neighbour of child.neighbours ?? []) this.#link(neighbour);
  }

  async startActor(): Promise<void> {
    const { name, methods } = this.#child.actor;
    // What was posted to a predecessor will never be received.
    this.#stats.add(name, 'lost', this.#stats.of(name).mailboxDepth);
    const actor = (this.#actor = await this.#child.create(this.#context()));
    if (this.#isEnding) return actor.dispose?.();
    const missing = Object.keys(methods).find((method) => !(method in actor));
    if (missing) throw new TypeError(`the ${name} declares ${missing}, and doesn't have it`);
    await actor.start?.();
    for (const [neighbour, link] of this.#links)
      if (link.isConnected) actor.neighbourUp?.(neighbour);
  }

  connect(neighbour: string, port: Port): void {
    this.#links.get(neighbour)?.connect(port);
    this.#actor?.neighbourUp?.(neighbour);
  }

  accept(caller: string, port: Port): void {
    const { actor: definition } = this.#child;
    // What a dead caller left unread is heard now, and not after its successor has spoken.
    this.#callers.get(caller)?.receive();
    this.#callers.get(caller)?.close();
    const onArrived = (count: number, postedAtMs: number): void => {
      const waitedMs = count * (stopwatchMs() - postedAtMs);
      this.#stats.add(definition.name, 'received', count);
      this.#stats.add(definition.name, 'mailboxMicroseconds', waitedMs * 1000);
    };
    const end = { channels: this.#channels, port };
    const options = { onArrived, onFault: this.#onFault };
    this.#callers.set(caller, serve(definition, this.#actor ?? {}, end, options));
  }

  advanceClock(stepMs: number): void {
    this.#manualClock?.advance(stepMs);
  }

  async stopActor(): Promise<void> {
    this.#isEnding = true;
    await this.#actor?.stop?.();
    // The answers to the calls that it has just finished leave first.
    await this.#clock.yield();
    this.#channels.flush();
    this.#channels.close();
  }

  /** Ends an actor that has no thread to end: it is heard no more, and none of its timers runs. */
  async kill(): Promise<void> {
    const wasEnding = this.#isEnding;
    this.#isEnding = true;
    this.#clock.end();
    this.#channels.close();
    if (!wasEnding) await this.#actor?.dispose?.();
  }

  #link(neighbour: Definition): void {
    const { name } = neighbour;
    const link = new Link(neighbour, this.#channels, {
      mailboxLimit: this.#plan.mailboxLimit,
      onPosted: (count) => this.#stats.add(name, 'posted', count),
      onDown: () => this.#isEnding || this.#actor?.neighbourDown?.(name),
      onFault: this.#onFault,
    });
    this.#links.set(name, link);
  }

  #context(): ActorContext {
    const { name, names, data, seed, generation } = this.#plan;
    const counts = new GenerationCounts(names, this.#platform.futex, generation);
    return {
      data,
      clock: this.#clock,
      random: seed === undefined ? Math.random : seededRandom(seed),
      generation: {
        advance: () => {
          this.#channels.flushRequests();
          return counts.advance(name);
        },
        count: (actor) => counts.count(actor),
        changed: (seen, actor) => this.#clock.unlessEnded(counts.changed(seen, actor)),
      },
      ref: <Defined extends Definition>(neighbour: Defined) => {
        const link = this.#links.get(neighbour.name);
        if (!link) throw new TypeError(`the ${neighbour.name} is no neighbour of the ${name}`);
        return link.ref as Ref<Defined>;
      },
      stats: (actor) => this.#stats.of(actor),
      receive: () => this.#channels.receive(),
    };
  }
}
