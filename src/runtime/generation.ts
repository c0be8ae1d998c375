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

/** Sleeping on a slot of shared memory. A simulation has its own, which a seed can replay. */
export interface Futex {
  wait(slots: BigInt64Array, slot: number, seen: bigint): Promise<unknown>;
  notify(slots: BigInt64Array, slot: number): void;
}

export const atomicsFutex: Futex = {
  wait: async (slots, slot, seen) => Atomics.waitAsync(slots, slot, seen).value,
  notify: (slots, slot) => void Atomics.notify(slots, slot),
};

const TOTAL = 0;

/** The total is in the first slot, and each actor's share of it in one of its own. */
export class GenerationCounts {
  readonly memory: SharedArrayBuffer;
  readonly #names: readonly string[];
  readonly #futex: Futex;
  readonly #slots: BigInt64Array;

  constructor(
    names: readonly string[],
    futex: Futex,
    memory = new SharedArrayBuffer((1 + names.length) * BigInt64Array.BYTES_PER_ELEMENT),
  ) {
    this.memory = memory;
    this.#names = names;
    this.#futex = futex;
    this.#slots = new BigInt64Array(memory);
  }

  advance(actor: string): number {
    // The actor's own count goes first, so that whoever wakes can see who it was.
    const own = this.#slotOf(actor);
    Atomics.add(this.#slots, own, 1n);
    const before = Atomics.add(this.#slots, TOTAL, 1n);
    this.#futex.notify(this.#slots, own);
    this.#futex.notify(this.#slots, TOTAL);
    return Number(before) + 1;
  }

  count(actor?: string): number {
    return Number(Atomics.load(this.#slots, this.#slotOf(actor)));
  }

  async changed(seen: number, actor?: string): Promise<void> {
    await this.#futex.wait(this.#slots, this.#slotOf(actor), BigInt(seen));
  }

  #slotOf(actor: string | undefined): number {
    if (actor === undefined) return TOTAL;
    if (!this.#names.includes(actor)) throw new TypeError(`there is no actor named ${actor}`);
    return 1 + this.#names.indexOf(actor);
  }
}
