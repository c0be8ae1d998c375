// Runs a host in every place, joins them by pipes, and brings back any that dies.
import { ActorError, type Child, type Definition, type SupervisorEvent } from './actor.js';
import { Pipes } from './pipe.js';
import { finishesWithin, ScopedClock, sleep } from './clock.js';
import { GenerationCounts } from './generation.js';
import type { HostPlan } from './host.js';
import type { Limits } from './link.js';
import { advanceAll, ManualClock, settle } from './manual-time.js';
import { asError, repair } from './parcel.js';
import { type HostHandle, inThisThread, onThread, raise } from './placement.js';
import { nodePlatform, type Platform, type Port } from './platform.js';
import { placeOfKey, refTo, Route } from './ref.js';
import { Deaths, RESTART, STOP_MS } from './restarts.js';
import {
  add,
  Figure,
  OUTSIDE,
  type Place,
  placesFor,
  placesOf,
  progressOf,
  statsOf,
  Traffic,
} from './stats.js';
import {
  type ActorSystem,
  checkTable,
  type Children,
  type OptionsFor,
  type SystemOptions,
  ThreadsLeft,
} from './system.js';
import { Watchdog } from './watchdog.js';

const LIMITS: Limits = { mailboxLimit: 32_768, mailboxBytes: 256 * 2 ** 20 };
/** After the last has been told to stop, this long for all the threads to be gone. */
const EXIT_MS = 500;

/** Starts the children in order, and keeps them running until `stop`. */
export async function startActors<Defined extends readonly Definition[], Data = undefined>(
  children: Children<Defined, Data>,
  ...[options]: OptionsFor<Data, SystemOptions<Data>>
): Promise<ActorSystem> {
  return new Supervisor(children as readonly Child[], options ?? {}, nodePlatform).start();
}

/** A place, and what has become of the hosts that ran there. */
interface Seat {
  child: Child;
  place: Place;
  deaths: Deaths;
  lives: number;
  /** Its latest host, until that has ended. */
  life?: Life;
  /** Resolves when the restart that it last asked for is over. */
  restarting?: Promise<void>;
}

interface Life extends HostHandle {
  state: 'loading' | 'starting' | 'running' | 'leaving';
  /** The callees that it has a pipe to. */
  joined: WeakSet<Life>;
  /** The places that have had a pipe to it. */
  callers: Set<string>;
}

export class Supervisor {
  readonly closed: Promise<Error | undefined>;
  readonly #options: SystemOptions;
  readonly #platform: Platform;
  readonly #limits: Limits;
  readonly #clock: ScopedClock;
  readonly #manualClock: ManualClock | undefined;
  readonly #places: Place[];
  readonly #seats: Seat[];
  readonly #generation: GenerationCounts;
  readonly #watchdog: Watchdog | undefined;
  readonly #pipes: Pipes;
  readonly #routes = new Map<string, Route>();
  /** Where some children start afresh with every other, restarts have to take turns. */
  #sharedRestart: Promise<void> | undefined;
  #advancing: Promise<void> = Promise.resolve();
  #isStopping = false;
  #close!: (failure?: Error) => void;

  constructor(children: readonly Child[], options: SystemOptions, platform: Platform) {
    checkTable(children, options);
    const { absent = [], manualTimeMs, stuckMs } = options;
    const { mailboxLimit = LIMITS.mailboxLimit, mailboxBytes = LIMITS.mailboxBytes } = options;
    const definitions = [...children.map(({ actor }) => actor), ...absent];
    const places = (this.#places = placesFor(children, absent));
    this.#options = options;
    this.#platform = platform;
    this.#limits = { mailboxLimit, mailboxBytes };
    this.#clock = new ScopedClock(platform.clock, raise);
    if (manualTimeMs !== undefined) this.#manualClock = new ManualClock(manualTimeMs);
    this.#seats = children.flatMap((child) =>
      placesOf(places, child.actor.name).map((place) => {
        return { child, place, deaths: new Deaths(child.restart), lives: 0 };
      }),
    );
    const names = definitions.map(({ name }) => name);
    this.#generation = new GenerationCounts(names, platform.futex);
    if (children.some(({ thread }) => thread)) {
      const beatsOf = (name: string): number => progressOf(this.#seatAt(name).place);
      const onStuck = (name: string, stillMs: number): void => this.#giveUpOn(name, stillMs);
      this.#watchdog = new Watchdog(this.#clock, beatsOf, onStuck, stuckMs);
    }
    if (children.some((it) => it.restartOn === 'any-death'))
      this.#sharedRestart = Promise.resolve();
    const pipes = (this.#pipes = new Pipes(platform));
    const owner = { name: OUTSIDE, pipes, limits: this.#limits, report: this.#report };
    for (const it of definitions)
      this.#routes.set(it.name, new Route(owner, it, placesOf(places, it.name)));
    this.closed = new Promise<Error | undefined>((resolve) => (this.#close = resolve)).then(
      (failure) => this.#stopAll(failure),
    );
  }

  async start(): Promise<ActorSystem> {
    const failure = await this.#startAll(this.#seats);
    if (failure) {
      await this.stop();
      throw (await this.closed) ?? failure.error;
    }
    const program = { clock: this.#manualClock ?? this.#platform.clock };
    return {
      closed: this.closed,
      ref: (actor, key) => refTo(this.#routeTo(actor.name), program, key),
      stats: (name) => statsOf(this.#places, name),
      threads: () =>
        this.#seats.map(({ place: { actor, name }, life }) => ({
          actor,
          name,
          threadId: life?.threadId,
        })),
      generation: (name) => this.#generation.count(name),
      advance: (stepMs) => this.#advance(stepMs),
      crash: (name, key) => this.crash(name, key),
      stop: () => this.stop(),
    };
  }

  #routeTo(name: string): Route {
    const route = this.#routes.get(name);
    if (!route) throw new TypeError(`there is no actor named ${name}`);
    return route;
  }

  async #advance(stepMs: number): Promise<void> {
    const clock = this.#manualClock;
    if (!clock) throw new TypeError('advance needs manualTimeMs');
    if (!Number.isFinite(stepMs)) throw new TypeError(`can't advance by ${stepMs} ms`);
    const gone = { activity: 0, nextDueMs: Infinity };
    const settleAll = (): Promise<(typeof gone)[]> => {
      const begun = this.#seats.filter(({ life }) => life && life.state !== 'loading');
      const hosts = begun.map(({ life }) => (life as Life).host.settle().catch(() => gone));
      return Promise.all([settle(clock, this.#pipes), ...hosts]);
    };
    await (this.#advancing = this.#advancing.then(() => advanceAll(clock, stepMs, settleAll)));
  }

  async crash(name: string, key?: string): Promise<void> {
    const seats = this.#seats.filter(({ place }) => place.actor === name);
    if (!seats.some(isRunning)) throw new ActorError('not_running', name);
    if (key !== undefined) {
      const { life } = seats[placeOfKey(String(key), seats.length)] as Seat;
      if (!(await life?.host.crash(String(key)))) throw new ActorError('not_running', name);
      return;
    }
    // These are no deaths, so that a test may do this more often than a crash loop may go round.
    const kill = async (seat: Seat): Promise<void> => {
      await this.#kill(seat);
      this.#restartLater(seat, RESTART.backoffMs);
    };
    await Promise.all(seats.filter(isRunning).map(kill));
    for (const awaited = this.#sharedRestart ? this.#seats : seats; !this.#isStopping;) {
      if (awaited.every(isRunning)) return;
      const restarts = Promise.all(awaited.map(async ({ restarting }) => restarting));
      await Promise.race([restarts.then(() => this.#platform.clock.yield()), this.closed]);
    }
    throw (await this.closed) ?? new ActorError('not_running', name);
  }

  async stop(): Promise<void> {
    this.#giveUp(undefined);
    await this.closed;
  }

  readonly #report = (event: SupervisorEvent): void => this.#options.onEvent?.(event);

  #seatAt(name: string): Seat {
    return this.#seats.find(({ place }) => place.name === name) as Seat;
  }

  /** The threads load their code at once, and then start in order. Returns the first failure. */
  async #startAll(seats: Seat[]): Promise<{ seat: Seat; error: unknown } | undefined> {
    let seat!: Seat;
    try {
      const lives = seats.map((each) => this.#load((seat = each)));
      for (const [at, life] of lives.entries())
        if (!this.#isStopping) await this.#start((seat = seats[at] as Seat), life);
      return undefined;
    } catch (error) {
      await Promise.all(seats.filter((it) => !isRunning(it)).map((each) => this.#kill(each)));
      return { seat, error };
    }
  }

  #load(seat: Seat): Life {
    const { child, place } = seat;
    const { data, seed, heapMb } = this.#options;
    const plan: HostPlan = {
      place,
      places: this.#places,
      data,
      generation: this.#generation.memory,
      limits: this.#limits,
      seed: seed === undefined ? undefined : `${seed} ${place.name} ${seat.lives}`,
      manualTime: this.#manualClock?.time,
    };
    seat.lives += 1;
    const handle = child.thread
      ? onThread(child.thread, plan, heapMb, this.#report)
      : inThisThread(child, plan, this.#platform, this.#report);
    if (child.thread) this.#watchdog?.watch(place.name, 'starting');
    const ended = handle.ended.then((cause) => {
      seat.life = undefined;
      this.#watchdog?.forget(place.name);
      if (life.state === 'running') this.#failed(seat, 'died', cause);
      this.#writeOff(place);
      return cause;
    });
    const pipes = { joined: new WeakSet<Life>(), callers: new Set<string>() };
    const life: Life = { ...handle, ...pipes, ended, state: 'loading' };
    return (seat.life = life);
  }

  /** Lets the host call its neighbours, starts it, and only then lets them call it. */
  async #start(seat: Seat, life: Life): Promise<void> {
    const { child, place } = seat;
    life.state = 'starting';
    for (const callee of this.#seats) await this.#join(seat, callee);
    const failure = await Promise.race([life.host.start().catch(() => life.ended), life.ended]);
    if (typeof failure === 'object') {
      repair(failure.repairs ?? [], child.actor.errors);
      throw child.actor.mapError?.(failure.value as Error) ?? failure.value;
    }
    const port = await this.#pipeTo(place, life, OUTSIDE);
    if (seat.life !== life) {
      port.close();
      throw new Error(`the ${place.name} died as it started: ${await life.ended}`);
    }
    this.#routeTo(place.actor).connect(place.name, port);
    life.state = 'running';
    if (child.thread) this.#watchdog?.watch(place.name, 'running');
    const joined = Promise.all(this.#seats.map((caller) => this.#join(caller, seat)));
    if (seat.lives > 1) {
      add(place, Figure.restarts, 1);
      this.#report({ type: 'restarted', actor: place.actor });
    }
    await joined;
  }

  /** Gives them a pipe if they are neighbours, and ready for one. */
  async #join(caller: Seat, callee: Seat): Promise<void> {
    const [from, to] = [caller.life, callee.life];
    if (!callee.place.callers.has(caller.place.name) || to?.state !== 'running') return;
    if (!from || from.state === 'loading' || from.joined.has(to)) return;
    from.joined.add(to);
    const port = await this.#pipeTo(callee.place, to, caller.place.name);
    // A caller that has just died is joined again when it restarts.
    await from.host.connect(callee.place.name, port).catch(() => {});
  }

  /** Returns the calling end, which is closed already if the callee has died meanwhile. */
  async #pipeTo(place: Place, callee: Life, caller: string): Promise<Port> {
    // A caller may have posted to the predecessor, and died before it learned of that one's end.
    if (!callee.callers.has(caller))
      new Traffic(caller, place).writeOff('callee').forEach(this.#report);
    callee.callers.add(caller);
    const { port1, port2 } = this.#platform.createPorts();
    await callee.host.accept(caller, port2).catch(() => port2.close());
    return port1;
  }

  /** Reports the tells that a place had not read, or not yet posted, when its host ended. */
  #writeOff(place: Place): void {
    for (const figure of [Figure.running, Figure.actors]) place.figures[figure] = 0;
    const unread = Traffic.into(place).flatMap((traffic) => traffic.writeOff('callee'));
    for (const event of [...unread, ...this.#unpostedBy(place.name)]) this.#report(event);
  }

  #unpostedBy(caller: string): SupervisorEvent[] {
    const callees = this.#places.filter(({ callers }) => callers.has(caller));
    return callees.flatMap((callee) => new Traffic(caller, callee).writeOff('caller'));
  }

  #failed(seat: Seat, type: 'died' | 'restart_failed', cause: string): void {
    if (this.#isStopping) return;
    const { place, deaths } = seat;
    this.#report({ type, actor: place.actor, cause });
    const backoffMs = deaths.add(type, this.#clock.monotonic());
    if (backoffMs !== undefined) return this.#restartLater(seat, backoffMs);
    const last = `${cause} (the ${place.name})`;
    this.#giveUp(`giving up on a crash loop, after ${deaths.count} failures; the last: ${last}`);
  }

  #restartLater(seat: Seat, backoffMs: number): void {
    seat.restarting = sleep(this.#clock, backoffMs).then(async () => {
      if (this.#sharedRestart)
        return (this.#sharedRestart = this.#sharedRestart.then(() => this.#restart(this.#seats)));
      // Its start may need the neighbours that come before it, as it did the first time.
      for (const { place, restarting } of this.#seats.slice(0, this.#seats.indexOf(seat)))
        if (place.callers.has(seat.place.name)) await restarting;
      return this.#restart([seat]);
    });
  }

  async #restart(seats: Seat[]): Promise<void> {
    if (seats.every(({ life }) => life)) return;
    for (const seat of seats.toReversed())
      if (seat.child.restartOn === 'any-death') await this.#stopOrKill(seat, STOP_MS, true);
    if (this.#isStopping) return;
    const failure = await this.#startAll(seats.filter(({ life }) => !life));
    if (failure) this.#failed(failure.seat, 'restart_failed', asError(failure.error).message);
  }

  /** It is not restarted: a thread that is stuck outside JavaScript can't even be ended. */
  #giveUpOn(name: string, stillMs: number): void {
    this.#giveUp(`the ${name} is stuck: its thread has not turned for ${stillMs / 1000} s`);
    void this.#kill(this.#seatAt(name));
  }

  #giveUp(reason: string | undefined): void {
    this.#isStopping = true;
    this.#close(reason === undefined ? undefined : new Error(reason));
  }

  async #stopAll(failure: Error | undefined): Promise<Error | undefined> {
    const { clock } = this.#platform;
    this.#clock.end();
    this.#pipes.flush();
    let dueMs = clock.monotonic();
    for (const child of new Set(this.#seats.map((seat) => seat.child).toReversed())) {
      const timeoutMs = (dueMs += child.stopMs ?? STOP_MS) - clock.monotonic();
      const seats = this.#seats.filter((seat) => seat.child === child);
      await Promise.all(seats.map((seat) => this.#stopOrKill(seat, timeoutMs, false)));
    }
    const allEnded = Promise.all(this.#seats.map((seat) => this.#kill(seat)));
    await finishesWithin(clock, dueMs + EXIT_MS - clock.monotonic(), allEnded);
    for (const pipe of this.#pipes.toCallees) pipe.lose();
    for (const { links } of this.#routes.values()) for (const link of links) link.close();
    for (const place of this.#places) this.#writeOff(place);
    for (const event of this.#unpostedBy(OUTSIDE)) this.#report(event);
    const left = this.#seats.filter(({ life }) => life).map(({ place }) => place.name);
    return left.length > 0 ? new ThreadsLeft(left, failure) : failure;
  }

  async #stopOrKill(seat: Seat, timeoutMs: number, waitsForEnd: boolean): Promise<void> {
    const { life, place } = seat;
    if (life?.state !== 'running') return;
    life.state = 'leaving';
    const stopped = Promise.race([life.host.stop(), life.ended]);
    const isInTime = await finishesWithin(this.#platform.clock, timeoutMs, stopped);
    if (!isInTime) this.#report({ type: 'stop_timed_out', actor: place.actor });
    life.kill();
    if (waitsForEnd) await life.ended;
  }

  async #kill({ life }: Seat): Promise<void> {
    if (!life) return;
    life.state = 'leaving';
    life.kill();
    await life.ended;
  }
}

function isRunning({ life }: Seat): boolean {
  return life?.state === 'running';
}
