import type { Writable } from 'node:stream';
import { LIMITS } from '../../protocol/limits.js';
import type { Backlog } from './backlog.js';
import { pingFrame } from './framing.js';
import { writeSync } from 'node:fs';

/** A reader is asked to confirm after this many live bytes. */
const WINDOW_BYTES = LIMITS.liveBytesPerConnection / 4;
/** Up to here, copying chunks into one is cheaper than having the stream gather them. */
const COPIED_BYTES = 4_096;
const STAGGER = 16;
const NOTHING = Buffer.alloc(0);

/** A place in the outgoing bytes. It is passed when the reader has all that came before it. */
interface Mark {
  number: number;
  liveBytes: number;
  onPassed: (() => void) | undefined;
}

/**
 * The writing side of one connection. It batches, and it knows how far behind its reader is.
 * The kernel hides megabytes of that, so on a WebSocket a mark is a ping, which the reader can
 * answer only when it gets there. An event stream has no way back, and there the kernel counts.
 */
export class SocketWriter {
  readonly #socket: Writable;
  readonly #descriptor: number | undefined;
  readonly #backlog: Backlog;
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

  constructor(socket: Writable, backlog: Backlog, pings: boolean, seat = 0) {
    this.#socket = socket;
    this.#descriptor = descriptorOf(socket);
    this.#backlog = backlog;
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

  /** How many marks have been passed. While some are open, a count that stands still is a stall. */
  get progress(): number {
    return this.#lastMark - (this.#marks?.length ?? 0);
  }

  get hasOpenMark(): boolean {
    return this.#marks !== undefined;
  }

  /** A mark is open, and none that is open has been flushed yet. */
  get isAboutToAsk(): boolean {
    return this.hasOpenMark && this.#flushedMark <= this.progress;
  }

  queue(chunk: Uint8Array): void {
    if (this.#first) (this.#rest ??= []).push(chunk);
    else this.#first = chunk;
  }

  /** Only these bytes count as lag. All others were asked for, at the reader's own pace. */
  queueLive(chunk: Uint8Array): void {
    this.queue(chunk);
    this.#unconfirmedBytes += chunk.length;
    this.#unmarkedBytes += chunk.length;
    if (this.#unmarkedBytes < this.#windowBytes) return;
    this.#windowBytes = WINDOW_BYTES;
    this.mark();
  }

  mark(onPassed?: () => void): void {
    const number = ++this.#lastMark;
    (this.#marks ??= []).push({ number, liveBytes: this.#unmarkedBytes, onPassed });
    this.#unmarkedBytes = 0;
    this.queue(this.#pings ? pingFrame(number) : NOTHING);
  }

  /** A reader may answer only the newest ping, so an answer holds for all before it. */
  answered(pong: Buffer): void {
    if (pong.length !== 4) return;
    this.#answeredMark = Math.max(
      this.#answeredMark,
      Math.min(pong.readUInt32BE(), this.#lastMark),
    );
    this.#passMarks();
  }

  /** Hands all that has piled up to the kernel, in one write. */
  flush(): void {
    const first = this.#first;
    const rest = this.#rest;
    if (!first) return;
    this.discard();
    const isMarked = this.#lastMark > this.#flushedMark;
    const whole = rest ? joinedIfSmall([first, ...rest]) : first;
    if (!whole || isMarked || this.#descriptor === undefined)
      return this.#stream([first, ...(rest ?? [])]);
    const written = writeDirectly(this.#socket, this.#descriptor, whole);
    if (written < whole.length) this.#stream([whole.subarray(written)]);
  }

  discard(): void {
    this.#first = this.#rest = undefined;
  }

  #stream(chunks: Uint8Array[]): void {
    const socket = this.#socket;
    const onWritten = this.#lastMark > this.#flushedMark ? this.#watchMarks() : undefined;
    socket.cork();
    for (const [at, chunk] of chunks.entries()) {
      socket.write(chunk, at === chunks.length - 1 ? onWritten : undefined);
    }
    socket.uncork();
    if (socket.writableLength > 0) this.#backlog.hold(socket, chunks);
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
      mark.onPassed?.();
    }
  }
}

function joinedIfSmall(chunks: Uint8Array[]): Uint8Array | undefined {
  const bytes = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  return bytes <= COPIED_BYTES ? Buffer.concat(chunks, bytes) : undefined;
}

/** Node doesn't promise a socket's descriptor, and on Windows there is none. */
function descriptorOf(socket: Writable): number | undefined {
  const { _handle: handle } = socket as { _handle?: { fd?: number } };
  return handle?.fd !== undefined && handle.fd >= 0 ? handle.fd : undefined;
}

/**
 * Writes past the stream, which would allocate a request and a callback for each of thousands of
 * sockets. Returns how many bytes the kernel took; the rest is the stream's to send.
 */
function writeDirectly(socket: Writable, descriptor: number, chunk: Uint8Array): number {
  // A destroyed socket's descriptor may be another client's by now, and queued bytes go first.
  if (socket.destroyed || socket.writableLength > 0) return 0;
  try {
    return writeSync(descriptor, chunk);
  } catch {
    // The kernel is full or the peer is gone. The stream finds that out too, and deals with it.
    return 0;
  }
}
