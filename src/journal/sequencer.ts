import type { Sources } from '../protocol/rows.js';
import type { Entry } from './entry.js';
import type { Write } from '../store/tables.js';

/** What a sequencer asks of its journal. */
export interface SequencerOwner {
  /** Syncs entries to the store, in one commit with `also`, then applies and publishes them. */
  ingest(entries: Entry[], also?: Write[]): Promise<void>;
  /** As `ingest`, but other projects' entries may be ingested meanwhile. */
  ingestInSlices(entry: Entry): Promise<void>;
  /** The sequencer takes writes, for the first time or again. */
  opened(): Promise<void>;
  /** The sequencer takes none until it is opened again. */
  interrupted(): void;
  sourcesChanged(): void;
  /** The state in memory can't be brought up to date: only a new journal can go on. */
  outdated(reason: string): void;
}

/** What puts transactions in order. */
export interface Sequencer {
  /** The health of what it depends on. */
  readonly sources: Sources;
  start(): Promise<void>;
  /**
   * Call it in the same tick as `jobs` were decided. Resolves with those that were decided on a
   * state that another server had left behind; the entries of all the rest have been ingested.
   */
  append<Job extends { project: string }>(entries: Entry[], jobs: Job[]): Promise<Job[]>;
  /** As `append`, at any time after the decision. Only a sequencer that nobody overtakes has it. */
  appendInSlices?(entry: Entry): Promise<void>;
  /** Resolves once all that any server has answered so far is ingested. A lone sequencer needs none. */
  catchUp?(): Promise<void>;
  stop(): Promise<void>;
}

export type CreateSequencer = (owner: SequencerOwner) => Sequencer;

/** A server that stands alone orders its own transactions. */
export const localSequencer: CreateSequencer = (owner) => ({
  sources: {},
  start: () => owner.opened(),
  async append(entries) {
    if (entries.length > 0) await owner.ingest(entries);
    return [];
  },
  appendInSlices: (entry) => owner.ingestInSlices(entry),
  stop: async () => {},
});
