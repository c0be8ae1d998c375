import type { Writable } from 'node:stream';
import { getOrCreate } from '../../common/collections.js';
import { LIMITS } from '../../protocol/limits.js';
import { stopwatchMs } from '../../runtime/index.js';
import type { UnsentBytes } from './unsent-bytes.js';
import { newPing, numberOfPong, type Wire } from './framing.js';
import type { DirectWriter } from './writer-pool.js';
import { tryWrite } from './write-table.js';

/** A reader is asked to confirm after this many live bytes. */
const WINDOW_BYTES = LIMITS.liveBytesPerConnection / 4;
/** Up to here, copying chunks into one is cheaper than having the stream gather them. */
export const COPIED_BYTES = 4_096;
const STAGGER = 16;
const NOTHING = Buffer.alloc(0);

/** A place in the outgoing bytes. It is passed when the reader has all that came before it. */
interface Mark {
  number: number;
  liveBytes: number;
  atMs: number;
  onPassed: (() => void) | undefined;
}

/**
 * The writing side of one connection. It batches, and it knows how far behind its reader is.
 * The kernel hides megabytes of that, so on a WebSocket a mark is a ping, which the reader can
 * answer only when it gets there. An event stream has no way back, and there the kernel counts.
 */
export class SocketWriter implements DirectWriter {
  /** -1 if there is none. */
  readonly descriptor: number;
  queuedBytes = 0;
  /** How many marks have been passed. While some are open, a count that stands still is a stall. */
  progress = 0;
  readonly #socket: Writable;
  readonly #unsent: UnsentBytes;
  readonly #pings: boolean;
  /** Nearly every flush is of one chunk, which is kept apart so that it needs no array. */
  #first: Uint8Array | undefined;
  #rest: Uint8Array[] | undefined;
  #marks: Mark[] | undefined;
  #lastMark = 0;
  #flushedMark = 0;
  #writtenMark = 0;
  #answeredMark = 0;
  #unconfirmedBytes = 0;
  #unmarkedBytes = 0;
  #windowBytes: number;

  constructor(socket: Writable, unsent: UnsentBytes, pings: boolean, seat = 0) {
    this.#socket = socket;
    this.descriptor = descriptorOf(socket);
    this.#unsent = unsent;
    this.#pings = pings;
    // A crowd gets the same bytes. With equal first windows, all its pings would fall in one pass.
    this.#windowBytes = (WINDOW_BYTES / STAGGER) * (STAGGER - (seat % STAGGER));
  }

  get hasQueue(): boolean {
    return this.#first !== undefined;
  }

  get isLagging(): boolean {
    return this.#unconfirmedBytes > LIMITS.liveBytesPerConnection;
  }

  /** The age of the oldest open mark. */
  get unreadForMs(): number {
    const oldest = this.#marks?.[0];
    return oldest ? stopwatchMs() - oldest.atMs : 0;
  }

  get hasOpenMark(): boolean {
    return this.#marks !== undefined;
  }

  /** A mark is open, and none that is open has been flushed yet. */
  get isAboutToAsk(): boolean {
    return this.#flushedMark < (this.#marks?.[0]?.number ?? 0);
  }

  queue(chunk: Uint8Array): void {
    this.queuedBytes += chunk.length;
    if (this.#first) (this.#rest ??= []).push(chunk);
    else this.#first = chunk;
  }

  /** Only these bytes count as lag. All others were asked for, at the reader's own pace. */
  queueLive(wire: Wire): void {
    this.#unconfirmedBytes += wire.bytes;
    this.#unmarkedBytes += wire.bytes;
    const isMarkDue = this.#unmarkedBytes >= this.#windowBytes;
    if (isMarkDue) this.#windowBytes = WINDOW_BYTES;
    const pinged = isMarkDue && this.#pings ? wire.pinged : undefined;
    if (pinged && pinged.number > this.#lastMark) {
      this.queue(pinged.chunk);
      return this.#addMark(pinged.number);
    }
    for (const chunk of wire.chunks) this.queue(chunk);
    if (isMarkDue) this.mark();
  }

  mark(onPassed?: () => void): void {
    const ping = this.#pings ? newPing() : undefined;
    if (ping || !this.#first) this.queue(ping?.frame ?? NOTHING);
    this.#addMark(ping?.number ?? this.#lastMark + 1, onPassed);
  }

  /** A reader may answer only the newest ping, so an answer holds for all before it. */
  answered(pong: Buffer): void {
    this.#answeredMark = Math.max(this.#answeredMark, Math.min(numberOfPong(pong), this.#lastMark));
    this.#passMarks();
  }

  /** Hands all that has piled up to the kernel, in one write. */
  flush(): void {
    const direct = this.takeDirect();
    if (direct) return this.wrote(direct, tryWrite(this.descriptor, direct, 0, direct.length));
    if (!this.#first) return;
    const chunks = [this.#first, ...(this.#rest ?? [])];
    this.discard();
    this.#stream(chunks);
  }

  /** Empties the queue, if it makes one chunk that may go to the descriptor. `wrote` must follow. */
  takeDirect(): Uint8Array | undefined {
    const first = this.#first;
    const rest = this.#rest;
    // A destroyed socket's descriptor may be another client's by now, and queued bytes go first.
    const isFree = this.descriptor >= 0 && !this.#socket.destroyed && !this.#socket.writableLength;
    if (!first || !isFree) return undefined;
    const chunk = rest ? joined([first, ...rest], this.queuedBytes) : first;
    if (chunk) this.discard();
    return chunk;
  }

  wrote(chunk: Uint8Array, bytes: number): void {
    if (bytes < chunk.length) return this.#stream([chunk.subarray(bytes)]);
    if (this.#flushedMark === this.#lastMark) return;
    this.#writtenMark = this.#flushedMark = this.#lastMark;
    this.#passMarks();
  }

  abandon(released: Promise<void>): void {
    const socket = this.#socket;
    const closeDescriptor = socket._destroy.bind(socket);
    socket._destroy = (...values) => void released.then(() => closeDescriptor(...values));
    socket.destroy();
  }

  discard(): void {
    this.#first = this.#rest = undefined;
    this.queuedBytes = 0;
  }

  #addMark(number: number, onPassed?: () => void): void {
    this.#lastMark = number;
    (this.#marks ??= []).push({
      number,
      liveBytes: this.#unmarkedBytes,
      atMs: stopwatchMs(),
      onPassed,
    });
    this.#unmarkedBytes = 0;
  }

  #stream(chunks: Uint8Array[]): void {
    const socket = this.#socket;
    const onWritten = this.#lastMark > this.#flushedMark ? this.#watchMarks() : undefined;
    socket.cork();
    for (const [at, chunk] of chunks.entries()) {
      socket.write(chunk, at === chunks.length - 1 ? onWritten : undefined);
    }
    socket.uncork();
    if (socket.writableLength > 0) this.#unsent.hold(socket, chunks);
  }

  #watchMarks(): (error: Error | null | undefined) => void {
    const number = (this.#flushedMark = this.#lastMark);
    return (error) => {
      if (error) return;
      this.#writtenMark = number;
      this.#passMarks();
    };
  }

  #passMarks(): void {
    // A pong counts only for bytes that have left, or a forged one could lift the bound on memory.
    const through = Math.min(this.#writtenMark, this.#pings ? this.#answeredMark : Infinity);
    for (let mark = this.#marks?.[0]; mark && mark.number <= through; mark = this.#marks?.[0]) {
      this.#marks = this.#marks?.length === 1 ? undefined : this.#marks?.slice(1);
      this.#unconfirmedBytes -= mark.liveBytes;
      this.progress += 1;
      mark.onPassed?.();
    }
  }
}

/** A run of chunks that has been asked for, and the runs that go on from it. */
interface Run {
  longer: WeakMap<Uint8Array, Run>;
  whole?: WeakRef<Uint8Array> | null;
}

const runs: Run = { longer: new WeakMap() };

/** Small chunks are copied into one. Large ones only once a second socket has the very same. */
function joined(chunks: Uint8Array[], bytes: number): Uint8Array | undefined {
  if (bytes <= COPIED_BYTES) return Buffer.concat(chunks, bytes);
  let run = runs;
  for (const chunk of chunks)
    run = getOrCreate(run.longer, chunk, () => ({ longer: new WeakMap() }));
  if (run.whole === undefined) return void (run.whole = null);
  const whole = run.whole?.deref() ?? Buffer.concat(chunks, bytes);
  run.whole = new WeakRef(whole);
  return whole;
}

/** Node doesn't promise a socket's descriptor. */
function descriptorOf(socket: Writable): number {
  const { _handle: handle } = socket as { _handle?: { fd?: number } };
  return handle?.fd ?? -1;
}
