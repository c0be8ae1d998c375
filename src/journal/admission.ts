import type { Work } from '../common/scheduler.js';
import { indexedSizeOf } from '../common/sizes.js';
import { MB, MemoryLimit } from '../contracts/memory.js';
import type { Settings } from '../contracts/settings.js';
import { atLimit, BoardcastError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { WHOLE_SERVER } from '../protocol/names.js';
import type { Entry } from '../store/entry.js';
import type { NewEvent } from './decision.js';
import type { Ledger } from './ledger.js';
import type { Project } from './project.js';

/** At most: for a record's own log, consumer or row, and for what an addressee is told. */
const BYTES = { record: 4_000, addressed: 2_000 };

/**
 * A project as the entries of one batch would leave it. An entry is applied only when that state
 * is asked for, so the last of a batch, and a write that comes alone, are applied just once.
 */
export class Draft {
  readonly project: Project;
  /** Its last entry can't be undone, so no job may follow it. */
  isFinal = false;
  readonly #startBytes: number;
  #unapplied: { entry: Entry; bytes: number } | undefined;
  /** Of what only a committed entry adds. */
  #laterBytes = 0;

  constructor(project: Project) {
    this.project = project;
    this.#startBytes = project.bytes;
    project.undo.open();
  }

  /** The most that its entries add to the memory. */
  get addedBytes(): number {
    const unapplied = this.#unapplied?.bytes ?? 0;
    return this.project.bytes - this.#startBytes + this.#laterBytes + unapplied;
  }

  *state(): Work<Project> {
    const entry = this.#unapplied?.entry;
    this.#unapplied = undefined;
    if (entry) yield* this.project.apply(entry.records);
    return this.project;
  }

  /** Call `state` first. */
  add(entry: Entry, mostBytes: number): void {
    this.#unapplied = { entry, bytes: mostBytes };
  }

  addLater(bytes: number): void {
    this.#laterBytes += bytes;
  }

  discard(): Work<void> {
    return this.project.undo.close();
  }
}

/** Refuses a decided transaction that would pass a limit of the whole server. */
export class Admission {
  readonly #ledger: Ledger;
  readonly #memory: MemoryLimit;
  /** By project: what its batch will take, once it is applied. */
  readonly #reserved = new Map<string, number>();
  #reservedBytes = 0;
  /** The projects that their batches will make. */
  readonly #coming = new Set<string>();

  constructor(ledger: Ledger, settings: Settings) {
    this.#ledger = ledger;
    this.#memory = new MemoryLimit('stored state', settings);
  }

  requireWithinLimits({ name }: Project, bytes: number): void {
    const limit = LIMITS.transactionBytes;
    if (bytes > limit) {
      const message = `a transaction of ${bytes} bytes is over the limit of ${limit / 1024} KiB`;
      throw new BoardcastError('too_large', message, { limit });
    }
    if (name === WHOLE_SERVER || this.#ledger.has(name) || this.#coming.has(name)) return;
    if (this.#ledger.projectCount + this.#coming.size >= LIMITS.projects) {
      throw atLimit('projects', LIMITS.projects);
    }
    this.#coming.add(name);
  }

  /** To try an entry takes as long as to apply it, so that is done only near the limit. */
  *admit(draft: Draft, entry: Entry, events: readonly NewEvent[], isBounded: boolean): Work<void> {
    const { project } = draft;
    const usedBytes = this.#ledger.bytes + this.#reservedBytes;
    let mostBytes = BYTES.record * entry.records.length;
    let laterBytes = 0;
    for (const event of isBounded ? events : []) {
      // A row may be kept twice, once as its own history.
      mostBytes += 2 * indexedSizeOf(event);
      if (event.to) laterBytes += BYTES.addressed;
      yield;
    }
    draft.add(entry, mostBytes);
    if (isBounded && !this.#memory.fits(usedBytes, mostBytes + laterBytes)) {
      const [before, undoLength] = [project.bytes, project.undo.length];
      const addedBytes = (yield* draft.state()).bytes - before + laterBytes;
      if (!this.#memory.fits(usedBytes, addedBytes)) {
        yield* project.undo.rewind(undoLength);
        throw this.#memory.refusal(this.#largest());
      }
    }
    draft.addLater(laterBytes);
    this.#reserve(project.name, Math.max(0, draft.addedBytes));
  }

  release(project: string): void {
    this.#reserve(project, 0);
    this.#reserved.delete(project);
    this.#coming.delete(project);
  }

  #reserve(project: string, bytes: number): void {
    this.#reservedBytes += bytes - (this.#reserved.get(project) ?? 0);
    this.#reserved.set(project, bytes);
  }

  #largest(): string | undefined {
    let most = { project: '', table: '', bytes: 0 };
    for (const project of this.#ledger.projects.values()) {
      const byTable = new Map<string, number>();
      for (const { name, bytes } of project.logs.flatMap(({ tables }) => tables)) {
        const sum = (byTable.get(name) ?? 0) + bytes;
        byTable.set(name, sum);
        if (sum > most.bytes) most = { project: project.name, table: name, bytes: sum };
      }
    }
    if (most.bytes === 0) return undefined;
    return `the ${most.table} of project ${most.project} take ${(most.bytes / MB).toFixed(1)} MB`;
  }
}
