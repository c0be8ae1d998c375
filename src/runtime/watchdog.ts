import { type Clock, every } from './clock.js';

const STUCK_MS = 30_000;
/** How many looks in a row may find a thread where it was. A start may do all its work in one go. */
const LOOKS = { running: 30, starting: 600 };

type Phase = keyof typeof LOOKS;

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
  readonly #beatsOf: (name: string) => number;
  readonly #onStuck: (name: string, stillMs: number) => void;
  readonly #lookMs: number;
  readonly #watched = new Map<string, Watched>();

  constructor(
    clock: Clock,
    beatsOf: (name: string) => number,
    onStuck: (name: string, stillMs: number) => void,
    stuckMs = STUCK_MS,
  ) {
    this.#beatsOf = beatsOf;
    this.#onStuck = onStuck;
    this.#lookMs = stuckMs / LOOKS.running;
    let lookedAtMs = clock.monotonic();
    every(clock, this.#lookMs, () => {
      const sinceMs = clock.monotonic() - lookedAtMs;
      lookedAtMs += sinceMs;
      this.#look(sinceMs < 1.5 * this.#lookMs);
    });
  }

  watch(name: string, phase: Phase): void {
    this.#watched.set(name, { phase, beats: this.#beatsOf(name), stillLooks: 0 });
  }

  forget(name: string): void {
    this.#watched.delete(name);
  }

  #look(isOnTime: boolean): void {
    for (const [name, watched] of this.#watched) {
      if (this.#beatsOf(name) !== watched.beats) this.watch(name, watched.phase);
      else if (isOnTime && ++watched.stillLooks >= LOOKS[watched.phase]) {
        this.forget(name);
        this.#onStuck(name, watched.stillLooks * this.#lookMs);
      }
    }
  }
}
