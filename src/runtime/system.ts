// A running system of actors, as the program that started it sees it.
import type { Definition, Ref } from './actor.js';
import type { ActorStats } from './stats.js';

export type SupervisorEvent =
  | { type: 'died' | 'restart_failed'; actor: string; cause: string }
  | { type: 'restarted' | 'stop_timed_out'; actor: string };

export interface SystemOptions<Data = unknown> {
  /** Handed to every actor. A thread gets a copy, in which only shared memory is shared. */
  data?: Data;
  /** Gives the actors clocks that stand at this time of day, and move only by `advance`. */
  manualTimeMs?: number;
  /** Makes each actor's `random` repeat from run to run. */
  seed?: number | string;
  /** How many calls one caller may have unanswered at one actor. */
  mailboxLimit?: number;
  /** The most that each thread's heap may grow to. Node's `--max-old-space-size` overrides it. */
  heapMb?: number;
  /** How long a thread may stand still before the system gives up. */
  stuckMs?: number;
  onEvent?: (event: SupervisorEvent) => void;
}

export interface ActorSystem {
  /** Resolves when it has stopped: with an error, if it gave up by itself. */
  readonly closed: Promise<Error | undefined>;
  ref<Defined extends Definition>(actor: Defined): Ref<Defined>;
  stats(name: string): ActorStats;
  /** How often the generation has advanced, in all or through one actor. */
  generation(name?: string): number;
  /** Moves the manual clocks, and resolves when the timers that fell due have run. */
  advance(stepMs: number): Promise<void>;
  /** Kills an actor as a fault would, and resolves when it is back. */
  crash(name: string): Promise<void>;
  /** Stops the actors, last first. It takes no longer than their `stopMs` and half a second. */
  stop(): Promise<void>;
}

/** A thread that hangs in the kernel or in native code can't be ended, and holds its process. */
export class ThreadsLeft extends Error {
  constructor(names: string[], failure: Error | undefined) {
    const left = `the thread of the ${names.join(' and the ')} could not be ended`;
    super(failure ? `${failure.message}; ${left}` : left);
  }
}
