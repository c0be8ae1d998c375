import { writeSync } from 'node:fs';

/** How many writes, and how many distinct bytes, one round may have. The first is a power of two. */
export const ROUND = { writes: 1_024, bytes: 4 * 2 ** 20 };
/** A write that was begun, and whose outcome nobody knows. */
export const UNKNOWN = -1;
const UNTRIED = -2;
/** Rows are offered and claimed so many at a time, or the cores would fight over the counts. */
const RUN = 16;

/** Counts of rows since the table was made. They wrap around. */
const [OFFERED, CLAIMED, FINISHED, HEADER] = [0, 1, 2, 4];
const [DESCRIPTOR, START, LENGTH, WRITTEN, FIELDS] = [0, 1, 2, 3, 4];
const SLOTS = HEADER + ROUND.writes * FIELDS;

const rowAt = (count: number): number => HEADER + (count & (ROUND.writes - 1)) * FIELDS;

/**
 * A ring of socket writes, in shared memory. The writer threads begin while the gateway adds to it,
 * and the gateway joins them when it has added a round. A thread that gets no core holds up one run.
 */
export class WriteTable {
  readonly memory: SharedArrayBuffer;
  readonly #slots: Int32Array;
  readonly #bytes: Uint8Array;
  readonly #starts = new Map<Uint8Array, number>();
  #added = 0;
  #usedBytes = 0;

  constructor(memory = new SharedArrayBuffer(SLOTS * Int32Array.BYTES_PER_ELEMENT + ROUND.bytes)) {
    this.memory = memory;
    this.#slots = new Int32Array(memory, 0, SLOTS);
    this.#bytes = new Uint8Array(memory, this.#slots.byteLength);
  }

  /** A chunk that many sockets get is copied once. Of one that finds no room, nothing is written. */
  add(descriptor: number, chunk: Uint8Array): void {
    const start = this.#starts.get(chunk) ?? this.#copy(chunk);
    const row = rowAt(this.#added);
    this.#slots[row + DESCRIPTOR] = descriptor;
    this.#slots[row + START] = start ?? 0;
    this.#slots[row + LENGTH] = chunk.length;
    this.#slots[row + WRITTEN] = start === undefined ? 0 : UNTRIED;
    this.#added = (this.#added + 1) | 0;
    if (this.#added % RUN === 0) this.#offer();
  }

  /** The next `add` begins a new round, and must wait until this one's outcomes have been read. */
  endRound(): void {
    this.#offer();
    this.#starts.clear();
    this.#usedBytes = 0;
  }

  /** Resolves when there may be writes to claim. */
  async whenOffered(): Promise<void> {
    await Atomics.waitAsync(this.#slots, OFFERED, Atomics.load(this.#slots, CLAIMED)).value;
  }

  /** Blocks the thread. Returns whether there may be writes to claim. */
  waitForOffer(timeoutMs: number): boolean {
    const claimed = Atomics.load(this.#slots, CLAIMED);
    return Atomics.wait(this.#slots, OFFERED, claimed, timeoutMs) !== 'timed-out';
  }

  /** Makes writes until none is unclaimed. Returns how many this thread made. */
  work(): number {
    const slots = this.#slots;
    for (let made = 0; ;) {
      const from = Atomics.load(slots, CLAIMED);
      const count = Math.min(RUN, (Atomics.load(slots, OFFERED) - from) | 0);
      if (count === 0) return made;
      if (Atomics.compareExchange(slots, CLAIMED, from, from + count) !== from) continue;
      for (let at = 0; at < count; at++) this.#write(rowAt(from + at));
      made += count;
      const finished = (Atomics.add(slots, FINISHED, count) + count) | 0;
      if (finished === Atomics.load(slots, OFFERED)) Atomics.notify(slots, FINISHED);
    }
  }

  /** Blocks the thread. Returns whether every write has finished. */
  waitForAll(timeoutMs: number): boolean {
    const finished = Atomics.load(this.#slots, FINISHED);
    if (finished !== this.#added) Atomics.wait(this.#slots, FINISHED, finished, timeoutMs);
    return Atomics.load(this.#slots, FINISHED) === this.#added;
  }

  /**
   * How many bytes the kernel took of the write that was added so many ago, or `UNKNOWN`. One that
   * has not been begun never will be.
   */
  outcome(ago: number): number {
    const written = Atomics.compareExchange(
      this.#slots,
      rowAt(this.#added - ago) + WRITTEN,
      UNTRIED,
      0,
    );
    return written === UNTRIED ? 0 : written;
  }

  #copy(chunk: Uint8Array): number | undefined {
    const start = this.#usedBytes;
    if (start + chunk.length > ROUND.bytes) return undefined;
    this.#starts.set(chunk, start);
    this.#bytes.set(chunk, start);
    this.#usedBytes += chunk.length;
    return start;
  }

  #offer(): void {
    Atomics.store(this.#slots, OFFERED, this.#added);
    Atomics.notify(this.#slots, OFFERED);
  }

  #write(row: number): void {
    const slots = this.#slots;
    if (Atomics.compareExchange(slots, row + WRITTEN, UNTRIED, UNKNOWN) !== UNTRIED) return;
    slots[row + WRITTEN] = tryWrite(
      slots[row + DESCRIPTOR] as number,
      this.#bytes,
      slots[row + START] as number,
      slots[row + LENGTH] as number,
    );
  }
}

/**
 * Writes past the socket's stream, which would allocate a request and a callback for each of
 * thousands of sockets. Returns how many bytes the kernel took; the rest is the stream's to send.
 */
export function tryWrite(
  descriptor: number,
  bytes: Uint8Array,
  start: number,
  length: number,
): number {
  try {
    return writeSync(descriptor, bytes, start, length);
  } catch {
    // The kernel is full or the peer is gone. The stream finds that out too, and deals with it.
    return 0;
  }
}
