// A running system of actors, as the program that started it sees it.
import type { ActorStats, Child, Definition, Ref, SupervisorEvent } from './actor.js';

export interface SystemOptions<Data = unknown> {
  /** Handed to every actor. A thread gets a copy, in which only shared memory is shared. */
  data?: Data;
  /** Neighbours that are left out on purpose, as in a test of one actor. They are never running. */
  absent?: readonly Definition[];
  /** Gives the actors clocks that stand at this time of day, and move only by `advance`. */
  manualTimeMs?: number;
  /** Makes each actor's `random` repeat from run to run. */
  seed?: number | string;
  /** How many calls one caller may have unanswered at one actor. */
  mailboxLimit?: number;
  /** How much of one caller's tells may wait at one of an actor's threads. */
  mailboxBytes?: number;
  /** The most that each thread's heap may grow to. Node's `--max-old-space-size` overrides it. */
  heapMb?: number;
  /** How long a thread may stand still before the system gives up. */
  stuckMs?: number;
  onEvent?: (event: SupervisorEvent) => void;
}

export type Children<Defined extends readonly Definition[], Data> = {
  readonly [Index in keyof Defined]: Child<Defined[Index], Data>;
};

/** The options must hold `data` if the children ask for it. */
export type OptionsFor<Data, Options> = undefined extends Data
  ? [options?: Options]
  : [options: Options & { data: Data }];

export interface ActorThread {
  actor: string;
  /** Such as `pool#2`. */
  name: string;
  /** Node's. There is none while it is away. */
  threadId: number | undefined;
}

export interface ActorSystem {
  /** Resolves when it has stopped: with an error, if it gave up by itself. */
  readonly closed: Promise<Error | undefined>;
  ref: <Defined extends Definition>(actor: Defined, key?: string) => Ref<Defined>;
  stats: (name: string) => ActorStats;
  /** Where each child, and each of its `threads`, runs at present. */
  threads: () => ActorThread[];
  /** How often the generation has advanced, in all or through one actor. */
  generation: (name?: string) => number;
  /** Moves the manual clocks. Timers, and the messages that they cause, run in their true order. */
  advance: (stepMs: number) => Promise<void>;
  /** Kills a child, or one of its keys, as a fault would. Resolves when it is back. */
  crash: (name: string, key?: string) => Promise<void>;
  /** Stops the actors, last first. It takes no longer than their `stopMs` and half a second. */
  stop: () => Promise<void>;
}

/** A thread that hangs in the kernel or in native code can't be ended, and holds its process. */
export class ThreadsLeft extends Error {
  constructor(names: string[], failure: Error | undefined) {
    const left = `the thread of the ${names.join(' and the ')} could not be ended`;
    super(failure ? `${failure.message}; ${left}` : left);
  }
}

/** Refuses at the start what would otherwise fail late, or never. */
export function checkTable(children: readonly Child[], options: SystemOptions): void {
  const { absent = [], mailboxLimit, mailboxBytes, stuckMs } = options;
  const names = [...children.map(({ actor }) => actor), ...absent].map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice !== undefined) throw new TypeError(`two actors are named ${twice}`);
  requirePositive('', { mailboxLimit, mailboxBytes, stuckMs });
  for (const { actor, neighbours = [], threads = 1, idleMs, restart } of children) {
    const stranger = neighbours.find(({ name }) => !names.includes(name));
    if (stranger) throw new TypeError(`the ${actor.name}'s neighbour ${stranger.name} is no child`);
    if (!Number.isInteger(threads) || threads < 1)
      throw new TypeError(`the ${actor.name}'s threads must be a whole number from 1 up`);
    const { deaths, withinMs } = restart ?? {};
    requirePositive(`the ${actor.name}'s `, { idleMs, deaths, withinMs });
  }
}

function requirePositive(whose: string, numbers: Record<string, number | undefined>): void {
  for (const [name, value = 1] of Object.entries(numbers))
    if (!(value > 0)) throw new TypeError(`${whose}${name} must be above 0, not ${value}`);
}
