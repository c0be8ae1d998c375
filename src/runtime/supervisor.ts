import { setTimeout as sleep } from 'node:timers/promises';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { ACTOR_NAMES, type ActorName } from './actor.js';
import { systemClock } from './clock.js';
import { Ensemble } from './ensemble.js';
import { log } from './log.js';
import { endsWithin } from './patience.js';
import { onThread, type Placed } from './placement.js';
import type { Settings } from './settings.js';
import { LOOK_MS, Watchdog } from './watchdog.js';

/**
 * These two hold only what they derive from the others, so they start afresh whenever any actor
 * does. The new monitor's epoch tells every follower that something may have been missed.
 */
const DERIVED: readonly ActorName[] = ['builder', 'monitor'];
const DERIVED_STOP_MS = 1_000;

const CRASH_LOOP = { deaths: 6, withinMs: 30_000 };
const FIRST_BACKOFF_MS = 50;

/** The gateway goes first and the journal last, so that every accepted write is finished. */
const STOPS: readonly { names: readonly ActorName[]; byMs: number }[] = [
  { names: ['gateway'], byMs: 2_800 },
  { names: ['builder', 'monitor', 'board'], byMs: 3_200 },
  { names: ['journal'], byMs: 4_000 },
];
const THREADS_GONE_BY_MS = 4_500;

/** Runs the five actors on threads, and brings back any that dies. */
export class Supervisor {
  readonly ensemble: Ensemble;
  readonly #settings: Settings;
  readonly #onFatal: (error: Error) => void;
  readonly #watchdog: Watchdog;
  /** Every thread that has not ended: loading, running or on its way out. */
  readonly #threads = new Map<Placed, ActorName>();
  #deathsMs: number[] = [];
  #failedRestarts = 0;
  #mending: Promise<void> = Promise.resolve();
  #isStopping = false;

  constructor(settings: Settings, onFatal: (error: Error) => void, lookMs = LOOK_MS) {
    this.#settings = { ...settings };
    this.#onFatal = onFatal;
    this.ensemble = new Ensemble(this.#settings);
    const { counters } = this.ensemble;
    this.#watchdog = new Watchdog({ clock: systemClock, counters, lookMs }, (name, stillMs) =>
      this.#giveUpOn(name, stillMs),
    );
  }

  /** Returns the port that the gateway listens on. */
  async start(): Promise<number> {
    await this.#startMissing();
    return this.#settings.port;
  }

  /** Takes under 5 s, whatever the actors do. Returns those whose threads could not be ended. */
  async stop(): Promise<ActorName[]> {
    const beganMs = performance.now();
    const leftMs = (byMs: number): number => beganMs + byMs - performance.now();
    this.#isStopping = true;
    this.#watchdog.stop();
    for (const { names, byMs } of STOPS) {
      await Promise.all(names.map((name) => this.#stopOrKill(name, leftMs(byMs))));
    }
    const kills = Array.from(this.#threads.keys(), (placed) =>
      placed.kill().then(() => placed.ended),
    );
    await endsWithin(leftMs(THREADS_GONE_BY_MS), Promise.all(kills));
    return [...this.#threads.values()];
  }

  async #stopOrKill(name: ActorName, patienceMs: number): Promise<void> {
    const placed = this.ensemble.running.get(name);
    if (!placed || (await endsWithin(patienceMs, this.ensemble.stop(name)))) return;
    log(`the ${name} did not stop in time, so its thread is ended`);
    void placed.kill();
  }

  async #startMissing(): Promise<void> {
    const missing = ACTOR_NAMES.filter((name) => !this.ensemble.running.has(name));
    const loading = new Map(missing.map((name) => [name, this.#load(name)]));
    try {
      for (const [name, placed] of loading) {
        if (this.#isStopping) return;
        const port = await this.#start(name, placed);
        // A gateway that restarts must come back where its clients expect it.
        if (name === 'gateway') this.#settings.port = port as number;
        loading.delete(name);
        this.#watch(name, placed);
      }
    } finally {
      await Promise.all(Array.from(loading.values(), (placed) => placed.kill()));
    }
  }

  async #start(name: ActorName, placed: Placed): Promise<unknown> {
    try {
      return await this.ensemble.start(name, placed);
    } catch (error) {
      // If its thread has died, the call knows only that it is not running.
      const isGone = error instanceof BoardcastError && error.details?.actor === name;
      throw isGone ? new Error(`the ${name} died as it started: ${await placed.ended}`) : error;
    }
  }

  #load(name: ActorName): Placed {
    const placed = this.ensemble.place(name, onThread);
    this.#threads.set(placed, name);
    this.#watchdog.watch(name, 'starting');
    void placed.ended.then(() => {
      this.#threads.delete(placed);
      if (![...this.#threads.values()].includes(name)) this.#watchdog.forget(name);
    });
    return placed;
  }

  #watch(name: ActorName, placed: Placed): void {
    if (this.#threads.has(placed)) this.#watchdog.watch(name, 'running');
    void placed.ended.then((cause) => {
      if (this.#isStopping || this.ensemble.wasStopped(placed)) return;
      // The builder wakes, fails to read it, and tells its followers so.
      if (name === 'board' || name === 'journal') this.ensemble.generation.advance(name);
      this.#mend(`the ${name} died: ${cause}`);
    });
  }

  /** It is not restarted: a thread that is stuck outside JavaScript can't even be ended. */
  #giveUpOn(name: ActorName, stillMs: number): void {
    this.#giveUp(`the ${name} is stuck: its thread has not turned for ${stillMs / 1000} s`);
    for (const [placed, its] of this.#threads) if (its === name) void placed.kill();
  }

  #giveUp(reason: string): void {
    this.#isStopping = true;
    this.#onFatal(new Error(reason));
  }

  #mend(failure: string): void {
    log(failure);
    const nowMs = performance.now();
    this.#deathsMs = [...this.#deathsMs.filter((ms) => ms > nowMs - CRASH_LOOP.withinMs), nowMs];
    // Restarts that are slow to fail would never fill the window.
    const deaths = Math.max(this.#deathsMs.length, this.#failedRestarts + 1);
    if (deaths >= CRASH_LOOP.deaths) {
      this.#giveUp(`giving up on a crash loop, after ${deaths} failures; the last: ${failure}`);
      return;
    }
    this.#mending = this.#mending.then(async () => {
      await sleep(FIRST_BACKOFF_MS * 2 ** (deaths - 1), undefined, { ref: false });
      if (!this.#isStopping && this.ensemble.running.size < ACTOR_NAMES.length)
        await this.#restart();
    });
  }

  async #restart(): Promise<void> {
    try {
      for (const name of DERIVED) await this.#stopOrKill(name, DERIVED_STOP_MS);
      if (!this.#isStopping) await this.#startMissing();
      this.#failedRestarts = 0;
      if (this.ensemble.running.size === ACTOR_NAMES.length) log('all actors are running again');
    } catch (error) {
      this.#failedRestarts += 1;
      if (!this.#isStopping) this.#mend(`a restart failed: ${messageOf(error)}`);
    }
  }
}
