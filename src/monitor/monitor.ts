import { createHash } from 'node:crypto';
import { BoardcastError } from '../protocol/errors.js';
import type { Checked, Output } from '../protocol/operations/index.js';
import type { Position } from '../protocol/position.js';
import type { Signal } from '../protocol/rows.js';
import type { Actor, Surroundings } from '../runtime/actor.js';
import type { Caller } from '../runtime/calls.js';
import type { Clock } from '../runtime/clock.js';
import { getOrCreate, MultiMap } from '../runtime/collections.js';
import type { Generation } from '../runtime/generation.js';
import type { Happening, Observer, SourceName } from '../runtime/outbox.js';
import { randomWord } from '../runtime/random.js';
import { newsOf, REMOVAL } from './news.js';
import { SignalLog } from './signal-log.js';

export interface SignalReport {
  epoch: string;
  head: number;
  /** Those that this cut added. */
  signals: Signal[];
}

export interface Replay {
  /** For each position that was asked about: its cursor, or why it can't be served. */
  verdicts: (number | string)[];
  /** Everything after the lowest of those cursors. */
  signals: Signal[];
}

type SignalList = Output<'signals/list'>;

/** Turns what happened on the board and in the journal into signals, and gives them cursors. */
export class Monitor implements Actor, Observer {
  readonly #clock: Clock;
  readonly #generation: Generation;
  readonly #incarnation: string;
  readonly #logs = new Map<string, SignalLog>();
  readonly #observed = new Map<SourceName, string>();
  readonly #listeners = new MultiMap<string, () => void>();
  readonly #waits = new Map<string | symbol, () => void>();
  #unfolded: Happening[] = [];
  #onObserved: (() => void) | undefined;

  constructor({ clock, generation, random }: Surroundings) {
    this.#clock = clock;
    this.#generation = generation;
    this.#incarnation = randomWord(random, 16);
  }

  observe(source: SourceName, read: string, happenings: Happening[]): void {
    this.#observed.set(source, read);
    this.#unfolded = this.#unfolded.concat(happenings);
    this.#onObserved?.();
  }

  /**
   * Folds exactly what the builder gets from the sources in one read. It reports on every project
   * that got a signal, and on those in `opening` in any case.
   */
  async cut(
    read: string,
    sources: SourceName[],
    opening: string[],
  ): Promise<Map<string, SignalReport>> {
    while (sources.some((source) => this.#observed.get(source) !== read)) {
      await new Promise<void>((resolve) => (this.#onObserved = resolve));
    }
    const added = this.#fold();
    if (added.size > 0) this.#generation.advance('monitor');
    const reports = new Map<string, SignalReport>();
    for (const project of [...added.keys(), ...opening]) {
      const { epoch, head } = this.#logOf(project);
      reports.set(project, { epoch, head, signals: added.get(project) ?? [] });
      for (const listener of this.#listeners.get(project)) listener();
    }
    return reports;
  }

  /** One read for all the followers of a project that resume in one pass. */
  replay(project: string, positions: Position[]): Replay {
    const log = this.#logOf(project);
    const verdicts = positions.map((position) => log.judge(position));
    const cursors = verdicts.filter((verdict) => typeof verdict === 'number');
    return { verdicts, signals: log.after(cursors.reduce((a, b) => Math.min(a, b), log.head)) };
  }

  async list(input: Checked<'signals/list'>, caller: Caller): Promise<SignalList> {
    const { after, epoch = '', waitSeconds } = input;
    const found = this.#page(input, after === undefined ? undefined : { epoch, cursor: after });
    return found.signals.length > 0 || waitSeconds === 0 ? found : this.#wait(input, found, caller);
  }

  abandon(waitId: string): void {
    this.#waits.get(waitId)?.();
  }

  ping(): void {}

  /** Answers every waiting call with what it has found so far. */
  interruptWaits(): void {
    for (const finish of this.#waits.values()) finish();
  }

  stop(): void {
    this.interruptWaits();
  }

  #fold(): Map<string, Signal[]> {
    const added = new Map<string, Signal[]>();
    const happenings = this.#unfolded.sort((a, b) => a.generation - b.generation);
    this.#unfolded = [];
    for (const { project, what } of happenings) {
      const news = newsOf(what);
      if (!news) continue;
      const log = getOrCreate(this.#logs, project, () => this.#logOf(project));
      if (news.kind === REMOVAL.kind) {
        // The journal and the board each tell of a removal, if they held anything.
        if (log.after(log.head - 1)[0]?.kind === REMOVAL.kind) continue;
        log.forgetAll();
      }
      getOrCreate(added, project, (): Signal[] => []).push(log.append(news));
    }
    return added;
  }

  #page(input: Checked<'signals/list'>, position: Position | undefined): SignalList {
    const log = this.#logOf(input.project);
    const cursor = position ? log.judge(position) : log.floor;
    if (typeof cursor === 'string') {
      const details = { epoch: log.epoch, cursor: String(log.head) };
      throw new BoardcastError('cursor_pruned', `${cursor}; list again without \`after\``, details);
    }
    const addressee = input.for;
    const matching = log.after(cursor).filter(({ to }) => !addressee || to?.includes(addressee));
    const signals = matching.slice(0, input.limit);
    const next = matching.length > signals.length ? signals.at(-1)?.cursor : undefined;
    return { epoch: log.epoch, cursor: next ?? String(log.head), signals, next };
  }

  #wait(input: Checked<'signals/list'>, empty: SignalList, caller: Caller): Promise<SignalList> {
    const key = caller.waitId ?? Symbol();
    let found = empty;
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        cancelTimer();
        this.#listeners.delete(input.project, look);
        this.#waits.delete(key);
        resolve(found);
      };
      const look = (): void => {
        try {
          found = this.#page(input, found);
          if (found.signals.length === 0) return;
        } catch (refusal) {
          reject(refusal);
        }
        finish();
      };
      const cancelTimer = this.#clock.after(input.waitSeconds * 1000, finish);
      this.#listeners.add(input.project, look);
      this.#waits.set(key, finish);
    });
  }

  /** A project's epoch is derived, not stored, so it holds before the first write and after. */
  #logOf(project: string): SignalLog {
    const known = this.#logs.get(project);
    if (known) return known;
    const hash = createHash('sha256').update(`${this.#incarnation}\n${project}`);
    return new SignalLog(hash.digest('hex').slice(0, 12));
  }
}
