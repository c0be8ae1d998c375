// What travels one way, from the board and the journal through the monitor to the builder.
import type { ListName, RowOf } from '../protocol/blackboard.js';
import type { Signal, Sources } from '../protocol/rows.js';

export const SOURCE_NAMES = ['board', 'journal'] as const;
export type SourceName = (typeof SOURCE_NAMES)[number];

/** What the builder can watch of a project. A part that nobody watches is not worked out. */
export type Part = 'rows' | 'tickets' | `log ${string}`;

export type RowChange = {
  [List in ListName]: { list: List; id: string; row: RowOf<List> | undefined };
}[ListName];

export interface TicketChange {
  id: string;
  tsMs: number;
  /** The ticket's JSON, unless it was removed. */
  json: string | undefined;
  /** It was created or removed, or its status or assignee changed. */
  moved: boolean;
}

export interface Transaction {
  log: string;
  /** The offset before its first event. */
  after: number;
  /** Each event's JSON, as it is stored. */
  events: string[];
  bytes: number;
}

/** What one source changed in the watched parts of one project, oldest first. */
export interface ProjectChanges {
  source: SourceName;
  /** False when nothing was written, and the rows are what a refresh or a new watch found. */
  written: boolean;
  /** The rows are all that the source has, and void those that it pushed before. */
  whole: boolean;
  rows: RowChange[];
  tickets: TicketChange[];
  transactions: Transaction[];
}

/** What an update says of its source, beside the changes. */
export interface SourceStatus {
  source: SourceName;
  /** How many signals it has pushed so far. The builder hands this back as credit. */
  pushed: number;
  /** And how much memory they, and the rows and events with them, have taken. */
  pushedBytes: number;
  /** When the oldest write in the update was made, by the stopwatch. */
  writtenAtMs: number | undefined;
  /** The health of what the source itself depends on, if that has changed. */
  health: Sources | undefined;
}

/** From a source to the monitor. Rows and signals travel together, so they are always one cut. */
export interface Update {
  status: SourceStatus;
  projects: Map<string, ProjectChanges>;
  writes: SignalledWrite[];
  /** The builder watches a part of one of its projects, or it tells of health. */
  isFollowed: boolean;
}

/** Writes to one project that came together. Those that make no signal are not listed. */
interface SignalledWrite {
  project: string;
  /** Orders the writes of the two sources. */
  generation: number;
  /** The JSON of each. Most are never read, so they are not parsed until then. */
  signals: string[];
  /** Its one signal says that the project was removed. */
  isRemoval: boolean;
  /** The builder keeps this project's blackboard. If not, it has no use for the signals. */
  isWatched: boolean;
}

/** A project's changes, with the signals of exactly those. */
export interface ProjectCut {
  changes: ProjectChanges[];
  /** None while the project's rows are not watched. */
  signals: Signal[];
  /** Of the newest signal in this cut, watched or not. */
  newestKind: string | undefined;
  /** The project was removed within this cut. It may be back. */
  wasRemoved: boolean;
  epoch: string;
  /** The cursor of its newest signal. */
  head: number;
}

/** From the monitor to the builder. */
export interface Cut {
  statuses: SourceStatus[];
  projects: Map<string, ProjectCut>;
}

export interface Replay {
  /** For each position that was asked about: its cursor, or why it can't be served. */
  verdicts: (number | string)[];
  /** Everything after the lowest of those cursors. */
  signals: Signal[];
}
