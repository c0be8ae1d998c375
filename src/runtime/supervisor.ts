import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../protocol/errors.js';
import { ACTOR_NAMES, type ActorName } from './actor.js';
import { Ensemble } from './ensemble.js';
import { log } from './log.js';
import { onThread, type Placed } from './placement.js';
import type { Settings } from './settings.js';

/**
 * These two hold only what they derive from the others, so they start afresh whenever any actor
 * does. The new monitor's epoch tells every follower that something may have been missed.
 */
const DERIVED: readonly ActorName[] = ['monitor', 'builder'];

const CRASH_LOOP = { deaths: 6, withinMs: 30_000 };
const FIRST_BACKOFF_MS = 50;

/** Runs the five actors on threads, and brings back any that dies. */
export class Supervisor {
  readonly ensemble: Ensemble;
  readonly #settings: Settings;
  readonly #onFatal: (error: Error) => void;
  #deathsMs: number[] = [];
  #mending: Promise<void> = Promise.resolve();
  #isStopping = false;

  constructor(settings: Settings, onFatal: (error: Error) => void) {
    this.#settings = { ...settings };
    this.#onFatal = onFatal;
    this.ensemble = new Ensemble(this.#settings);
  }

  /** Returns the port that the gateway listens on. */
  async start(): Promise<number> {
    await this.#startMissing();
    return this.#settings.port;
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    await this.#mending;
    await this.ensemble.stopAll();
  }

  async #startMissing(): Promise<void> {
    const missing = ACTOR_NAMES.filter((name) => !this.ensemble.running.has(name));
    const loading = new Map(missing.map((name) => [name, this.ensemble.place(name, onThread)]));
    try {
      for (const [name, placed] of loading) {
        const port = await this.ensemble.start(name, placed);
        // A gateway that restarts must come back where its clients expect it.
        if (name === 'gateway') this.#settings.port = port as number;
        loading.delete(name);
        this.#watch(name, placed);
      }
    } finally {
      await Promise.all(Array.from(loading.values(), (placed) => placed.kill()));
    }
  }

  #watch(name: ActorName, placed: Placed): void {
    void placed.ended.then((cause) => {
      if (this.#isStopping || this.ensemble.wasStopped(placed)) return;
      // The builder wakes, fails to read it, and tells its followers so.
      if (name === 'board' || name === 'journal') this.ensemble.generation.advance(name);
      this.#mend(`the ${name} died: ${cause}`);
    });
  }

  #mend(failure: string): void {
    log(failure);
    const nowMs = performance.now();
    this.#deathsMs = [...this.#deathsMs.filter((ms) => ms > nowMs - CRASH_LOOP.withinMs), nowMs];
    const deaths = this.#deathsMs.length;
    if (deaths >= CRASH_LOOP.deaths) {
      const within = `${CRASH_LOOP.withinMs / 1000} s`;
      this.#onFatal(new Error(`giving up after ${deaths} failures in ${within}; ${failure}`));
      return;
    }
    this.#mending = this.#mending.then(async () => {
      await sleep(FIRST_BACKOFF_MS * 2 ** (deaths - 1));
      if (this.#isStopping || this.ensemble.running.size === ACTOR_NAMES.length) return;
      try {
        for (const name of DERIVED.toReversed()) await this.ensemble.stop(name);
        await this.#startMissing();
        log('all actors are running again');
      } catch (error) {
        this.#mend(`a restart failed: ${messageOf(error)}`);
      }
    });
  }
}
