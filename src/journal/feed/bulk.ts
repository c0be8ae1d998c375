import type { Piscina } from 'piscina';
import { type ErrorBody, refusalFrom } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { workerFile } from '../../runtime/placement.js';
import { backUp } from '../store/live-backup.js';
import type { Store } from '../store/store.js';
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
  #piscina: Promise<Piscina<Task, TaskOutcome>> | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async run<Name extends TaskName>(name: Name, input: TaskInput<Name>): Promise<TaskResult<Name>> {
    const outcome = await (await (this.#piscina ??= this.#start())).run({ name, input });
    if ('result' in outcome) return outcome.result as TaskResult<Name>;
    throw refusalFrom(outcome.error);
  }

  async close(): Promise<void> {
    await (await this.#piscina)?.destroy();
  }

  async #start(): Promise<Piscina<Task, TaskOutcome>> {
    const { Piscina } = await import('piscina');
    return new Piscina({
      filename: workerFile('bulk'),
      workerData: this.#folder,
      execArgv: [],
      minThreads: 0,
      maxThreads: 2,
      idleTimeout: 5_000,
      maxQueue: LIMITS.callsPerMailbox,
      // Live work comes first when the cores are short.
      niceIncrement: 10,
      // A thread that blocks between tasks would never end its read transaction.
      atomics: 'disabled',
    });
  }
}
