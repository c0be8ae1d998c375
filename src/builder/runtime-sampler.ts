import { ACTOR_NAMES, type ActorName, type Context } from '../contracts/actors.js';
import type { ActorLoad, ConnectionCounts, RuntimeSample } from '../protocol/runtime.js';

type Figures = Pick<Context, 'clock' | 'counters' | 'generation' | 'stats'>;

interface Totals {
  tsMs: number;
  generations: number;
  passes: number;
  writingMicroseconds: number;
}

/** Turns the running totals in shared memory into rates and means. It calls nobody. */
export class RuntimeSampler {
  readonly #figures: Figures;
  readonly #lastBeats = new Map<ActorName, { beats: number; seenAtMs: number }>();
  #last: Totals;

  constructor(figures: Figures) {
    this.#figures = figures;
    this.#last = this.#totals();
  }

  sample(): Omit<RuntimeSample, keyof ConnectionCounts> {
    const before = this.#last;
    const now = (this.#last = this.#totals());
    const seconds = (now.tsMs - before.tsMs) / 1_000;
    const passes = now.passes - before.passes;
    const actors = ACTOR_NAMES.map((name) => [name, this.#loadOf(name, now.tsMs)]);
    return {
      tsMs: now.tsMs,
      generationsPerSecond: ratio(now.generations - before.generations, seconds),
      passesPerSecond: ratio(passes, seconds),
      fanOutMs: ratio((now.writingMicroseconds - before.writingMicroseconds) / 1_000, passes),
      actors: Object.fromEntries(actors) as RuntimeSample['actors'],
    };
  }

  #totals(): Totals {
    const { clock, counters, generation } = this.#figures;
    return {
      tsMs: clock.now(),
      generations: generation.count(),
      passes: counters.get('writes.runs'),
      writingMicroseconds: counters.get('writes.microseconds'),
    };
  }

  #loadOf(name: ActorName, nowMs: number): ActorLoad {
    const { beats, mailboxDepth, loopDelayMs } = this.#figures.stats(name);
    let last = this.#lastBeats.get(name);
    // An actor that has no thread of its own never beats.
    if (last?.beats !== beats || beats === 0) last = { beats, seenAtMs: nowMs };
    this.#lastBeats.set(name, last);
    // A thread that is stuck can't report its delay, which is at least as long as its silence.
    return { mailboxDepth, loopDelayMs: Math.max(loopDelayMs, nowMs - last.seenAtMs) };
  }
}

/** To three decimals, and zero where there was nothing to divide by. */
function ratio(amount: number, per: number): number {
  return per > 0 ? Math.round((1_000 * amount) / per) / 1_000 : 0;
}
