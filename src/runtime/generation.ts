const SLOTS = { all: 0, board: 1, journal: 2, monitor: 3 } as const;

export type Mover = 'board' | 'journal' | 'monitor';

/** The one counter that every change advances, and that the builder sleeps on. */
export interface Generation {
  /** Returns the new generation, which also orders the changes of different actors. */
  advance(mover: Mover): number;
  /** How often it has advanced, in all or through one actor. */
  count(mover?: Mover): number;
  /** Resolves once the count is no longer `seen`. */
  movedFrom(seen: number): Promise<void>;
}

export class SharedGeneration implements Generation {
  readonly memory: SharedArrayBuffer;
  readonly #counts: BigInt64Array;

  constructor(memory = new SharedArrayBuffer(4 * BigInt64Array.BYTES_PER_ELEMENT)) {
    this.memory = memory;
    this.#counts = new BigInt64Array(memory);
  }

  advance(mover: Mover): number {
    // The mover's own count goes first, so that whoever wakes can see who it was.
    Atomics.add(this.#counts, SLOTS[mover], 1n);
    const before = Atomics.add(this.#counts, SLOTS.all, 1n);
    Atomics.notify(this.#counts, SLOTS.all);
    return Number(before) + 1;
  }

  count(mover?: Mover): number {
    return Number(Atomics.load(this.#counts, SLOTS[mover ?? 'all']));
  }

  async movedFrom(seen: number): Promise<void> {
    await Atomics.waitAsync(this.#counts, SLOTS.all, BigInt(seen)).value;
  }
}
