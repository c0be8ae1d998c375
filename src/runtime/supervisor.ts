import { ActorError, type Child, type Definition, type Ref } from './actor.js';
import { Channels, type Port, transfer } from './channel.js';
import { type Clock, finishesWithin, ScopedClock } from './clock.js';
import { GenerationCounts } from './generation.js';
import type { HostPlan, Platform } from './host.js';
import { Link } from './link.js';
import { type ActorHandle, inThisThread, nodePlatform, onThread, raise } from './placement.js';
import { type ActorStats, Stats } from './stats.js';
import {
  type ActorSystem,
  type SupervisorEvent,
  type SystemOptions,
  ThreadsLeft,
} from './system.js';
import { Watchdog } from './watchdog.js';

const MAILBOX_LIMIT = 32_768;
const STOP_MS = 1_000;
/** After the last has been told to stop, this long for all the threads to be gone. */
const EXIT_MS = 500;
const CRASH_LOOP = { deaths: 6, withinMs: 30_000 };
const FIRST_BACKOFF_MS = 50;
/** The name under which the program itself calls an actor. No actor can have it. */
const OUTSIDE = '';

/** Starts the children in order, and keeps them running until `stop`. */
export async function startActors<Defined extends readonly Definition[], Data = undefined>(
  children: { readonly [Index in keyof Defined]: Child<Defined[Index], Data> },
  options: SystemOptions<Data> = {},
): Promise<ActorSystem> {
  return new Supervisor(children as readonly Child[], options, nodePlatform).start();
}

/** Runs the actors, joins them by channels, and brings back any that dies. */
export class Supervisor implements ActorSystem {
  readonly closed: Promise<Error | undefined>;
  readonly #children: readonly Child[];
  readonly #options: SystemOptions;
  readonly #platform: Platform;
  readonly #clock: ScopedClock;
  readonly #names: string[];
  readonly #generation: GenerationCounts;
  readonly #stats: Stats;
  readonly #watchdog: Watchdog;
  readonly #links = new Map<string, Link>();
  readonly #running = new Map<string, ActorHandle>();
  /** Every life that has not ended: loading, running or on its way out. */
  readonly #alive = new Map<ActorHandle, string>();
  readonly #lives = new Map<string, number>();
  #manualTimeMs: number | undefined;
  #recentDeaths = 0;
  #failedRestarts = 0;
  #restarting: Promise<void> = Promise.resolve();
  #isStopping = false;
  #close!: (failure?: Error) => void;

  constructor(children: readonly Child[], options: SystemOptions, platform: Platform) {
    const names = children.map(({ actor }) => actor.name);
    const twice = names.find((name, index) => names.indexOf(name) !== index);
    if (twice !== undefined) throw new TypeError(`two actors are named ${twice}`);
    const neighbours = children.flatMap((child) => child.neighbours ?? []);
    this.#names = [...new Set([...names, ...neighbours.map(({ name }) => name)])];
    this.#children = children;
    this.#options = options;
    this.#platform = platform;
    this.#manualTimeMs = options.manualTimeMs;
    this.#clock = new ScopedClock(platform.clock, raise);
    this.#generation = new GenerationCounts(this.#names, platform.futex);
    this.#stats = new Stats(this.#names);
    const beatsOf = (name: string): number => this.stats(name).beats;
    this.#watchdog = new Watchdog(
      { clock: this.#clock, beatsOf, stuckMs: options.stuckMs },
      (...stuck) => this.#giveUpOn(...stuck),
    );
    const channels = new Channels(platform.transport, platform.clock);
    for (const { actor } of children) this.#links.set(actor.name, this.#linkTo(actor, channels));
    this.closed = new Promise<Error | undefined>((resolve) => (this.#close = resolve)).then(
      (failure) => this.#stopAll(failure),
    );
  }

  async start(): Promise<this> {
    try {
      await this.#startMissing();
      return this;
    } catch (error) {
      await this.stop();
      throw (await this.closed) ?? error;
    }
  }

  /** An actor that isn't among the children is never running. */
  ref<Defined extends Definition>(actor: Defined): Ref<Defined> {
    const { transport, clock } = this.#platform;
    const link = this.#links.get(actor.name) ?? this.#linkTo(actor, new Channels(transport, clock));
    return link.ref as Ref<Defined>;
  }

  stats(name: string): ActorStats {
    return this.#stats.of(name);
  }

  generation(name?: string): number {
    return this.#generation.count(name);
  }

  async advance(stepMs: number): Promise<void> {
    if (this.#manualTimeMs === undefined) throw new TypeError('advance needs manualTimeMs');
    this.#manualTimeMs += stepMs;
    for (const { host } of this.#running.values()) await host.advanceClock(stepMs);
  }

  async crash(name: string): Promise<void> {
    const handle = this.#running.get(name);
    if (!handle) throw new ActorError('not_running', name);
    // Taken off first, so that a test may do this more often than a crash loop may go round.
    this.#running.delete(name);
    handle.kill();
    await handle.ended;
    this.#restartLater(FIRST_BACKOFF_MS);
    while (!this.#isWhole && !this.#isStopping) await Promise.race([this.#restarting, this.closed]);
    if (this.#isStopping) throw (await this.closed) ?? new ActorError('not_running', name);
  }

  async stop(): Promise<void> {
    this.#giveUp(undefined);
    await this.closed;
  }

  get #isWhole(): boolean {
    return this.#running.size === this.#children.length;
  }

  #linkTo(actor: Definition, channels: Channels): Link {
    return new Link(actor, channels, {
      mailboxLimit: this.#options.mailboxLimit ?? MAILBOX_LIMIT,
      onPosted: (count) => this.#stats.add(actor.name, 'posted', count),
      onFault: raise,
    });
  }

  /** The threads load their code at once, and then start in order. */
  async #startMissing(): Promise<void> {
    const missing = this.#children.filter(({ actor }) => !this.#running.has(actor.name));
    const loading = new Map(missing.map((child) => [child, this.#load(child)]));
    try {
      for (const [child, handle] of loading) {
        if (this.#isStopping) return;
        await this.#start(child, handle);
        loading.delete(child);
      }
    } finally {
      for (const handle of loading.values()) handle.kill();
      await Promise.all(Array.from(loading.values(), ({ ended }) => ended));
    }
  }

  #load(child: Child): ActorHandle {
    const { name } = child.actor;
    const life = this.#lives.get(name) ?? 0;
    this.#lives.set(name, life + 1);
    const { data, seed, heapMb, mailboxLimit = MAILBOX_LIMIT } = this.#options;
    const plan: HostPlan = {
      name,
      names: this.#names,
      data,
      generation: this.#generation.memory,
      stats: this.#stats.memory,
      mailboxLimit,
      seed: seed === undefined ? undefined : `${seed} ${name} ${life}`,
      manualTimeMs: this.#manualTimeMs,
    };
    const { thread } = child;
    const handle = thread
      ? onThread(thread, plan, heapMb)
      : inThisThread(child, plan, this.#platform);
    this.#alive.set(handle, name);
    if (thread) this.#watchdog.watch(name, 'starting');
    void handle.ended.then(() => {
      this.#alive.delete(handle);
      if (![...this.#alive.values()].includes(name)) this.#watchdog.forget(name);
    });
    return handle;
  }

  /** Lets the actor call its neighbours, starts it, and only then lets them call it. */
  async #start(child: Child, handle: ActorHandle): Promise<void> {
    const { name } = child.actor;
    try {
      for (const neighbour of child.neighbours ?? [])
        await this.#join(name, handle, neighbour.name);
      await Promise.race([handle.host.startActor(), handle.ended]);
      if (!this.#alive.has(handle)) throw new ActorError('not_running', name);
    } catch (error) {
      // If its thread has died, the call knows only that it is not running.
      const isGone = error instanceof ActorError && error.actor === name;
      if (isGone) throw new Error(`the ${name} died as it started: ${await handle.ended}`);
      throw child.actor.mapError?.(error as Error) ?? error;
    }
    const port = await this.#channelTo(handle, OUTSIDE);
    this.#links.get(name)?.connect(port);
    this.#watch(child, handle);
    for (const { actor, neighbours = [] } of this.#children) {
      const caller = this.#running.get(actor.name);
      // A caller that has just died is joined again when it restarts.
      if (caller && neighbours.some((neighbour) => neighbour.name === name))
        await this.#join(actor.name, caller, name).catch(() => {});
    }
  }

  async #join(name: string, caller: ActorHandle, calleeName: string): Promise<void> {
    const callee = this.#running.get(calleeName);
    if (callee) await caller.host.connect(calleeName, await this.#channelTo(callee, name));
  }

  /** Returns the calling end, which is closed already if the callee has died meanwhile. */
  async #channelTo(callee: ActorHandle, caller: string): Promise<Port> {
    const { port1, port2 } = this.#platform.transport.createPorts();
    const movable = (port: Port): Port => transfer(port, [port as never]);
    try {
      await callee.host.accept(caller, movable(port2));
    } catch {
      port2.close();
    }
    return movable(port1);
  }

  #watch({ actor: { name }, thread }: Child, handle: ActorHandle): void {
    this.#running.set(name, handle);
    if (thread && this.#alive.has(handle)) this.#watchdog.watch(name, 'running');
    if (this.#lives.get(name) !== 1) {
      this.#stats.add(name, 'restarts');
      this.#options.onEvent?.({ type: 'restarted', actor: name });
    }
    void handle.ended.then((cause) => {
      if (this.#running.get(name) !== handle) return;
      this.#running.delete(name);
      this.#failed({ type: 'died', actor: name, cause });
    });
  }

  #failed(event: SupervisorEvent & { cause: string }): void {
    if (this.#isStopping) return;
    this.#options.onEvent?.(event);
    this.#recentDeaths += 1;
    this.#clock.after(CRASH_LOOP.withinMs, () => (this.#recentDeaths -= 1));
    // Restarts that are slow to fail would never fill the window.
    const deaths = Math.max(this.#recentDeaths, this.#failedRestarts + 1);
    if (deaths < CRASH_LOOP.deaths) return this.#restartLater(FIRST_BACKOFF_MS * 2 ** (deaths - 1));
    const last = `${event.cause} (the ${event.actor})`;
    this.#giveUp(`giving up on a crash loop, after ${deaths} failures; the last: ${last}`);
  }

  #restartLater(backoffMs: number): void {
    this.#restarting = this.#restarting.then(async () => {
      await sleep(this.#clock, backoffMs);
      if (!this.#isStopping && !this.#isWhole) await this.#restart();
    });
  }

  async #restart(): Promise<void> {
    try {
      for (const { actor, restartOn } of this.#children.toReversed()) {
        if (restartOn === 'any-death') await this.#stopOrKill(actor.name, STOP_MS);
      }
      if (!this.#isStopping) await this.#startMissing();
      this.#failedRestarts = 0;
    } catch (error) {
      this.#failedRestarts += 1;
      const actor = this.#names.find((name) => !this.#running.has(name)) ?? '';
      const cause = error instanceof Error ? error.message : String(error);
      this.#failed({ type: 'restart_failed', actor, cause });
    }
  }

  /** It is not restarted: a thread that is stuck outside JavaScript can't even be ended. */
  #giveUpOn(name: string, stillMs: number): void {
    this.#giveUp(`the ${name} is stuck: its thread has not turned for ${stillMs / 1000} s`);
    for (const [handle, its] of this.#alive) if (its === name) handle.kill();
  }

  #giveUp(reason: string | undefined): void {
    this.#isStopping = true;
    this.#close(reason === undefined ? undefined : new Error(reason));
  }

  async #stopAll(failure: Error | undefined): Promise<Error | undefined> {
    const { clock } = this.#platform;
    this.#clock.end();
    let dueMs = clock.monotonic();
    for (const { actor, stopMs = STOP_MS } of this.#children.toReversed()) {
      await this.#stopOrKill(actor.name, (dueMs += stopMs) - clock.monotonic());
    }
    for (const handle of this.#alive.keys()) handle.kill();
    const allEnded = Promise.all(Array.from(this.#alive.keys(), ({ ended }) => ended));
    await finishesWithin(clock, dueMs + EXIT_MS - clock.monotonic(), allEnded);
    return this.#alive.size > 0 ? new ThreadsLeft([...this.#alive.values()], failure) : failure;
  }

  async #stopOrKill(name: string, timeoutMs: number): Promise<void> {
    const handle = this.#running.get(name);
    if (!handle) return;
    this.#running.delete(name);
    const stopped = Promise.resolve(handle.host.stopActor());
    const isInTime = await finishesWithin(this.#platform.clock, timeoutMs, stopped);
    if (!isInTime) this.#options.onEvent?.({ type: 'stop_timed_out', actor: name });
    handle.kill();
  }
}

function sleep(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}
