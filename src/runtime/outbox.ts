import type { ListName, RowOf } from '../protocol/blackboard.js';
import { atLimit } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Announcement, FeedEvent, Sources, Ticket } from '../protocol/rows.js';
import type { Port } from './actor.js';
import { getOrCreate } from './collections.js';
import type { Generation } from './generation.js';
import { ignore } from './log.js';
import { stopwatchMs } from './stages.js';

export type SourceName = 'board' | 'journal';

export type RowChange = {
  [List in ListName]: { list: List; id: string; row: RowOf<List> | undefined };
}[ListName];

export interface TicketChange {
  id: string;
  tsMs: number;
  ticket: Ticket | undefined;
  /** It was created or removed, or its status or assignee changed. */
  moved: boolean;
}

/** What changed in one project since the last report. Only the newest state of a row is kept. */
export interface ProjectReport {
  /** False when nothing was written, and the rows are what a refresh found. */
  written: boolean;
  rows: Map<string, RowChange>;
  tickets: Map<string, TicketChange>;
  /** The new head of each log that grew. */
  heads: Map<string, number>;
}

export interface ReportRequest {
  /** Names this read, so that the monitor can tell when it has all that belongs to it. */
  read: string;
  /** Projects to report every row of. */
  whole: string[];
  /** Projects to look over for what time alone has changed. */
  refresh: string[];
}

export interface Report {
  projects: Map<string, ProjectReport>;
  /** The health of what this source itself depends on. */
  sources?: Sources;
  /** When the oldest write in it was made, by the stopwatch. */
  writtenAtMs?: number;
}

export type PeerChange = { agent: string; tsMs: number } & (
  | { change: 'announced'; announcement: Announcement; previous: Announcement | undefined }
  | { change: 'withdrew'; announcement: Announcement }
  | { change: 'departed'; announcements: Announcement[]; spoke: boolean; superseded: boolean }
  /** The whole project was. */
  | { change: 'removed' }
);

export interface Happening {
  project: string;
  generation: number;
  what: PeerChange | FeedEvent;
}

export interface Observer {
  observe(source: SourceName, read: string, happenings: Happening[]): void;
}

/**
 * Collects a source's changes between two passes of the builder. The rows go to the builder and
 * the happenings to the monitor in the same instant, so state and signals are always one cut.
 */
export class Outbox {
  readonly #source: SourceName;
  readonly #generation: Generation;
  readonly #monitor: Port<Observer>;
  #projects = new Map<string, ProjectReport>();
  #happenings: Happening[] = [];
  #hasReader = false;
  #writtenAtMs: number | undefined;

  constructor(source: SourceName, generation: Generation, monitor: Port<Observer>) {
    this.#source = source;
    this.#generation = generation;
    this.#monitor = monitor;
  }

  /** Call before a write: if the builder has fallen this far behind, writers must slow down. */
  requireRoom(): void {
    if (this.#happenings.length >= LIMITS.unreadChanges) {
      throw atLimit('changes waiting to be sent', LIMITS.unreadChanges);
    }
  }

  of(project: string): ProjectReport {
    return getOrCreate(this.#projects, project, () => ({
      written: false,
      rows: new Map(),
      tickets: new Map(),
      heads: new Map(),
    }));
  }

  setRow(project: string, change: RowChange): void {
    this.of(project).rows.set(change.id, change);
  }

  /** Records a write, and wakes the builder. */
  publish(project: string, whats: readonly Happening['what'][]): void {
    this.#writtenAtMs ??= stopwatchMs();
    const generation = this.#generation.advance(this.#source);
    this.of(project).written = true;
    for (const what of whats) this.#happenings.push({ project, generation, what });
    // An actor that runs alone has no builder to empty its outbox.
    if (!this.#hasReader) this.#clear();
  }

  report(read: string): Report {
    const report = { projects: this.#projects, writtenAtMs: this.#writtenAtMs };
    this.#monitor.observe(this.#source, read, this.#happenings).catch(ignore);
    this.#hasReader = true;
    this.#clear();
    return report;
  }

  #clear(): void {
    this.#projects = new Map();
    this.#happenings = [];
    this.#writtenAtMs = undefined;
  }
}
