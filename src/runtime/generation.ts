import type { ScopedClock } from './clock.js';
import type { Platform } from './platform.js';

/** One counter in shared memory, which any actor can advance, and any other can sleep on. */
export interface Generation {
  /**
   * Posts what the actor has told so far, and then wakes the sleepers. Returns the new generation,
   * which also orders the changes of different actors.
   */
  advance(): number;
  /** How often it has advanced, in all or through one actor. */
  count(actor?: string): number;
  /** Resolves once that count is no longer `seen`. Many advances may share one wake. */
  changed(seen: number, actor?: string): Promise<void>;
}

/** The total, and each actor's share of it by name. */
export type Counters = Map<string | undefined, BigInt64Array>;

export function countersFor(actors: string[]): Counters {
  const counter = (): BigInt64Array => new BigInt64Array(new SharedArrayBuffer(8));
  return new Map([undefined, ...actors].map((name) => [name, counter()]));
}

export function generationOf(
  { platform, clock }: { platform: Platform; clock: ScopedClock },
  counters: Counters,
  actor: string,
  post: () => void,
): Generation {
  const counterOf = (name?: string): BigInt64Array => {
    const counter = counters.get(name);
    if (!counter) throw new TypeError(`there is no actor named ${name}`);
    return counter;
  };
  const [own, total] = [counterOf(actor), counterOf()];
  return {
    advance() {
      post();
      // The actor's own count goes first, so that whoever wakes can see who it was.
      Atomics.add(own, 0, 1n);
      const before = Atomics.add(total, 0, 1n);
      platform.notify(own);
      platform.notify(total);
      return Number(before) + 1;
    },
    count: (name) => Number(Atomics.load(counterOf(name), 0)),
    changed: async (seen, name) => clock.unlessEnded(platform.wait(counterOf(name), BigInt(seen))),
  };
}
