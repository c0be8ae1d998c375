import type { Writable } from 'node:stream';

const NOTHING = Buffer.alloc(0);

/**
 * Bounds the memory that unsent bytes hold, counting a buffer once however many sockets wait to
 * write it. Past the bound, the sockets that have been stuck the longest are dropped.
 */
export class UnsentBytes {
  readonly #limitBytes: number;
  readonly #holders = new Map<ArrayBufferLike, number>();
  /** Longest stuck first. */
  readonly #stuck = new Map<Writable, Set<() => void>>();
  #bytes = 0;

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Counts chunks that were just written to a socket, until the kernel has taken them. */
  hold(socket: Writable, chunks: readonly Uint8Array[]): void {
    const buffers = new Set(chunks.map(({ buffer }) => buffer));
    const releases = this.#stuck.get(socket) ?? new Set();
    const release = (): void => {
      if (!releases.delete(release)) return;
      if (releases.size === 0) this.#stuck.delete(socket);
      for (const buffer of buffers) this.#count(buffer, -1);
    };
    this.#stuck.set(socket, releases.add(release));
    for (const buffer of buffers) this.#count(buffer, 1);
    socket.write(NOTHING, release);
    this.#shed();
  }

  #shed(): void {
    for (const [socket, releases] of this.#stuck) {
      if (this.#bytes <= this.#limitBytes) return;
      socket.destroy();
      for (const release of releases) release();
    }
  }

  #count(buffer: ArrayBufferLike, step: 1 | -1): void {
    const before = this.#holders.get(buffer) ?? 0;
    if (before + step === 0) this.#holders.delete(buffer);
    else this.#holders.set(buffer, before + step);
    if (before === 0 || before + step === 0) this.#bytes += step * buffer.byteLength;
  }
}
