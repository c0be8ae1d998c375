import { log } from '../common/log.js';
import type { Context } from '../contracts/actors.js';
import { MemoryLimit } from '../contracts/memory.js';
import { messageOf } from '../protocol/errors.js';
import { TIMES } from '../protocol/limits.js';
import { type Cancel, type Clock, every } from '../runtime/index.js';
import { eraseSlice, nextToErase } from '../store/erasure.js';
import { pruneSlice, removedAtMs, sweepSlice } from '../store/pruning.js';
import type { Ledger } from './ledger.js';
import type { Sequencer } from './sequencer.js';
import type { Trimming } from './trimming.js';

const PERIOD_MS = 2_000;
const PRUNING_PERIOD_MS = 60_000;
/** From this share of the memory on, old rows go. Large writes are refused only later. */
const NEARLY_FULL = 0.75;

/** The store's housekeeping. It keeps the tail that a restart replays to a few seconds of events. */
export class Upkeep {
  readonly #ledger: Ledger;
  readonly #sequencer: Sequencer;
  readonly #clock: Clock;
  readonly #cancelTimer: Cancel;
  readonly #retainMs: number;
  readonly #trimming: Trimming;
  readonly #memory: MemoryLimit;
  #prunedAtMs = -Infinity;
  #isStopped = false;
  #round: Promise<void> | undefined;
  #earlyCheckpoint: Promise<void> | undefined;
  #erasing: Promise<void> | undefined;
  #lastFailure: string | undefined;

  constructor(
    ledger: Ledger,
    sequencer: Sequencer,
    trimming: Trimming,
    { clock, settings }: Context,
  ) {
    this.#trimming = trimming;
    this.#memory = new MemoryLimit('stored state', settings);
    this.#sequencer = sequencer;
    this.#ledger = ledger;
    this.#clock = clock;
    this.#retainMs = settings.retainMs;
    this.#cancelTimer = every(clock, PERIOD_MS, () => {
      this.eraseIfDue();
      this.#round ??= this.#attempt(() => this.#tidy()).then(() => (this.#round = undefined));
    });
  }

  /** Call after a commit. A checkpoint holds up the writes, so it is never left to grow large. */
  checkpointIfDue(): void {
    if (!this.#ledger.isCheckpointDue || this.#isStopped) return;
    this.#earlyCheckpoint ??= this.#attempt(async () => {
      // The answers that are ready leave first.
      await this.#clock.yield();
      await this.#ledger.checkpoint();
    }).then(() => (this.#earlyCheckpoint = undefined));
  }

  /** Call after a removal. It waits for no checkpoint, which may need the room that it frees. */
  eraseIfDue(): void {
    const { tables } = this.#ledger.store;
    if (this.#erasing || this.#isStopped || !nextToErase(tables)) return;
    this.#erasing = this.#attempt(() =>
      this.#inSlices(async () => {
        const project = nextToErase(tables);
        if (project !== undefined) await eraseSlice(tables, project);
        return project !== undefined;
      }),
    ).then(() => (this.#erasing = undefined));
  }

  async idle(): Promise<void> {
    await this.#erasing;
    await this.#earlyCheckpoint;
    await this.#round;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#cancelTimer();
    await this.idle();
    await this.#attempt(() => this.#ledger.checkpoint());
  }

  async #tidy(): Promise<void> {
    await this.#ledger.checkpoint();
    // A server that is cut off may not know of a consumer that still needs the events.
    if (!Object.values(this.#sequencer.sources).every(({ ok }) => ok)) return;
    await this.#trim();
    await this.#prune();
  }

  async #trim(): Promise<void> {
    const isShort = this.#ledger.bytes > this.#memory.bytes * NEARLY_FULL;
    const nowMs = this.#clock.now();
    const need = { nowMs, oldMs: nowMs - this.#retainMs, isShort };
    for (const project of Array.from(this.#ledger.projects.values())) {
      if (!this.#isStopped) await this.#trimming.trim(project, need);
    }
  }

  async #prune(): Promise<void> {
    const ledger = this.#ledger;
    const nowMs = this.#clock.now();
    if (Math.abs(nowMs - this.#prunedAtMs) < Math.min(this.#retainMs, PRUNING_PERIOD_MS)) return;
    this.#prunedAtMs = nowMs;
    const { store } = ledger;
    await this.#inSlices(() => store.forgetReceipts(nowMs - TIMES.receiptMs));
    const beforeMs = nowMs - this.#retainMs;
    for (const [project, sinceMs] of Array.from(ledger.unswept)) {
      if (sinceMs > beforeMs) continue;
      ledger.unswept.delete(project);
      for (const id of store.logsOf(project)) {
        await this.#inSlices(() => sweepSlice(store, id, beforeMs));
        const keptSinceMs = removedAtMs(store, id);
        if (keptSinceMs === undefined || ledger.unswept.has(project)) continue;
        ledger.unswept.set(project, keptSinceMs);
      }
    }
    for (const project of Array.from(ledger.projects.values())) {
      for (const log of project.logs) {
        const names = log.tables.map(({ name }) => name);
        await this.#inSlices(
          async () => ledger.isStored(log) && pruneSlice(store, log.id, names, beforeMs),
        );
      }
    }
  }

  /** `slice` says whether there is more to do. */
  async #inSlices(slice: () => Promise<boolean>): Promise<void> {
    while (!this.#isStopped) {
      await this.#clock.yield();
      if (!(await this.#ledger.exclusively(slice))) return;
    }
  }

  /** Nothing is lost by a failed round, so it is only reported, and once for a run of them. */
  async #attempt(work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.#lastFailure = undefined;
    } catch (error) {
      if (messageOf(error) !== this.#lastFailure)
        log(`the store's upkeep failed: ${messageOf(error)}`);
      this.#lastFailure = messageOf(error);
    }
  }
}
