import { isDeepStrictEqual } from 'node:util';
import type { Monitor } from '../monitor/monitor.js';
import { messageOf } from '../protocol/errors.js';
import { WHOLE_SERVER } from '../protocol/projects.js';
import type { Sources } from '../protocol/rows.js';
import type { Port, Surroundings } from '../runtime/actor.js';
import { unique } from '../runtime/collections.js';
import type { Counters } from '../runtime/counters.js';
import type { Generation } from '../runtime/generation.js';
import { ignore } from '../runtime/log.js';
import type { Report, ReportRequest, SourceName } from '../runtime/outbox.js';
import { randomWord } from '../runtime/random.js';
import { stopwatchMs } from '../runtime/stages.js';
import type { ProjectCut } from './producer.js';

interface Source {
  report(request: ReportRequest): Report;
}

export interface Cut {
  /** The projects that have changed, or `all` when the health of a source has. */
  touched: Set<string> | 'all';
  of(project: string): ProjectCut;
}

/** Reads the board, the journal and the monitor as one cut, and skips any that has not moved. */
export class SourceReader {
  readonly #generation: Generation;
  readonly #counters: Counters;
  readonly #ports: Record<SourceName, Port<Source>>;
  readonly #monitor: Port<Monitor>;
  readonly #incarnation: string;
  #reads = 0;
  readonly #seen = { board: -1, journal: -1 };
  /** What each source last said of the things that it depends on. */
  readonly #further: Record<SourceName, Sources> = { board: {}, journal: {} };
  /** Replaced only when it says something new, so that identity tells whether it has changed. */
  #sources: Sources = { board: { ok: true }, journal: { ok: true }, monitor: { ok: true } };

  constructor({ generation, counters, neighbour, random }: Surroundings) {
    this.#incarnation = randomWord(random, 8);
    this.#generation = generation;
    this.#counters = counters;
    this.#ports = { board: neighbour('board'), journal: neighbour('journal') };
    this.#monitor = neighbour('monitor');
  }

  /** The monitor's own moves don't count: its signals were read in the pass that caused them. */
  get isBehind(): boolean {
    return this.#hasMoved('board') || this.#hasMoved('journal');
  }

  async read(wanted: Omit<ReportRequest, 'read'>): Promise<Cut> {
    const { whole, refresh } = wanted;
    const startMs = stopwatchMs();
    const sourcesBefore = this.#sources;
    const request = { ...wanted, read: `${this.#incarnation} ${++this.#reads}` };
    const asked: SourceName[] = [];
    if (this.#hasMoved('board') || whole.length + refresh.length > 0) asked.push('board');
    if (this.#hasMoved('journal') || whole.length > 0) asked.push('journal');
    if (asked.length > 0) this.#counters.add('snapshotReads');
    const [board, journal, signals] = await Promise.all([
      asked.includes('board') ? this.#report('board', request) : undefined,
      asked.includes('journal') ? this.#report('journal', request) : undefined,
      asked.length > 0
        ? this.#ask('monitor', this.#monitor.cut(request.read, asked, whole))
        : undefined,
    ]);
    const writtenAtMs = Math.min(board?.writtenAtMs ?? Infinity, journal?.writtenAtMs ?? Infinity);
    if (writtenAtMs < Infinity) this.#counters.time('wake', writtenAtMs, startMs);

    const sources = this.#sources;
    const changed = [board?.projects, journal?.projects, signals];
    const written = unique([board, journal].flatMap(writtenIn));
    return {
      touched:
        sources === sourcesBefore
          ? new Set([WHOLE_SERVER, ...changed.flatMap((projects) => [...(projects?.keys() ?? [])])])
          : 'all',
      of: (project) => ({
        board: board?.projects.get(project),
        journal: journal?.projects.get(project),
        signals: signals?.get(project),
        sources,
        written,
      }),
    };
  }

  #hasMoved(name: SourceName): boolean {
    return this.#generation.count(name) !== this.#seen[name];
  }

  async #report(name: SourceName, request: ReportRequest): Promise<Report | undefined> {
    this.#seen[name] = this.#generation.count(name);
    const report = await this.#ask(name, this.#ports[name].report(request));
    if (report) this.#setFurther(name, report.sources ?? {});
    // The monitor must not go on waiting for a source that is away.
    else this.#monitor.observe(name, request.read, []).catch(ignore);
    return report;
  }

  /** One that its source no longer speaks of, such as a server that has left, is taken off. */
  #setFurther(name: SourceName, further: Sources): void {
    for (const gone of Object.keys(this.#further[name]).filter((key) => !(key in further))) {
      const { [gone]: _health, ...rest } = this.#sources;
      this.#sources = rest;
    }
    this.#further[name] = further;
    for (const [key, health] of Object.entries(further)) this.#setHealth(key, health);
  }

  async #ask<Answer>(name: string, call: Promise<Answer>): Promise<Answer | undefined> {
    try {
      const answer = await call;
      this.#setHealth(name, { ok: true });
      return answer;
    } catch (error) {
      this.#setHealth(name, { ok: false, reason: messageOf(error) });
      return undefined;
    }
  }

  #setHealth(name: string, health: Sources[string]): void {
    if (isDeepStrictEqual(this.#sources[name], health)) return;
    this.#sources = { ...this.#sources, [name]: health };
  }
}

function writtenIn(report: Report | undefined): string[] {
  return [...(report?.projects ?? [])].flatMap(([name, { written }]) => (written ? name : []));
}
