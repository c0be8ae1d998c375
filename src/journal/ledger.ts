import { getOrCreate } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { type Entry, type JournalRecord, type Receipt, removesProject } from './entry.js';
import type { LogState } from './log-state.js';
import { Project } from './project.js';
import { loadLog, saveFolds } from './checkpoints.js';
import type { Store } from '../store/store.js';
import type { Write } from '../store/tables.js';
import { Tokens } from '../domain/tokens/tokens.js';
import { Trial } from './trial.js';

/** So many changed rows, or bytes of them, are saved in a few milliseconds. */
const CHECKPOINT = { rows: 2_000, bytes: 4 * 2 ** 20 };
const LOGS_PER_CHECKPOINT = 100;

/** Applies an entry, and sees the state on both sides. */
type Around = (entry: Entry, apply: () => void) => void;

/**
 * The folded state of every project, kept in step with the store. Of a project that doesn't exist
 * nothing is kept: how far its offsets have come is in the store.
 */
export class Ledger {
  readonly trial = new Trial();
  readonly store: Store;
  readonly tokens: Tokens;
  /** The removed projects whose events may still be stored, with the time of the oldest if known. */
  readonly unswept = new Map<string, number>();
  readonly #projects = new Map<string, Project>();
  /** The logs that are ahead of their checkpoints. */
  readonly #unsaved = new Set<LogState>();
  /** The projects that are part of the way through a committed entry, and what applies the rest. */
  readonly #halfway = new Map<string, () => void>();
  readonly #startedAtMs: number;
  #totals = { projects: 0, bytes: 0 };
  #sinceCheckpoint = { rows: 0, bytes: 0 };
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(store: Store, startedAtMs = 0) {
    this.#startedAtMs = startedAtMs;
    this.store = store;
    this.tokens = new Tokens(store, this.trial);
    for (const name of store.projects()) {
      if (store.logsOf(name).some((id) => store.exists(id))) this.#load(name);
      else this.unswept.set(name, -Infinity);
    }
  }

  get projects(): Iterable<Project> {
    return this.#projects.values();
  }

  get projectCount(): number {
    return this.#totals.projects;
  }

  /** An estimate of the heap that all of it takes. */
  get bytes(): number {
    return this.#totals.bytes + this.tokens.bytes;
  }

  /** Whether so much has changed that a later checkpoint would hold up the writes. */
  get isCheckpointDue(): boolean {
    const { rows, bytes } = this.#sinceCheckpoint;
    return this.#halfway.size === 0 && (rows >= CHECKPOINT.rows || bytes >= CHECKPOINT.bytes);
  }

  names(): string[] {
    return [...this.projects].filter((project) => project.exists).map(({ name }) => name);
  }

  /** A project that doesn't exist reads as empty. None is ever shown halfway through an entry. */
  project(name: string): Project {
    this.#halfway.get(name)?.();
    return this.#projects.get(name) ?? this.#empty(name);
  }

  /** Whether `project` would have to apply the rest of an entry in one go. */
  isHalfway(name: string): boolean {
    return this.#halfway.has(name);
  }

  /** A removal puts a new `Project` in the place of the old. */
  isCurrent(project: Project): boolean {
    return this.#projects.get(project.name) === project;
  }

  receipt(project: string, request: Pick<Receipt, 'agent' | 'requestId'>): Receipt | undefined {
    return this.store.receipt(project, request.agent, request.requestId);
  }

  /** Changes memory alone, so outside of `ingest` it belongs in a trial. */
  apply({ project, records }: Entry): void {
    for (const record of records) {
      if (record.type === 'token') this.tokens.apply(record.token);
      else if (record.type !== 'receipt') this.#applyTo(this.#kept(project), record);
    }
  }

  /** Syncs the entries, and then applies each inside `around`. */
  ingest(entries: Entry[], also: Write[], around: Around): Promise<void> {
    return this.exclusively(async () => {
      try {
        await this.#commit(entries, also);
        for (const entry of entries) around(entry, () => this.apply(entry));
      } finally {
        for (const { project } of entries) this.#freeIfGone(project);
      }
    });
  }

  /** As `ingest`, with a pause after each slice. `around` sees only the state after the last. */
  async ingestInSlices(
    entry: Entry,
    slices: Entry[],
    around: Around,
    pause: () => Promise<void>,
  ): Promise<void> {
    const { project } = entry;
    const finish = (): void => {
      if (!this.#halfway.delete(project)) return;
      for (const slice of slices.splice(0)) this.apply(slice);
      around(entry, ignore);
    };
    try {
      await this.exclusively(async () => {
        await this.#commit([entry], []);
        this.#halfway.set(project, finish);
      });
      for (let slice; (slice = slices.shift()); await pause()) this.apply(slice);
      finish();
    } finally {
      this.#freeIfGone(project);
    }
  }

  /** Saves a few logs at a time, and others' writes come between. */
  async checkpoint(): Promise<void> {
    this.#sinceCheckpoint = { rows: 0, bytes: 0 };
    const due = [...this.#unsaved];
    while (due.length > 0) {
      const some = due.splice(0, LOGS_PER_CHECKPOINT);
      await this.exclusively(async () => {
        const logs = some.filter(
          (log) => this.#unsaved.has(log) && !this.#halfway.has(log.id.project),
        );
        await saveFolds(this.store, logs);
        for (const log of logs) this.#unsaved.delete(log);
      });
    }
  }

  /** One write to the store at a time, so that each starts from what memory says is stored. */
  exclusively<Result>(write: () => Promise<Result>): Promise<Result> {
    const written = this.#lastWrite.then(write);
    this.#lastWrite = written.catch(ignore);
    return written;
  }

  async #commit(entries: Entry[], also: Write[]): Promise<void> {
    // Their heads must be read before the commit moves them.
    for (const { project } of entries) this.#kept(project);
    await this.store.commit(entries, also).catch((error: unknown) => {
      throw new BoardcastError('unavailable', `the store can't be written: ${messageOf(error)}`);
    });
  }

  #applyTo(project: Project, record: Exclude<JournalRecord, { type: 'receipt' | 'token' }>): void {
    const events = record.type === 'events' ? record.events : [];
    if (events.some(removesProject)) project = this.#erase(project);
    const log = project.keptLog(record.log);
    const [existed, bytes] = [project.exists, log.bytes];
    project.apply(record);
    const addedBytes = log.bytes - bytes;
    this.#count(Number(project.exists) - Number(existed), addedBytes);
    if (this.trial.isRunning || events.length === 0) return;
    this.#unsaved.add(log);
    this.#sinceCheckpoint.rows += events.length;
    this.#sinceCheckpoint.bytes += Math.max(0, addedBytes);
  }

  /** Forgets all but how far the offsets have come. The rows are left to the garbage collector. */
  #erase(project: Project): Project {
    const erased = new Project(project.name, this.trial, this.#startedAtMs);
    for (const log of project.logs) {
      const head = { ...log.head, removed: true };
      Object.assign(erased.keptLog(log.id.log), { head, floor: head.offset });
      if (!this.trial.isRunning) this.#unsaved.delete(log);
    }
    if (!this.trial.isRunning) this.unswept.set(project.name, -Infinity);
    this.#count(-Number(project.exists), -project.bytes);
    this.trial.onEnd(() => this.#projects.set(project.name, project));
    this.#projects.set(project.name, erased);
    return erased;
  }

  #count(addedProjects: number, addedBytes: number): void {
    const before = this.#totals;
    this.trial.onEnd(() => (this.#totals = before));
    this.#totals = { projects: before.projects + addedProjects, bytes: before.bytes + addedBytes };
  }

  #load(name: string): void {
    const project = this.#kept(name);
    for (const log of project.logs) if (loadLog(this.store, log) > 0) this.#unsaved.add(log);
    this.#count(1, project.bytes);
  }

  #empty(name: string): Project {
    const project = new Project(name, this.trial, this.#startedAtMs);
    for (const id of this.store.logsOf(name)) {
      const [head, floor] = [this.store.head(id), this.store.floor(id)];
      Object.assign(project.keptLog(id.log), { head, floor });
    }
    return project;
  }

  #kept(name: string): Project {
    return getOrCreate(this.#projects, name, () => {
      this.trial.onEnd(() => this.#projects.delete(name));
      return this.#empty(name);
    });
  }

  #freeIfGone(name: string): void {
    const project = this.#projects.get(name);
    if (!project || project.exists) return;
    this.#projects.delete(name);
    this.#unsaved.delete(project.root);
  }
}
