// One place's actor with its pipes. It is the same on a thread of its own and off it.
import { setImmediate } from 'node:timers/promises';
import type { ActorContext, Child, Report } from './actor.js';
import { type Clock, ScopedClock } from './clock.js';
import { type Counters, generationOf } from './generation.js';
import { currentSignal, type Home, Instance, type Search } from './instance.js';
import { Link } from './link.js';
import { ManualClock, type Settled } from './manual-time.js';
import { asError, describe, Parcel } from './parcel.js';
import type { Site } from './pipe.js';
import { type Place, placesOf, statsOf } from './place.js';
import type { Platform, Port } from './platform.js';
import { seededRandom } from './random.js';
import { refTo, type Route } from './ref.js';
import { type Request, Responder } from './responder.js';
import { RunQueue } from './run-queue.js';

/** All that a host must know, in a form that can be sent to a thread. */
export interface Plan {
  place: Place;
  places: Place[];
  data: unknown;
  counters: Counters;
  limits: Site['limits'];
  seed: string | undefined;
  /** The time that the system's manual clocks share. */
  manualTime: Float64Array | undefined;
}

/** `die` ends the host, for an error that no caller could be given. */
export type Ties = { platform: Platform; report: Report; die: (error: unknown) => void };

export class Host implements Home {
  readonly child: Child;
  readonly place: Place;
  readonly limits: Site['limits'];
  readonly platform: Platform;
  readonly report: Report;
  readonly isSerial: boolean;
  readonly runQueue: RunQueue;
  readonly clock: ScopedClock;
  readonly actorClock: Clock;
  isClosed = false;
  /** By key. An actor that is not keyed has the empty one. */
  protected readonly instances = new Map<string, Instance>();
  readonly #plan: Plan;
  readonly #die: Ties['die'];
  readonly #shared: Pick<ActorContext, 'generation' | 'stats' | 'receive'>;
  readonly #routes = new Map<string, Route>();
  readonly #links: Link[];
  readonly #responders: Responder[] = [];
  #lives = 0;
  #activity = 0;

  constructor(child: Child, plan: Plan, { platform, report, die }: Ties) {
    const { place, places, manualTime } = plan;
    this.child = child;
    this.place = place;
    this.limits = plan.limits;
    this.platform = platform;
    this.report = report;
    this.isSerial = child.serial ?? place.isKeyed;
    this.runQueue = new RunQueue(platform, place, () => this.#flush());
    this.clock = new ScopedClock(platform.clock, die);
    this.actorClock = manualTime ? new ManualClock(manualTime) : platform.clock;
    this.#plan = plan;
    this.#die = die;
    this.#shared = {
      generation: generationOf(this, plan.counters, place.actor, () => this.#post(this.#links)),
      stats: (actor) => statsOf(places, actor),
      receive: () => this.#receive(),
    };
    const onDown = (link: Link): void => this.#announce('neighbourDown', link);
    for (const it of child.neighbours ?? []) {
      const links = placesOf(places, it.name).map((callee) => new Link(this, it, callee, onDown));
      this.#routes.set(it.name, links as Route);
    }
    this.#links = [...this.#routes.values()].flat();
  }

  // What the supervisor asks of it.

  /** Answers with the error, if it could not. */
  async start(): Promise<Parcel | void> {
    const instance = new Instance(this, '');
    this.instances.set('', instance);
    return instance.start().catch((error: unknown) => new Parcel([asError(error)]));
  }

  /** Takes the calling end of a pipe to a neighbour's place. */
  connect(callee: string, port: Port): void {
    const link = this.#links.find((it) => it.callee.name === callee) as Link;
    link.open(port);
    if (link.isOpen) this.#announce('neighbourUp', link);
  }

  /** Takes the answering end of a pipe from a caller. */
  accept(caller: string, port: Port): void {
    if (this.isClosed) return port.close();
    let responder = this.#responders.find((it) => it.caller === caller);
    if (!responder)
      this.#responders.push((responder = new Responder(this, this.child.actor, caller)));
    responder.open(port);
  }

  /** Does all that it can at the present manual time. */
  async settle(): Promise<Settled> {
    const clock = this.actorClock as ManualClock;
    for (const pipe of [...this.#responders, ...this.#links]) pipe.pull();
    if (clock.nextDueMs <= clock.monotonic()) clock.runNext();
    await setImmediate();
    this.#flush();
    if (clock.yielding > 0 || this.runQueue.due.size > 0) this.#activity += 1;
    return { activity: this.#activity, nextDueMs: clock.nextDueMs };
  }

  /** Answers whether the key had an actor, once that is back. */
  async crash(_key: string): Promise<boolean> {
    return false;
  }

  async stop(): Promise<void> {
    for (const link of this.#links) link.pull();
    await Promise.all(this.#responders.map((responder) => responder.drain()));
    await this.stopActors();
    // The answers to the calls that it has just finished leave first.
    await this.clock.yield();
    this.#flush();
    this.close();
  }

  /** Ends a host that has no thread to end: it is heard no more, and none of its timers runs. */
  async kill(): Promise<void> {
    this.close();
    await Promise.all(Array.from(this.instances.values(), (instance) => instance.end()));
  }

  // What its pipes and its instances ask of it.

  deliver(request: Request): void {
    this.instances.get('')?.deliver(request);
  }

  search(request: Request, search?: Search): void {
    this.instances.get(request.key)?.search(request, search);
  }

  onFault(instance: Instance, error: unknown): void {
    if (instance.isEnded) return;
    // What it sent before the fault still goes out.
    this.runQueue.isEnded = true;
    this.#flush();
    this.#die(error);
  }

  connectedNeighbours(): string[] {
    const isWhole = (name: string): unknown => this.#routes.get(name)?.every((it) => it.isOpen);
    return [...this.#routes.keys()].filter(isWhole);
  }

  contextOf(instance: Instance): ActorContext {
    const { data, seed } = this.#plan;
    const { generation, stats, receive } = this.#shared;
    const { key, clock } = instance;
    const own = seed && this.place.isKeyed ? `${seed} ${key} ${this.#lives++}` : seed;
    const random = own ? seededRandom(own) : Math.random;
    const ref: ActorContext['ref'] = ({ name }, its) =>
      refTo(this.#routeTo(name), instance, its) as never;
    return { data, key, clock, random, generation, ref, signal: currentSignal, stats, receive };
  }

  protected async stopActors(): Promise<void> {
    await Promise.all([...this.instances.values()].flatMap((it) => this.stopActor(it) ?? []));
  }

  /** One whose `stop` throws is reported, and keeps no other from stopping. */
  protected stopActor(instance: Instance): Promise<void> | undefined {
    return instance.stop()?.catch((error: unknown) => {
      const { actor, isKeyed } = this.place;
      const whose = isKeyed ? { actor, key: instance.key } : { actor };
      this.report({ type: 'died', ...whose, cause: describe(error) });
    });
  }

  protected close(): void {
    this.isClosed = this.runQueue.isEnded = true;
    this.clock.end();
    for (const pipe of [...this.#responders, ...this.#links]) pipe.close();
  }

  #routeTo(name: string): Route {
    const route = this.#routes.get(name);
    if (route) return route;
    if (!this.place.actor) throw new TypeError(`there is no actor named ${name}`);
    throw new TypeError(`the ${name} is no neighbour of the ${this.place.actor}`);
  }

  /** A neighbour is up while all of its places are, so only the first and the last link count. */
  #announce(event: 'neighbourUp' | 'neighbourDown', link: Link): void {
    const { actor } = link.callee;
    if (this.#routeTo(actor).every((it) => it === link || it.isOpen))
      for (const instance of this.instances.values()) instance.notify(event, actor);
  }

  #receive(): void {
    for (const responder of this.#responders) responder.pull();
    this.runQueue.now();
    this.runQueue.runUntil(Infinity);
  }

  /** Answers go last, so whoever has one knows that what the call set off has been posted. */
  #flush(): void {
    this.#post(this.#links);
    this.#post(this.#responders);
  }

  #post(pipes: (Link | Responder)[]): void {
    for (const pipe of pipes) if (pipe.flush()) this.#activity += 1;
  }
}
