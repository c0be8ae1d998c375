// A host's turn of the event loop: it runs waiting messages for a slice of time, and then posts all
// that they have sent. So its timers, heartbeat and cancellations are heard under any backlog.
import { Figure, type Place } from './place.js';
import type { Platform } from './platform.js';

const SLICE_MS = 10;

/** Something that holds messages in order: one caller's, or one actor's. */
export interface Source {
  /** Begins the next, and returns false if there was none that could. */
  step(): boolean;
}

export class RunQueue {
  /** The stopwatch is dear, so the reading that ends one handler also begins the next. */
  lastMs = 0;
  isEnded = false;
  readonly due = new Set<Source>();
  readonly #platform: Platform;
  readonly #place: Place;
  readonly #endTurn: () => void;
  /** Those whose handlers are on the stack. Their later messages must not overtake. */
  readonly #active: Source[] = [];
  #sliceEndMs: number | undefined;
  #isEndDue = false;

  constructor(platform: Platform, place: Place, post: () => void) {
    this.#platform = platform;
    this.#place = place;
    this.#endTurn = () => {
      this.#isEndDue = false;
      this.#sliceEndMs = undefined;
      post();
      this.run();
    };
  }

  now(): number {
    return (this.lastMs = this.#platform.stopwatchMs());
  }

  endTurnLater(): void {
    if (!this.#isEndDue) this.#platform.defer(this.#endTurn);
    this.#isEndDue = true;
  }

  run(): void {
    if (this.due.size === 0 || this.#active.length > 0 || this.isEnded) return;
    const startMs = this.now();
    this.#sliceEndMs ??= startMs + SLICE_MS;
    this.endTurnLater();
    if (startMs <= this.#sliceEndMs) this.runUntil(this.#sliceEndMs);
    this.#place.figures[Figure.busyMs] += this.lastMs - startMs;
  }

  runUntil(endMs: number): void {
    for (const source of this.due) {
      if (this.#active.includes(source)) continue;
      let isLate = false;
      this.#active.push(source);
      while (!isLate && !this.isEnded && source.step()) isLate = this.lastMs > endMs;
      this.#active.pop();
      this.due.delete(source);
      // It goes to the back, so that one caller's flood holds up no other for long.
      if (isLate) return void this.due.add(source);
    }
  }
}
