// Which threads of this process are the server's, so that metrics and profiles can name them.
import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename } from 'node:path';
import { getEnvironmentData, setEnvironmentData, threadId } from 'node:worker_threads';

/**
 * `one` goes by its kind's name, and `many` by `pool-1`, `pool-2` and so on. A new kind needs a
 * line here, and a call of `registerThread` as each of its threads starts.
 */
export const THREAD_KINDS = {
  journal: 'one',
  board: 'one',
  monitor: 'one',
  builder: 'one',
  gateway: 'one',
  pool: 'many',
  writer: 'many',
} as const;

export type ThreadKind = keyof typeof THREAD_KINDS;

export interface Thread {
  kind: ThreadKind;
  /** Node's `threadId`. */
  id: number;
  /** Linux's, and 0 elsewhere. */
  taskId: number;
}

/** Since the thread began. The rest of its time it slept or was blocked. */
export interface SchedulerTimes {
  runningSeconds: number;
  /** It had work, and no core. */
  waitingSeconds: number;
}

const KINDS = Object.keys(THREAD_KINDS) as ThreadKind[];
const REMEMBERED = 128;
/** For each kind: a count, and then a ring of both ids. */
const ROW = 1 + 2 * REMEMBERED;
const INHERITED = 'boardcast.threads';

/** The newest threads of each kind, in shared memory. One that is killed can't strike itself off. */
export class ThreadTable {
  readonly memory: SharedArrayBuffer;
  readonly #slots: Int32Array;

  constructor(memory = new SharedArrayBuffer(KINDS.length * ROW * Int32Array.BYTES_PER_ELEMENT)) {
    this.memory = memory;
    this.#slots = new Int32Array(memory);
  }

  /** Enters the calling thread, and hands the table down to the threads that it will start. */
  register(kind: ThreadKind): void {
    setEnvironmentData(INHERITED, this.memory);
    const row = KINDS.indexOf(kind) * ROW;
    const slot = row + 1 + 2 * (Atomics.add(this.#slots, row, 1) % REMEMBERED);
    Atomics.store(this.#slots, slot + 1, ownTaskId());
    // Plus one, since the main thread's id is 0, and so is an empty slot.
    Atomics.store(this.#slots, slot, threadId + 1);
  }

  /** By kind, and oldest first. Some may have ended. */
  list(): Thread[] {
    return KINDS.flatMap((kind, index) => {
      const slots = Array.from({ length: REMEMBERED }, (_, at) => index * ROW + 1 + 2 * at);
      return slots
        .map((slot) => ({
          kind,
          id: Atomics.load(this.#slots, slot) - 1,
          taskId: Atomics.load(this.#slots, slot + 1),
        }))
        .filter(({ id }) => id >= 0)
        .sort((left, right) => left.id - right.id);
    });
  }
}

/** For a thread that an actor has started. */
export function registerThread(kind: ThreadKind): void {
  new ThreadTable(getEnvironmentData(INHERITED) as SharedArrayBuffer | undefined).register(kind);
}

/** Numbers these threads within their kinds. Of a kind that has `one`, the last stands. */
export function byName<Found extends Pick<Thread, 'kind'>>(threads: Found[]): Map<string, Found> {
  const counts = new Map<ThreadKind, number>();
  return new Map(
    threads.map((thread) => {
      const { kind } = thread;
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return [THREAD_KINDS[kind] === 'one' ? kind : `${kind}-${counts.get(kind)}`, thread];
    }),
  );
}

/** Of the calling thread by default. Only Linux tells, and only of a thread that has not ended. */
export function schedulerTimes(taskId = ownTaskId()): SchedulerTimes | undefined {
  try {
    const [running, waiting] = readFileSync(`/proc/self/task/${taskId}/schedstat`, 'utf8').split(
      ' ',
    );
    return { runningSeconds: Number(running) / 1e9, waitingSeconds: Number(waiting) / 1e9 };
  } catch {
    return undefined;
  }
}

/** Node 20 counts the cores that the process may run on, but not a container's share of them. */
export function usableCores(): number {
  const file = '/sys/fs/cgroup/cpu.max';
  const [quota = NaN, period = NaN] = existsSync(file)
    ? readFileSync(file, 'utf8').split(' ').map(Number)
    : [];
  return Math.min(availableParallelism(), Math.ceil(quota / period) || Infinity);
}

function ownTaskId(): number {
  try {
    return Number(basename(readlinkSync('/proc/thread-self')));
  } catch {
    return 0;
  }
}
