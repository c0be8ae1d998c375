// Runs the real supervisor and actors in one thread, on a simulated platform.
import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Child, Definition, SupervisorEvent } from './actor.js';
import { type Clock, sleep } from './clock.js';
import { asError } from './parcel.js';
import type { Random } from './random.js';
import { Supervisor } from './supervisor.js';
import type { ActorSystem, Children, OptionsFor, SystemOptions } from './system.js';
import { World } from './world.js';

const LIMIT_MS = 24 * 3_600_000;
/** With nothing left to run, something real may yet be under way, such as an `import()`. */
const GRACE_MS = 1_000;
/** So many tasks at one instant are a loop that lets no time pass. */
const TASKS_AT_ONCE = 1_000_000;

export interface SimulationOptions<Data = unknown> extends Pick<
  SystemOptions<Data>,
  'data' | 'absent' | 'mailboxLimit' | 'mailboxBytes'
> {
  seed?: number | string;
  /** Without a `seed`: runs the seeds from 0 up to this count. */
  seeds?: number;
  /** One message in twenty takes up to so long. The others take up to 2 ms. */
  delayMs?: number;
  /** Kills one of these children at a time, on average so often. */
  crashes?: { of: readonly Definition[]; everyMs: number };
  /** A scenario that has not ended after so much simulated time has failed. */
  limitMs?: number;
  /** Without it, a death that the simulation did not cause is a failure. */
  onEvent?: (event: SupervisorEvent) => void;
}

/** The time and chance of one run, for whatever else a test simulates. */
export interface Surroundings {
  seed: number | string;
  clock: Clock;
  random: Random;
}

export interface SimulatedSystem extends ActorSystem, Surroundings {}

export class SimulationFailure extends Error {
  override readonly name = 'SimulationFailure';
  readonly seed: number | string;
  /** The latest messages and events, a line for each. */
  declare readonly trace: string[];

  constructor(cause: unknown, seed: number | string, trace: string[]) {
    const replay = `Replay it with { seed: ${JSON.stringify(seed)} }. The last that happened:`;
    super([asError(cause).message, '', replay, ...trace.slice(-40)].join('\n'), { cause });
    this.seed = seed;
    Object.defineProperty(this, 'trace', { value: trace });
  }
}

/** Resolves with what the last run's scenario returned, or rejects with a `SimulationFailure`. */
export async function simulate<Defined extends readonly Definition[], Result, Data = undefined>(
  children: Children<Defined, Data> | ((surroundings: Surroundings) => Children<Defined, Data>),
  scenario: (system: SimulatedSystem) => Promise<Result> | Result,
  ...[given]: OptionsFor<Data, SimulationOptions<Data>>
): Promise<Result> {
  const options: SimulationOptions = given ?? {};
  const { seed: only, seeds = 1 } = options;
  if (!Number.isInteger(seeds) || seeds < 1) throw new TypeError('seeds must be 1 or more');
  let result!: Result;
  for (let run = 0; run < (only === undefined ? seeds : 1); run++)
    result = await new Run(only ?? run, children as Table, options).play(scenario);
  return result;
}

type Table = readonly Child[] | ((surroundings: Surroundings) => readonly Child[]);

/** One seed's run. */
class Run {
  readonly #world: World;
  readonly #surroundings: Surroundings;
  readonly #options: SimulationOptions;
  readonly #supervisor: Supervisor;
  #failure: SimulationFailure | undefined;

  constructor(seed: number | string, table: Table, options: SimulationOptions) {
    const world = (this.#world = new World(seed, options.delayMs));
    this.#surroundings = { seed, clock: world.clock, random: world.random };
    const children = typeof table === 'function' ? table(this.#surroundings) : table;
    this.#options = options;
    const { data, absent, mailboxLimit, mailboxBytes } = options;
    const onEvent = (event: SupervisorEvent): void => this.#hear(event);
    const settings = { data, absent, mailboxLimit, mailboxBytes, seed, onEvent };
    this.#supervisor = new Supervisor(children.map(offItsThread), settings, world);
  }

  async play<Result>(
    scenario: (system: SimulatedSystem) => Promise<Result> | Result,
  ): Promise<Result> {
    let result!: Result;
    const tell = async (): Promise<void> => {
      const system = await this.#supervisor.start();
      void this.#supervisor.closed.then((failure) => failure && this.#fail(failure));
      const stopCrashes = this.#injectCrashes();
      result = await scenario(this.#simulated(system));
      stopCrashes();
      await this.#world.calm();
    };
    // On a thread, this would have been a death.
    process.on('unhandledRejection', this.#fail);
    try {
      await this.#runUntil(tell(), () => this.#failure !== undefined);
      await this.#runUntil(this.#supervisor.stop(), () => false);
    } finally {
      process.off('unhandledRejection', this.#fail);
    }
    if (this.#failure) throw this.#failure;
    return result;
  }

  /** Each task's promises settle before the next one starts. */
  async #runUntil(work: Promise<void>, isCutShort: () => boolean): Promise<void> {
    const { clock } = this.#world;
    const { limitMs = LIMIT_MS } = this.#options;
    const endMs = clock.monotonic() + limitMs;
    let isOver = false;
    void work.catch(this.#fail).finally(() => (isOver = true));
    for (let waitedMs = 0, tasks = 0; ;) {
      await setImmediate();
      if (isOver || isCutShort()) return;
      if (clock.nextDueMs <= endMs) {
        tasks = clock.nextDueMs > clock.monotonic() ? 0 : tasks + 1;
        if (tasks > TASKS_AT_ONCE) return this.#fail(new Error('a loop lets no time pass'));
        try {
          clock.runNext();
        } catch (error) {
          this.#fail(error);
        }
      } else if (clock.nextDueMs < Infinity)
        return this.#fail(new Error(`the scenario has not ended after ${limitMs} ms`));
      else if ((waitedMs += 10) < GRACE_MS) await setTimeout(10);
      else return this.#fail(new Error('the scenario waits, and nothing is left to happen'));
    }
  }

  #simulated(system: ActorSystem): SimulatedSystem {
    const world = this.#world;
    return {
      ...this.#surroundings,
      ...system,
      crash: (name, key) => this.#crash(name, key),
      async advance(stepMs) {
        await world.calm();
        if (stepMs < 0) world.clock.advance(stepMs);
        else await sleep(world.clock, stepMs);
        await world.calm();
      },
    };
  }

  #crash(name: string, key?: string): Promise<void> {
    this.#world.note(() => `${key === undefined ? name : `${name}[${key}]`} is killed`);
    return this.#supervisor.crash(name, key);
  }

  #injectCrashes(): () => void {
    const { of = [], everyMs = 0 } = this.#options.crashes ?? {};
    const { clock, random } = this.#world;
    let isOn = of.length > 0;
    const inject = async (): Promise<void> => {
      while (isOn) {
        await sleep(clock, Math.ceil(2 * everyMs * random()));
        const { name } = of[Math.floor(of.length * random())] as Definition;
        // It may be away already.
        if (isOn) await this.#crash(name).catch(() => {});
      }
    };
    void inject();
    return () => (isOn = false);
  }

  #hear(event: SupervisorEvent): void {
    const who = event.key === undefined ? event.actor : `${event.actor}[${event.key}]`;
    const detail = event.type === 'lost' ? ` ${event.count} of ${event.method}` : '';
    this.#world.note(() => `${who} ${event.type}${detail}`);
    if (this.#options.onEvent) this.#options.onEvent(event);
    else if ('cause' in event) this.#fail(new Error(`the ${who} died: ${event.cause}`));
  }

  readonly #fail = (cause: unknown): void => {
    this.#failure ??= new SimulationFailure(cause, this.#surroundings.seed, this.#world.lines());
  };
}

/** A child that would have had a thread still gets a copy of `data`, and a probe starts empty. */
function offItsThread(child: Child): Child {
  if ('received' in child && Array.isArray(child.received)) child.received.length = 0;
  if (!child.thread) return child;
  const create: Child['create'] = (context) =>
    child.create({ ...context, data: structuredClone(context.data) });
  return { ...child, thread: undefined, create };
}
