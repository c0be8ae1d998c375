import type { Sources } from '../protocol/rows.js';
import type { Entry } from '../store/entry.js';
import type { Write } from '../store/tables.js';

/** What a sequencer asks of its journal. */
export interface SequencerOwner {
  /** Syncs entries to the store, in one commit with `also`, and queues their applying. */
  ingest(entries: Entry[], also?: Write[]): Promise<void>;
  /** The sequencer takes writes, for the first time or again. */
  opened(): Promise<void>;
  /** The sequencer takes none until it is opened again. */
  interrupted(): void;
  sourcesChanged(): void;
  /** The state in memory can't be brought up to date: only a new journal can go on. */
  outdated(reason: string): void;
}

export interface Decided {
  project: string;
  version: number;
}

/** What puts transactions in order. */
export interface Sequencer {
  /** The health of what it depends on. */
  readonly sources: Sources;
  start(): Promise<void>;
  /** Names the state of a project that all that has been ingested so far leaves. */
  versionOf(project: string): number;
  /**
   * Resolves with the jobs that were decided on a state that another server had left behind. The
   * entries of all the rest have been ingested. The jobs of one project have one version.
   */
  append<Job extends Decided>(entries: Entry[], jobs: Job[]): Promise<Job[]>;
  /** Resolves once all that any server has answered so far is ingested. A lone sequencer needs none. */
  catchUp?(): Promise<void>;
  stop(): Promise<void>;
}

export type CreateSequencer = (owner: SequencerOwner) => Sequencer;

/** A server that stands alone orders its own transactions. */
export const localSequencer: CreateSequencer = (owner) => ({
  sources: {},
  start: () => owner.opened(),
  versionOf: () => 0,
  async append(entries) {
    if (entries.length > 0) await owner.ingest(entries);
    return [];
  },
  stop: async () => {},
});
