import { createRequire } from 'node:module';
import type { Piscina } from 'piscina';
import { requireSpareDescriptors } from '../../common/lazy.js';
import { ignore, logFault } from '../../common/log.js';
import { workerFile } from '../../common/package.js';
import { type ErrorBody, refusalFrom } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { backUp } from '../../store/backup.js';
import type { Store } from '../../store/store.js';
import { READS } from './reading.js';

const TASKS = { ...READS, backUp };

export type TaskName = keyof typeof TASKS;
export type TaskInput<Name extends TaskName> = Parameters<(typeof TASKS)[Name]>[1];
export type TaskResult<Name extends TaskName> = ReturnType<(typeof TASKS)[Name]>;

export interface Task {
  name: TaskName;
  input: unknown;
}

/** Piscina would drop the code of a thrown refusal, so it travels as a value. */
export type TaskOutcome = { result: unknown } | { error: ErrorBody };

/** Where the reads go that would stall the journal. */
export interface Bulk {
  run<Name extends TaskName>(name: Name, input: TaskInput<Name>): Promise<TaskResult<Name>>;
  close(): Promise<void>;
}

export function runTask(store: Store, { name, input }: Task): unknown {
  return (TASKS[name] as (store: Store, input: unknown) => unknown)(store, input);
}

/** A pool that holds no thread, and not even its library, until there is work. */
export class Pool implements Bulk {
  readonly #folder: string;
  readonly #require = createRequire(import.meta.url);
  /** Found now: if descriptors were short at the first look, Node 20 would never look again. */
  readonly #library = this.#require.resolve('piscina');
  #piscina: Piscina<Task, TaskOutcome> | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async run<Name extends TaskName>(name: Name, input: TaskInput<Name>): Promise<TaskResult<Name>> {
    if (!this.#piscina?.threads.length) requireSpareDescriptors();
    const piscina = (this.#piscina ??= this.#start());
    const isFull = piscina.queueSize >= LIMITS.callsPerMailbox;
    const outcome = await piscina.run({ name, input }).catch((error: unknown) => {
      if (!isFull) this.#discard(piscina, error);
      throw error;
    });
    if ('result' in outcome) return outcome.result as TaskResult<Name>;
    throw refusalFrom(outcome.error);
  }

  async close(): Promise<void> {
    const piscina = this.#piscina;
    this.#piscina = undefined;
    await piscina?.destroy();
  }

  /** A thread that has failed to load its code would fail every later task too. */
  #discard(piscina: Piscina<Task, TaskOutcome>, cause: unknown): void {
    if (this.#piscina !== piscina) return;
    logFault('a thread of the pool failed', cause);
    this.#piscina = undefined;
    piscina.destroy().catch(ignore);
  }

  #start(): Piscina<Task, TaskOutcome> {
    const { Piscina } = this.#require(this.#library) as typeof import('piscina');
    const piscina = new Piscina<Task, TaskOutcome>({
      filename: workerFile('bulk'),
      workerData: this.#folder,
      execArgv: [],
      minThreads: 0,
      maxThreads: 2,
      idleTimeout: 5_000,
      maxQueue: LIMITS.callsPerMailbox,
      // Live work comes first when the cores are short. Only Linux keeps a nice value for each
      // thread: on macOS each new one would slow the whole server down, for good.
      niceIncrement: process.platform === 'linux' ? 10 : 0,
      // A thread that blocks between tasks would never end its read transaction.
      atomics: 'disabled',
    });
    piscina.on('error', (error) => this.#discard(piscina, error));
    return piscina;
  }
}
