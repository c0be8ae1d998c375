import { getOrCreate } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import type { Entry, Receipt } from './entry.js';
import type { LogState } from './log-state.js';
import { Project } from './project.js';
import { loadLog, saveFolds } from './store/checkpoints.js';
import type { Store } from './store/store.js';
import type { Write } from './store/tables.js';
import { Tokens } from './tokens/tokens.js';
import { Trial } from './trial.js';

/** The folded state of every project, kept in step with the store. */
export class Ledger {
  readonly trial = new Trial();
  readonly store: Store;
  readonly tokens: Tokens;
  readonly #projects = new Map<string, Project>();
  /** The logs that are ahead of their checkpoints. */
  readonly #unsaved = new Set<LogState>();
  readonly #startedAtMs: number;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(store: Store, startedAtMs = 0) {
    this.#startedAtMs = startedAtMs;
    this.store = store;
    this.tokens = new Tokens(store, this.trial);
    for (const id of store.logs()) {
      const log = this.#kept(id.project).keptLog(id.log);
      if (loadLog(store, log) > 0) this.#unsaved.add(log);
    }
  }

  get projects(): Iterable<Project> {
    return this.#projects.values();
  }

  names(): string[] {
    return [...this.projects].filter((project) => project.exists).map(({ name }) => name);
  }

  /** A project that has never been written to reads as empty, and is not kept. */
  project(name: string): Project {
    return this.#projects.get(name) ?? new Project(name, this.trial);
  }

  receipt(project: string, request: Pick<Receipt, 'agent' | 'requestId'>): Receipt | undefined {
    return this.store.receipt(project, request.agent, request.requestId);
  }

  /** Changes memory alone, so outside of `ingest` it belongs in a trial. */
  apply({ project, records }: Entry): void {
    for (const record of records) {
      if (record.type === 'token') this.tokens.apply(record.token);
      else if (record.type !== 'receipt') this.#kept(project).apply(record);
    }
  }

  /** Syncs the entries, and then applies each inside `around`, which sees the state on both sides. */
  ingest(
    entries: Entry[],
    also: Write[],
    around: (entry: Entry, apply: () => void) => void,
  ): Promise<void> {
    return this.exclusively(async () => {
      await this.store.commit(entries, also).catch((error: unknown) => {
        throw new BoardcastError('unavailable', `the store can't be written: ${messageOf(error)}`);
      });
      for (const entry of entries) {
        around(entry, () => this.apply(entry));
        for (const record of entry.records) {
          if (record.type === 'events')
            this.#unsaved.add(this.#kept(entry.project).log(record.log));
        }
      }
    });
  }

  checkpoint(): Promise<void> {
    return this.exclusively(async () => {
      if (this.#unsaved.size === 0) return;
      await saveFolds(this.store, [...this.#unsaved]);
      this.#unsaved.clear();
    });
  }

  /** One write to the store at a time, so that each starts from what memory says is stored. */
  exclusively<Result>(write: () => Promise<Result>): Promise<Result> {
    const written = this.#lastWrite.then(write);
    this.#lastWrite = written.catch(ignore);
    return written;
  }

  #kept(name: string): Project {
    return getOrCreate(this.#projects, name, () => {
      this.trial.onEnd(() => this.#projects.delete(name));
      return new Project(name, this.trial, this.#startedAtMs);
    });
  }
}
