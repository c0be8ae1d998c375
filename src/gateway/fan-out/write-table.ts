import { writeSync } from 'node:fs';

/** How many writes, and how many distinct bytes, one round may have. */
export const ROUND = { writes: 1_024, bytes: 4 * 2 ** 20 };
/** A write that was claimed, and whose outcome nobody knows. */
export const UNKNOWN = -1;

/** `UNCLAIMED` counts down, and below zero means the same as zero. */
const [UNCLAIMED, UNFINISHED, HEADER] = [0, 1, 2];
const [DESCRIPTOR, START, LENGTH, WRITTEN, FIELDS] = [0, 1, 2, 3, 4];
const SLOTS = HEADER + ROUND.writes * FIELDS;

/**
 * One round of socket writes, in shared memory. The gateway fills it, and then it and the writer
 * threads claim one write after another. So a thread that gets no core holds up one write at most.
 */
export class WriteTable {
  readonly memory: SharedArrayBuffer;
  readonly #slots: Int32Array;
  readonly #bytes: Uint8Array;
  readonly #starts = new Map<Uint8Array, number>();
  #count = 0;
  #usedBytes = 0;

  constructor(memory = new SharedArrayBuffer(SLOTS * Int32Array.BYTES_PER_ELEMENT + ROUND.bytes)) {
    this.memory = memory;
    this.#slots = new Int32Array(memory, 0, SLOTS);
    this.#bytes = new Uint8Array(memory, this.#slots.byteLength);
  }

  /** Returns false if there is no room for it. A chunk that many sockets get is copied once. */
  add(descriptor: number, chunk: Uint8Array): boolean {
    if (this.#count === ROUND.writes) return false;
    let start = this.#starts.get(chunk);
    if (start === undefined) {
      if (this.#usedBytes + chunk.length > ROUND.bytes) return false;
      this.#starts.set(chunk, (start = this.#usedBytes));
      this.#bytes.set(chunk, start);
      this.#usedBytes += chunk.length;
    }
    const row = HEADER + this.#count++ * FIELDS;
    this.#slots[row + DESCRIPTOR] = descriptor;
    this.#slots[row + START] = start;
    this.#slots[row + LENGTH] = chunk.length;
    this.#slots[row + WRITTEN] = UNKNOWN;
    return true;
  }

  /** Hands what has been added to whoever claims it. The next `add` begins a new round. */
  open(): void {
    Atomics.store(this.#slots, UNFINISHED, this.#count);
    Atomics.store(this.#slots, UNCLAIMED, this.#count);
    Atomics.notify(this.#slots, UNCLAIMED);
    this.#starts.clear();
    this.#count = this.#usedBytes = 0;
  }

  /** Resolves when there may be writes to claim. */
  async whenOpen(): Promise<void> {
    const seen = Atomics.load(this.#slots, UNCLAIMED);
    if (seen <= 0) await Atomics.waitAsync(this.#slots, UNCLAIMED, seen).value;
  }

  /** Makes writes until none is unclaimed. Returns how many this thread made. */
  work(): number {
    const slots = this.#slots;
    for (let made = 0; ; made++) {
      const index = Atomics.sub(slots, UNCLAIMED, 1) - 1;
      if (index < 0) return made;
      const row = HEADER + index * FIELDS;
      const written = tryWrite(
        slots[row + DESCRIPTOR] as number,
        this.#bytes,
        slots[row + START] as number,
        slots[row + LENGTH] as number,
      );
      Atomics.store(slots, row + WRITTEN, written);
      if (Atomics.sub(slots, UNFINISHED, 1) === 1) Atomics.notify(slots, UNFINISHED);
    }
  }

  /** Blocks the thread. Returns whether every write has finished. */
  waitForAll(timeoutMs: number): boolean {
    const left = Atomics.load(this.#slots, UNFINISHED);
    if (left > 0) Atomics.wait(this.#slots, UNFINISHED, left, timeoutMs);
    return Atomics.load(this.#slots, UNFINISHED) === 0;
  }

  /** How many bytes of the write with this index the kernel took, or `UNKNOWN`. */
  written(index: number): number {
    return Atomics.load(this.#slots, HEADER + index * FIELDS + WRITTEN);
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
