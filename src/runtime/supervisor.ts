// Runs a host in every place, joins them by pipes, and brings back any that dies.
import {
  type ActorContext,
  ActorError,
  type Child,
  type Definition,
  type Report,
} from './actor.js';
import { type Cancel, finishesWithin, ScopedClock, sleep } from './clock.js';
import { countersFor } from './generation.js';
import type { Plan } from './host.js';
import { advanceAll, ManualClock, type Settled } from './manual-time.js';
import { asError, repair } from './parcel.js';
import { Figure, type Place, placesFor, placesOf, progressOf, writeOff } from './place.js';
import { nodePlatform, type Platform } from './platform.js';
import { placeOfKey } from './ref.js';
import { Deaths, type Failure, RESTART, STOP_MS } from './restarts.js';
import {
  type ActorSystem,
  checkTable,
  type Children,
  type OptionsFor,
  type SystemOptions,
  ThreadsLeft,
} from './system.js';
import { type HostHandle, inThisThread, onThread, raise } from './thread.js';
import { watchdog } from './watchdog.js';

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

type Life = HostHandle & { state: 'loading' | 'starting' | 'running' | 'leaving' };

export class Supervisor {
  readonly closed: Promise<Error | undefined>;
  readonly #options: SystemOptions;
  readonly #platform: Platform;
  readonly #clock: ScopedClock;
  readonly #plan: Omit<Plan, 'place' | 'seed'>;
  readonly #report: Report;
  readonly #seats: Seat[];
  /** The program is an actor too, with no name and no methods. Every child is its neighbour. */
  readonly #program: Seat;
  #context!: ActorContext;
  /** Where some children start afresh with every other, restarts have to take turns. */
  #sharedRestart: Promise<void> | undefined;
  #advancing = Promise.resolve();
  #isStopping = false;
  #close!: (failure?: Error) => void;

  constructor(children: readonly Child[], options: SystemOptions, platform: Platform) {
    checkTable(children, options);
    const { data, absent = [], manualTimeMs } = options;
    const { mailboxLimit = 32_768, mailboxBytes = 256 * 2 ** 20 } = options;
    const program: Child = {
      actor: { name: '', methods: {} },
      neighbours: [...children.map(({ actor }) => actor), ...absent],
      create: (context) => ((this.#context = context), {}),
    };
    const places = placesFor([program, ...children, ...absent.map((actor) => ({ actor }))]);
    const seatsOf = (child: Child): Seat[] =>
      placesOf(places, child.actor.name).map((place) => {
        return { child, place, deaths: new Deaths(child.restart), lives: 0 };
      });
    this.#options = options;
    this.#platform = platform;
    this.#clock = new ScopedClock(platform.clock, raise);
    this.#plan = {
      places,
      data,
      counters: countersFor(places.map(({ actor }) => actor)),
      limits: { mailboxLimit, mailboxBytes },
      manualTime: manualTimeMs === undefined ? undefined : new ManualClock(manualTimeMs).time,
    };
    this.#report = (event) => options.onEvent?.(event);
    this.#seats = children.flatMap(seatsOf);
    this.#program = seatsOf(program)[0] as Seat;
    if (children.some((it) => it.restartOn === 'any-death'))
      this.#sharedRestart = Promise.resolve();
    const closing = new Promise<Error | undefined>((resolve) => (this.#close = resolve));
    this.closed = closing.then((failure) => this.#stopAll(failure));
  }

  async start(): Promise<ActorSystem> {
    const failure = await this.#startAll([this.#program, ...this.#seats]);
    if (failure) {
      await this.stop();
      throw (await this.closed) ?? failure.error;
    }
    const { ref, stats, generation } = this.#context;
    return {
      closed: this.closed,
      ref,
      stats,
      threads: () =>
        this.#seats.map(({ place: { actor, name }, life }) => {
          return { actor, name, threadId: life?.threadId };
        }),
      generation: (name) => generation.count(name),
      advance: (stepMs) => this.#advance(stepMs),
      crash: (name, key) => this.crash(name, key),
      stop: () => this.stop(),
    };
  }

  async crash(name: string, key?: string): Promise<void> {
    const seats = this.#seats.filter(({ place }) => place.actor === name);
    if (!seats.some(isRunning)) throw new ActorError('not_running', name);
    if (key !== undefined) {
      const { life } = seats[placeOfKey(String(key), seats.length)] as Seat;
      if (!(await life?.ask('crash', String(key)))) throw new ActorError('not_running', name);
      return;
    }
    // These are no deaths, so that a test may do this more often than a crash loop may go round.
    const crash = (seat: Seat): Promise<void> =>
      kill(seat).then(() => this.#restartLater(seat, RESTART.backoffMs));
    await Promise.all(seats.filter(isRunning).map(crash));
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

  async #advance(stepMs: number): Promise<void> {
    const time = this.#plan.manualTime;
    if (!time) throw new TypeError('advance needs manualTimeMs');
    if (!Number.isFinite(stepMs)) throw new TypeError(`can't advance by ${stepMs} ms`);
    const settle = async (seat: Seat): Promise<Settled | undefined> =>
      hasBegun(seat) ? seat.life?.ask('settle') : undefined;
    const advance = (): Promise<void> =>
      advanceAll(time, stepMs, () => Promise.all([this.#program, ...this.#seats].map(settle)));
    await (this.#advancing = this.#advancing.then(advance));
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
      await Promise.all(seats.filter((it) => !isRunning(it)).map(kill));
      return { seat, error };
    }
  }

  #load(seat: Seat): Life {
    const { child, place } = seat;
    const { seed, heapMb } = this.#options;
    const own = seed === undefined ? undefined : `${seed} ${place.name} ${seat.lives}`;
    const plan = { ...this.#plan, place, seed: own };
    seat.lives += 1;
    const handle = child.thread
      ? onThread(child.thread, plan, heapMb, this.#report)
      : inThisThread(child, plan, this.#platform, this.#report);
    const ended = handle.ended.then((cause) => {
      seat.life = undefined;
      if (life.state === 'running') this.#failed(seat, 'died', cause);
      this.#writeOff(place);
      return cause;
    });
    const life: Life = (seat.life = { ...handle, ended, state: 'loading' });
    if (child.thread) void ended.then(this.#watch(seat, life));
    return life;
  }

  /** One that is stuck is not restarted: outside JavaScript, a thread can't even be ended. */
  #watch(seat: Seat, life: Life): Cancel {
    const { name } = seat.place;
    const phase = (): 'starting' | 'running' =>
      life.state === 'loading' || life.state === 'starting' ? 'starting' : 'running';
    const onStuck = (stillMs: number): void => {
      this.#giveUp(`the ${name} is stuck: its thread has not turned for ${stillMs / 1000} s`);
      void kill(seat);
    };
    return watchdog(
      this.#clock,
      () => ({ phase: phase(), progress: progressOf(seat.place) }),
      onStuck,
      this.#options.stuckMs,
    );
  }

  /**
   * Lets the host call its neighbours, starts it, and only then lets them call it. Whichever of a
   * caller and its callee is ready last joins the two, so they get just one pipe.
   */
  async #start(seat: Seat, life: Life): Promise<void> {
    const { child, place } = seat;
    life.state = 'starting';
    await Promise.all(this.#seats.filter(isRunning).map((callee) => this.#join(seat, callee)));
    const failure = await life.ask('start');
    if (failure) {
      repair(failure.repairs, child.actor.errors);
      throw child.actor.mapError?.(failure.values[0] as Error) ?? failure.values[0];
    }
    await this.#join(this.#program, seat);
    if (seat.life !== life)
      throw new Error(`the ${place.name} died as it started: ${await life.ended}`);
    life.state = 'running';
    const joined = this.#seats.filter(hasBegun).map((caller) => this.#join(caller, seat));
    if (seat.lives > 1) {
      place.figures[Figure.restarts] += 1;
      this.#report({ type: 'restarted', actor: place.actor });
    }
    await Promise.all(joined);
  }

  /** The callee listens first, so that its `receive` finds whatever has been posted to it. */
  async #join(
    { life: from, place: caller }: Seat,
    { life: to, place: callee }: Seat,
  ): Promise<void> {
    if (!from || !to || !callee.callers.has(caller.name)) return;
    const { port1, port2 } = this.#platform.createPorts();
    await to.ask('accept', caller.name, port2);
    await from.ask('connect', callee.name, port1);
  }

  /** Reports the tells that a place had not read, or not yet posted, when its host ended. */
  #writeOff(place: Place): void {
    place.figures[Figure.running] = place.figures[Figure.actors] = 0;
    for (const { posted } of place.callers.values()) writeOff(place, posted).forEach(this.#report);
    for (const callee of this.#plan.places) {
      const traffic = callee.callers.get(place.name);
      if (traffic) writeOff(callee, traffic.unposted).forEach(this.#report);
    }
  }

  #failed(seat: Seat, type: Failure, cause: string): void {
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
    for (const seat of seats.filter(({ child }) => child.restartOn === 'any-death').reverse()) {
      // The system's first start may not have got to it yet.
      if (!isRunning(seat)) continue;
      await this.#stop(seat, STOP_MS);
      await kill(seat);
    }
    if (this.#isStopping) return;
    const failure = await this.#startAll(seats.filter(({ life }) => !life));
    if (failure) this.#failed(failure.seat, 'restart_failed', asError(failure.error).message);
  }

  #giveUp(reason: string | undefined): void {
    this.#isStopping = true;
    this.#close(reason === undefined ? undefined : new Error(reason));
  }

  async #stopAll(failure: Error | undefined): Promise<Error | undefined> {
    const { clock } = this.#platform;
    this.#clock.end();
    // What the program has sent is posted at the end of this turn.
    await clock.yield();
    let dueMs = clock.monotonic();
    for (const child of new Set(this.#seats.map((seat) => seat.child).toReversed())) {
      const timeoutMs = (dueMs += child.stopMs ?? STOP_MS) - clock.monotonic();
      const seats = this.#seats.filter((seat) => seat.child === child);
      await Promise.all(seats.map((seat) => this.#stop(seat, timeoutMs)));
    }
    const allEnded = Promise.all(this.#seats.map(kill));
    await finishesWithin(clock, dueMs + EXIT_MS - clock.monotonic(), allEnded);
    await this.#program.life?.ask('stop');
    await kill(this.#program);
    for (const place of this.#plan.places) this.#writeOff(place);
    const left = this.#seats.filter(({ life }) => life).map(({ place }) => place.name);
    return left.length > 0 ? new ThreadsLeft(left, failure) : failure;
  }

  /** Gives it time to stop by itself, and then kills what is left. */
  async #stop({ life, place }: Seat, timeoutMs: number): Promise<void> {
    if (life?.state !== 'running') return;
    life.state = 'leaving';
    const isInTime = await finishesWithin(this.#platform.clock, timeoutMs, life.ask('stop'));
    if (!isInTime) this.#report({ type: 'stop_timed_out', actor: place.actor });
    life.kill();
  }
}

async function kill({ life }: Seat): Promise<void> {
  if (!life) return;
  life.state = 'leaving';
  life.kill();
  await life.ended;
}

function hasBegun({ life }: Seat): boolean {
  return life !== undefined && life.state !== 'loading';
}

function isRunning({ life }: Seat): boolean {
  return life?.state === 'running';
}
