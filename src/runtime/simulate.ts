// Runs the real supervisor and actors in one thread, on a simulated platform.
import type { Child, Definition, SupervisorEvent } from './actor.js';
import { type Cancel, type Clock, sleep } from './clock.js';
import { asError } from './parcel.js';
import type { Random } from './random.js';
import { Supervisor } from './supervisor.js';
import type { ActorSystem, Children, OptionsFor, SystemOptions } from './system.js';
import { World } from './world.js';

const LIMIT_MS = 24 * 3_600_000;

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
    result = await play(only ?? run, children as Table, scenario, options);
  return result;
}

type Table = readonly Child[] | ((surroundings: Surroundings) => readonly Child[]);

/** One seed's run. */
async function play<Result>(
  seed: number | string,
  table: Table,
  scenario: (system: SimulatedSystem) => Promise<Result> | Result,
  options: SimulationOptions,
): Promise<Result> {
  const { data, absent, mailboxLimit, mailboxBytes, limitMs = LIMIT_MS } = options;
  const world = new World(seed, options.delayMs);
  const surroundings = { seed, clock: world.clock, random: world.random };
  let failure: SimulationFailure | undefined;
  const fail = (cause: unknown): void => {
    failure ??= new SimulationFailure(cause, seed, world.lines());
  };
  const onEvent = (event: SupervisorEvent): void => {
    const who = nameOf(event.actor, event.key);
    const detail = event.type === 'lost' ? ` ${event.count} of ${event.method}` : '';
    world.note(() => `${who} ${event.type}${detail}`);
    if (options.onEvent) options.onEvent(event);
    else if ('cause' in event) fail(new Error(`the ${who} died: ${event.cause}`));
  };
  const children = (typeof table === 'function' ? table(surroundings) : table).map(offItsThread);
  const settings = { data, absent, mailboxLimit, mailboxBytes, seed, onEvent };
  const supervisor = new Supervisor(children, settings, world);

  let result!: Result;
  const story = async (): Promise<void> => {
    const system = simulated(await supervisor.start(), world, surroundings);
    void system.closed.then((cause) => cause && fail(cause));
    const stopCrashes = options.crashes && injectCrashes(system, options.crashes);
    result = await scenario(system);
    stopCrashes?.();
    await world.calm();
  };
  // On a thread, this would have been a death.
  process.on('unhandledRejection', fail);
  await world.run(story(), limitMs, fail, () => failure !== undefined);
  await world.run(supervisor.stop(), limitMs, fail);
  process.off('unhandledRejection', fail);
  if (failure) throw failure;
  return result;
}

function simulated(system: ActorSystem, world: World, surroundings: Surroundings): SimulatedSystem {
  return {
    ...surroundings,
    ...system,
    crash(name, key) {
      world.note(() => `${nameOf(name, key)} is killed`);
      return system.crash(name, key);
    },
    async advance(stepMs) {
      await world.calm();
      if (stepMs < 0) world.clock.advance(stepMs);
      else await sleep(world.clock, stepMs);
      await world.calm();
    },
  };
}

function injectCrashes(
  { clock, random, crash }: SimulatedSystem,
  { of, everyMs }: Required<SimulationOptions>['crashes'],
): Cancel {
  let isOn = of.length > 0;
  const inject = async (): Promise<void> => {
    while (isOn) {
      await sleep(clock, Math.ceil(2 * everyMs * random()));
      const { name } = of[Math.floor(of.length * random())] as Definition;
      // It may be away already.
      if (isOn) await crash(name).catch(() => {});
    }
  };
  void inject();
  return () => (isOn = false);
}

function nameOf(actor: string, key: string | undefined): string {
  return key === undefined ? actor : `${actor}[${key}]`;
}

/** A child that would have had a thread still gets a copy of `data`, and a probe starts empty. */
function offItsThread(child: Child): Child {
  if ('received' in child && Array.isArray(child.received)) child.received.length = 0;
  if (!child.thread) return child;
  const create: Child['create'] = (context) =>
    child.create({ ...context, data: structuredClone(context.data) });
  return { ...child, thread: undefined, create };
}
