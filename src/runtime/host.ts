// One place's actors with their pipes. It is the same on a thread of its own and off it.
import type { ActorContext, Child, Definition, ErrorClass, Report } from './actor.js';
import { Pipes } from './pipe.js';
import { type Clock, ScopedClock, sleep } from './clock.js';
import { type Generation, GenerationCounts } from './generation.js';
import { Responder, type ResponderOwner, type Request } from './responder.js';
import { currentSignal, type Home, Instance, type Search } from './instance.js';
import { Keys } from './keys.js';
import type { Limits, Link } from './link.js';
import { ManualClock, settle, type Settled } from './manual-time.js';
import { packError, type Parcel } from './parcel.js';
import type { Platform, Port } from './platform.js';
import { seededRandom } from './random.js';
import { refTo, Route } from './ref.js';
import { RESTART } from './restarts.js';
import { RunQueue } from './run-queue.js';
import { type Place, placesOf, statsOf } from './stats.js';

/** All that a host must know, in a form that can be sent to a thread. */
export interface HostPlan {
  place: Place;
  places: Place[];
  data: unknown;
  generation: SharedArrayBuffer;
  limits: Limits;
  seed: string | undefined;
  /** The time that the system's manual clocks share. */
  manualTime: Float64Array | undefined;
}

/** How the supervisor speaks to a host. */
export interface Control {
  /** Answers with the error, if it could not. */
  start(): Promise<Parcel | undefined>;
  /** Takes the calling end of a pipe to a neighbour's place. */
  connect(callee: string, port: Port): Promise<void>;
  /** Takes the answering end of a pipe from a caller. */
  accept(caller: string, port: Port): Promise<void>;
  settle(): Promise<Settled>;
  /** Answers whether the key had an actor, once that is back. */
  crash(key: string): Promise<boolean>;
  stop(): Promise<void>;
}

export interface HostListener {
  report: Report;
  /** Hears of an error that no caller could be given, and must end the host. */
  onFault: (error: unknown) => void;
}

export class Host implements Control, Home, ResponderOwner {
  readonly child: Child;
  readonly place: Place;
  readonly limits: Limits;
  readonly errors: readonly ErrorClass[] | undefined;
  readonly isSerial: boolean;
  readonly pipes: Pipes;
  readonly runQueue: RunQueue;
  readonly clock: ScopedClock;
  readonly actorClock: Clock;
  readonly #plan: HostPlan;
  readonly #listener: HostListener;
  readonly #shared: Pick<ActorContext, 'generation' | 'stats' | 'receive'>;
  readonly #routes = new Map<string, Route>();
  /** The neighbours whose every place can be reached. */
  readonly #connected = new Set<string>();
  readonly #responders = new Map<string, Responder>();
  /** By key. An actor that is not keyed has the empty one. */
  readonly #instances = new Map<string, Instance>();
  readonly #keys: Keys | undefined;
  #lives = 0;
  /** Messages that a simulation holds back. */
  #staggered = 0;
  #isClosed = false;

  constructor(child: Child, plan: HostPlan, platform: Platform, listener: HostListener) {
    const { place, places, limits, manualTime } = plan;
    const { report, onFault } = listener;
    this.child = child;
    this.place = place;
    this.limits = limits;
    this.errors = child.actor.errors;
    this.isSerial = child.serial ?? place.isKeyed;
    this.pipes = new Pipes(platform);
    this.runQueue = new RunQueue(this.pipes, place);
    this.clock = new ScopedClock(platform.clock, onFault);
    this.actorClock = manualTime ? new ManualClock(manualTime) : platform.clock;
    this.#plan = plan;
    this.#listener = listener;
    this.#keys = place.isKeyed ? new Keys(this, this.#instances, report) : undefined;
    this.#shared = {
      generation: this.#generation(),
      stats: (actor) => statsOf(places, actor),
      receive: () => this.#receive(),
    };
    const onDown = ({ callee }: Link): void => this.#review(callee.actor);
    const owner = { name: place.name, pipes: this.pipes, limits, report, onDown };
    for (const it of child.neighbours ?? [])
      this.#routes.set(it.name, new Route(owner, it, placesOf(places, it.name)));
  }

  async start(): Promise<Parcel | undefined> {
    if (this.#keys) return undefined;
    const instance = new Instance(this, '');
    this.#instances.set('', instance);
    return instance.start().then(() => undefined, packError);
  }

  async connect(callee: string, port: Port): Promise<void> {
    const { actor } = this.#plan.places.find(({ name }) => name === callee) as Place;
    this.#routes.get(actor)?.connect(callee, port);
    this.#review(actor);
  }

  async accept(caller: string, port: Port): Promise<void> {
    if (this.#isClosed) return port.close();
    const responder = this.#responders.get(caller) ?? new Responder(this, caller);
    this.#responders.set(caller, responder);
    responder.accept(port);
  }

  settle(): Promise<Settled> {
    return settle(this.actorClock as ManualClock, this.pipes, () => this.runQueue.isIdle);
  }

  async crash(key: string): Promise<boolean> {
    const instance = this.#instances.get(key);
    if (instance) await this.#keys?.restart(instance, RESTART.backoffMs);
    return instance !== undefined;
  }

  async stop(): Promise<void> {
    await Promise.all(Array.from(this.#responders.values(), (responder) => responder.drain()));
    while (this.#staggered > 0) await sleep(this.clock, 1);
    const stopping = (it: Instance): Promise<void> | [] =>
      (this.#keys ? this.#keys.stop(it) : it.stop()) ?? [];
    await Promise.all([...this.#instances.values()].flatMap(stopping));
    // The answers to the calls that it has just finished leave first.
    await this.clock.yield();
    this.pipes.flush();
    this.#close();
  }

  /** Ends a host that has no thread to end: it is heard no more, and none of its timers runs. */
  async kill(): Promise<void> {
    this.#close();
    await Promise.all(Array.from(this.#instances.values(), (instance) => instance.end()));
  }

  deliver(request: Request): void {
    const { stagger } = this.pipes.platform;
    if (!stagger || !this.#keys) return this.#instanceOf(request).deliver(request);
    this.#staggered += 1;
    stagger(`${this.place.actor} ${request.key}`, () => {
      this.#staggered -= 1;
      this.runQueue.now();
      if (!this.#isClosed && request.state === 'waiting')
        this.#instanceOf(request).deliver(request);
    });
  }

  search(request: Request, search?: unknown): void {
    this.#instances.get(request.key)?.search(request, search as Search | undefined);
  }

  onFault(instance: Instance, error: unknown): void {
    if (this.#keys) return this.#keys.died(instance, error);
    if (instance.isEnded) return;
    // What it sent before the fault still goes out.
    this.runQueue.end();
    this.pipes.flush();
    this.#listener.onFault(error);
  }

  connectedNeighbours(): string[] {
    return [...this.#routes.keys()].filter((name) => this.#connected.has(name));
  }

  contextOf(instance: Instance): ActorContext {
    const { data, seed } = this.#plan;
    const { generation, stats, receive } = this.#shared;
    const { key, clock } = instance;
    const own = this.#keys ? `${seed} ${key} ${this.#lives++}` : seed;
    const random = seed === undefined ? Math.random : seededRandom(own as string);
    const ref: ActorContext['ref'] = (neighbour, its) =>
      refTo(this.#routeTo(neighbour), instance, its);
    return { data, key, clock, random, generation, ref, signal: currentSignal, stats, receive };
  }

  #instanceOf({ key }: Request): Instance {
    return this.#instances.get(key) ?? (this.#keys as Keys).make(key);
  }

  #routeTo({ name }: Definition): Route {
    const route = this.#routes.get(name);
    if (!route) throw new TypeError(`the ${name} is no neighbour of the ${this.place.actor}`);
    return route;
  }

  /** Tells the actors if a neighbour has come or gone. */
  #review(name: string): void {
    const isWhole = this.#routes.get(name)?.isWhole ?? false;
    if (isWhole === this.#connected.has(name)) return;
    this.#connected[isWhole ? 'add' : 'delete'](name);
    for (const instance of this.#instances.values())
      instance.notify(isWhole ? 'neighbourUp' : 'neighbourDown', name);
  }

  #receive(): void {
    for (const pipe of this.pipes.toCallers) pipe.pull();
    this.runQueue.runAll();
  }

  #generation(): Generation {
    const { places, generation } = this.#plan;
    const names = [...new Set(places.map(({ actor }) => actor))];
    const counts = new GenerationCounts(names, this.pipes.platform.futex, generation);
    return {
      advance: () => {
        this.pipes.flushRequests();
        return counts.advance(this.place.actor);
      },
      count: (actor) => counts.count(actor),
      changed: (seen, actor) => this.clock.unlessEnded(counts.changed(seen, actor)),
    };
  }

  #close(): void {
    this.#isClosed = true;
    this.runQueue.end();
    this.clock.end();
    this.#keys?.end();
    for (const pipe of this.pipes.toCallers) pipe.close();
    for (const { links } of this.#routes.values()) for (const link of links) link.close();
  }
}
