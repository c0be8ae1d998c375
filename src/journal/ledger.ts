import { getOrCreate } from '../common/collections.js';
import { ignore } from '../common/log.js';
import type { Scheduler, Work } from '../common/scheduler.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { WHOLE_SERVER } from '../protocol/names.js';
import { type Entry, removalIn, rootEventsOf } from '../store/entry.js';
import type { Store } from '../store/store.js';
import type { Write } from '../store/tables.js';
import { loadLog, Snapshot } from './checkpoints.js';
import type { Log, Project } from './project.js';
import type { Applied, Model } from './rules.js';
import type { Row } from './views.js';

/** So many changed rows, or bytes of them, are saved in a few milliseconds. */
const CHECKPOINT = { rows: 2_000, bytes: 4 * 2 ** 20, logs: 100 };

/**
 * The folded state of every project, kept in step with the store. Of a project that doesn't exist
 * nothing is kept: how far its offsets have come is in the store.
 */
export class Ledger {
  readonly store: Store;
  /** The removed projects whose events may still be stored, with the time of the oldest if known. */
  readonly unswept = new Map<string, number>();
  /** An estimate of the heap that all that is committed takes. */
  bytes = 0;
  readonly #model: Model;
  readonly #scheduler: Scheduler;
  readonly #onApplied: (applied: Applied) => Work<void>;
  readonly #server: Project;
  readonly #projects = new Map<string, Project>();
  /** The projects that exist, by what is committed. */
  readonly #names = new Set<string>();
  /** By project: how many commits are on their way to it. */
  readonly #arriving = new Map<string, number>();
  /** The logs that are ahead of their checkpoints. */
  readonly #unsaved = new Set<Log>();
  /** By project: the removals that are stored, and have not had their turn yet. */
  readonly #erased = new Map<string, number>();
  #sinceCheckpoint = { rows: 0, bytes: 0 };
  #lastWrite: Promise<unknown> = Promise.resolve();
  #lastCheckpoint: Promise<unknown> = Promise.resolve();

  constructor(
    store: Store,
    model: Model,
    scheduler: Scheduler,
    onApplied: (applied: Applied) => Work<void>,
  ) {
    this.store = store;
    this.#model = model;
    this.#scheduler = scheduler;
    this.#onApplied = onApplied;
    this.#server = model.newProject(WHOLE_SERVER);
    for (const table of this.#server.root.tables) {
      store.tables.create(table.name);
      for (const { value } of store.tables.scan<Row>(table.name, [])) table.restore(value);
    }
    this.bytes = this.#server.bytes;
    for (const name of store.projects()) {
      if (store.logsOf(name).some((id) => store.exists(id))) this.#load(name);
      else this.unswept.set(name, -Infinity);
    }
  }

  get projects(): ReadonlyMap<string, Project> {
    return this.#projects;
  }

  get projectCount(): number {
    return this.#names.size;
  }

  /** Whether so much has changed that a later checkpoint would hold up the writes. */
  get isCheckpointDue(): boolean {
    const { rows, bytes } = this.#sinceCheckpoint;
    return rows >= CHECKPOINT.rows || bytes >= CHECKPOINT.bytes;
  }

  has(name: string): boolean {
    return this.#names.has(name);
  }

  names(): string[] {
    return [...this.#names];
  }

  /** Call it in the project's turn. One that doesn't exist reads as empty. */
  project(name: string): Project {
    return name === WHOLE_SERVER ? this.#server : (this.#projects.get(name) ?? this.#empty(name));
  }

  /** Resolves when the entries are synced. Each is then applied in its project's next turn. */
  ingest(entries: Entry[], also: Write[]): Promise<void> {
    return this.exclusively(async () => {
      const byProject = new Map<string, Entry[]>();
      for (const entry of entries) getOrCreate(byProject, entry.project, () => []).push(entry);
      for (const name of byProject.keys()) this.#expect(name);
      try {
        await this.store.commit(entries, also);
      } catch (error) {
        for (const name of byProject.keys()) this.#arrived(name);
        throw new BoardcastError('unavailable', `the store can't be written: ${messageOf(error)}`);
      }
      for (const [name, own] of byProject) {
        for (const entry of own) if (removalIn(entry)) count(this.#erased, name, 1);
        // A fault there ends the journal, since memory is then behind the store.
        void (async () => this.#scheduler.run(name, () => this.#apply(name, own)))();
      }
    });
  }

  /** Saves a few logs at a time, and others' writes come between. */
  checkpoint(): Promise<void> {
    const saved = this.#lastCheckpoint.then(async () => {
      this.#sinceCheckpoint = { rows: 0, bytes: 0 };
      const due = [...this.#unsaved];
      while (due.length > 0) await this.#save(due.splice(0, CHECKPOINT.logs));
    });
    this.#lastCheckpoint = saved.catch(ignore);
    return saved;
  }

  /** One write to the store at a time, so that each starts from what is stored. */
  exclusively<Result>(write: () => Promise<Result>): Promise<Result> {
    const written = this.#lastWrite.then(write);
    this.#lastWrite = written.catch(ignore);
    return written;
  }

  /** Whether the store still has this log. Ask it within `exclusively`. */
  isStored(log: Log): boolean {
    const { project } = log.id;
    return !this.#erased.has(project) && this.#projects.get(project)?.logs.includes(log) === true;
  }

  async #save(logs: Log[]): Promise<void> {
    const taking = logs.map(async (log) =>
      this.#scheduler.run(log.id.project, () => {
        this.#unsaved.delete(log);
        return Snapshot.of(log);
      }),
    );
    const snapshots = await Promise.all(taking);
    await this.exclusively(async () => {
      const current = snapshots.filter(({ log }) => this.isStored(log));
      try {
        if (current.length > 0) await this.store.tables.write(current.flatMap((it) => it.writes));
      } catch (error) {
        for (const snapshot of current) this.#unsaved.add(snapshot.giveBack());
        throw error;
      }
    });
  }

  *#apply(name: string, entries: Entry[]): Work<void> {
    for (const entry of entries) {
      const { records } = entry;
      const before = this.project(name);
      const project = removalIn(entry) ? this.#erase(before) : before;
      const bytes = before.bytes;
      yield* project.apply(records);
      const addedBytes = project.bytes - bytes;
      this.bytes += addedBytes;
      if (project.exists) this.#names.add(name);
      else this.#names.delete(name);
      for (const record of records) {
        if (record.type !== 'events') continue;
        this.#unsaved.add(project.keptLog(record.log));
        this.#sinceCheckpoint.rows += record.events.length;
      }
      this.#sinceCheckpoint.bytes += Math.max(0, addedBytes);
      const removed = project === before ? undefined : before;
      yield* this.#onApplied({ project, records, events: rootEventsOf(entry), removed });
    }
    this.#arrived(name);
  }

  /** Forgets all but how far the offsets have come. The rows are left to the garbage collector. */
  #erase({ name, logs }: Project): Project {
    const erased = this.#model.newProject(name);
    for (const log of logs) {
      erased.keptLog(log.id.log).head = { ...log.head, removed: true };
      this.#unsaved.delete(log);
    }
    this.unswept.set(name, -Infinity);
    this.#projects.set(name, erased);
    count(this.#erased, name, -1);
    return erased;
  }

  #load(name: string): void {
    const project = this.#empty(name);
    for (const log of project.logs) if (loadLog(this.store, log) > 0) this.#unsaved.add(log);
    this.#projects.set(name, project);
    this.#names.add(name);
    this.bytes += project.bytes;
  }

  #empty(name: string): Project {
    const project = this.#model.newProject(name);
    for (const id of this.store.logsOf(name)) project.keptLog(id.log).head = this.store.head(id);
    return project;
  }

  /** A new project's heads must be read before the commit moves them. */
  #expect(name: string): void {
    if (name !== WHOLE_SERVER) getOrCreate(this.#projects, name, () => this.#empty(name));
    count(this.#arriving, name, 1);
  }

  #arrived(name: string): void {
    count(this.#arriving, name, -1);
    if (this.#names.has(name) || this.#arriving.has(name)) return;
    for (const log of this.#projects.get(name)?.logs ?? []) this.#unsaved.delete(log);
    this.#projects.delete(name);
  }
}

function count(counts: Map<string, number>, name: string, added: number): void {
  const sum = (counts.get(name) ?? 0) + added;
  if (sum > 0) counts.set(name, sum);
  else counts.delete(name);
}
