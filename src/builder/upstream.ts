import { isDeepStrictEqual } from 'node:util';
import { BOARD, type Context, JOURNAL, MONITOR } from '../contracts/actors.js';
import type { Cut, SourceName, SourceStatus } from '../contracts/changes.js';
import type { BoardcastError } from '../protocol/errors.js';
import type { Sources } from '../protocol/rows.js';

const WELL = { ok: true };

/** The builder's end of the pipeline: the cuts that have arrived, and the health of their senders. */
export class Upstream {
  readonly #context: Context;
  #cuts: Cut[] = [];
  /** Of the cuts that have been taken since the last pass. */
  #statuses: SourceStatus[] = [];
  readonly #own: Sources = { board: WELL, journal: WELL, monitor: WELL };
  /** What each source last said of the things that it depends on. */
  readonly #further: Record<SourceName, Sources> = { board: {}, journal: {} };
  #health: Sources = { ...this.#own };

  #hasHealthNews = false;

  constructor(context: Context) {
    this.#context = context;
  }

  get needsPass(): boolean {
    return this.#cuts.length + this.#statuses.length > 0;
  }

  get health(): Sources {
    return this.#health;
  }

  add(cut: Cut): void {
    this.#cuts.push(cut);
  }

  /** It is not heard from again: its return restarts the builder. */
  lose(name: string): void {
    if (name in this.#own) this.#own[name] = { ok: false, reason: `the ${name} is not running` };
    this.#hasHealthNews = true;
  }

  /**
   * Resolves once every write that has been answered has arrived, with what time has changed in
   * these projects. An actor's answer follows what it has pushed, so each call is a barrier. One
   * that is refused, as by a full mailbox, is none, and fails this. A dead actor is only marked.
   */
  async sync(projects: string[], isOpening: boolean): Promise<void> {
    const { ref, receive } = this.#context;
    const ask = (name: string, call: Promise<unknown>): Promise<unknown> =>
      call.catch((error: BoardcastError) => {
        if (error.details?.actor !== name) throw error;
        this.lose(name);
      });
    await Promise.all([
      projects.length > 0 && ask(BOARD.name, ref(BOARD).refresh(projects)),
      isOpening && ask(JOURNAL.name, ref(JOURNAL).rowsSent(projects)),
    ]);
    await ask(MONITOR.name, ref(MONITOR).sync(projects));
    receive();
  }

  /** Hands over the cuts that have arrived, and brings `health` up to them. */
  take(): Cut[] {
    const cuts = this.#cuts;
    this.#cuts = [];
    for (const { statuses } of cuts) {
      for (const status of statuses) {
        this.#statuses.push(status);
        if (!status.health) continue;
        this.#further[status.source] = status.health;
        this.#hasHealthNews = true;
      }
    }
    if (!this.#hasHealthNews) return cuts;
    const health = { ...this.#own, ...this.#further.board, ...this.#further.journal };
    if (!isDeepStrictEqual(health, this.#health)) this.#health = health;
    this.#hasHealthNews = false;
    return cuts;
  }

  /**
   * A pass has begun on all that was taken, so the sources may push as much again.
   * Returns when the oldest write in it was made.
   */
  giveCredit(startMs: number): number | undefined {
    const { counters } = this.#context;
    if (this.#statuses.length > 0) counters.add('snapshotReads');
    let oldestMs = Infinity;
    for (const status of this.#statuses.splice(0)) {
      counters.giveCredit(status);
      oldestMs = Math.min(oldestMs, status.writtenAtMs ?? Infinity);
    }
    if (oldestMs === Infinity) return undefined;
    counters.time('wake', oldestMs, startMs);
    return oldestMs;
  }
}
