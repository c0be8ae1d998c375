import type { ActorName } from './actor.js';
import { type Cancel, type Clock, every } from './clock.js';
import type { Counters } from './counters.js';

export const LOOK_MS = 1_000;

/** How many looks in a row may find a thread where it was. A start loads every row in one go. */
const PATIENCE_LOOKS = { running: 30, starting: 600 };

export type Phase = keyof typeof PATIENCE_LOOKS;

interface Watched {
  phase: Phase;
  beats: number;
  stillLooks: number;
}

/**
 * Finds a thread whose event loop has stopped turning. It counts its own looks and not the time,
 * and only looks that came on time: while the process is suspended or starved, so is the watchdog,
 * and that is held against nobody.
 */
export class Watchdog {
  readonly #counters: Counters;
  readonly #onStuck: (name: ActorName, stillMs: number) => void;
  readonly #lookMs: number;
  readonly #watched = new Map<ActorName, Watched>();
  readonly stop: Cancel;

  constructor(
    { clock, counters, lookMs }: { clock: Clock; counters: Counters; lookMs: number },
    onStuck: (name: ActorName, stillMs: number) => void,
  ) {
    this.#counters = counters;
    this.#onStuck = onStuck;
    this.#lookMs = lookMs;
    let lookedAtMs = clock.monotonic();
    this.stop = every(clock, lookMs, () => {
      const sinceMs = clock.monotonic() - lookedAtMs;
      lookedAtMs += sinceMs;
      this.#look(sinceMs < 1.5 * lookMs);
    });
  }

  watch(name: ActorName, phase: Phase): void {
    this.#watched.set(name, { phase, beats: this.#counters.get(`${name}.beats`), stillLooks: 0 });
  }

  forget(name: ActorName): void {
    this.#watched.delete(name);
  }

  #look(isOnTime: boolean): void {
    for (const [name, watched] of this.#watched) {
      if (this.#counters.get(`${name}.beats`) !== watched.beats) this.watch(name, watched.phase);
      else if (isOnTime && ++watched.stillLooks >= PATIENCE_LOOKS[watched.phase]) {
        this.forget(name);
        this.#onStuck(name, watched.stillLooks * this.#lookMs);
      }
    }
  }
}
