import type { Clock } from '../../runtime/index.js';
import type { SocketWriter } from './socket-writer.js';
import { ROUND } from './write-table.js';
import type { DirectSource, WriterPool } from './writer-pool.js';

/** A few milliseconds of writes. */
const SLICE = { writes: 200, bytes: 4 * 2 ** 20 };
/** Below this, waking the writers costs more than they save. */
const CROWD = 200;

/** A connection, as far as writing to it goes. */
interface Flushable extends DirectSource {
  readonly writer: SocketWriter;
  flush(): void;
}

/** A connection, or somebody who waits for all before them to be written. */
type Item = Flushable | (() => void);

/** Writes a long list of connections in slices, so that calls are still answered in between. */
export class Flusher {
  readonly #clock: Clock;
  readonly #writers: WriterPool | undefined;
  #waiting: Item[] = [];
  #isRunning = false;

  constructor(clock: Clock, writers?: WriterPool) {
    this.#clock = clock;
    this.#writers = writers;
  }

  get hasCrowd(): boolean {
    return this.#waiting.length >= CROWD;
  }

  add(item: Item): void {
    this.#waiting.push(item);
    if (this.#isRunning) return;
    this.#isRunning = true;
    queueMicrotask(() => void this.#run());
  }

  /** Resolves when all that has been added so far has been written. */
  flushed(): Promise<void> {
    return new Promise((resolve) => this.add(resolve));
  }

  async #run(): Promise<void> {
    while (this.#waiting.length > 0) {
      const items = this.#waiting;
      this.#waiting = [];
      if (items.length >= CROWD && items.some(hasDescriptor)) this.#writers?.start();
      for (let from = 0; from < items.length;) {
        const writers =
          items.length >= CROWD && this.#writers?.isRunning ? this.#writers : undefined;
        const most = Math.min(items.length, from + (writers ? ROUND.writes : SLICE.writes));
        const slice = items.slice(from, sliceEnd(items, from, most));
        writers?.write(slice.filter((item) => typeof item === 'object'));
        for (const item of slice) {
          if (typeof item === 'function') item();
          else item.flush();
        }
        from += slice.length;
        if (from < items.length || this.#waiting.length > 0) await this.#clock.yield();
      }
    }
    this.#isRunning = false;
  }
}

function hasDescriptor(item: Item): boolean {
  return typeof item === 'object' && item.writer.descriptor >= 0;
}

function sliceEnd(items: Item[], from: number, most: number): number {
  let end = from;
  for (let bytes = 0; end < most && bytes < SLICE.bytes; end++) {
    const item = items[end];
    if (typeof item === 'object') bytes += item.writer.queuedBytes;
  }
  return end;
}
