// Messages on their way between two actors. Each post costs a wake-up of the other thread, so all
// that one turn of the event loop sends on a channel is posted together, at its end.
import type { Transferable } from 'node:worker_threads';
import type { Clock } from './clock.js';

/** What the runtime needs of a MessagePort. */
export interface Port {
  postMessage(value: unknown, transfers?: readonly Transferable[]): void;
  on(event: 'message' | 'close', listener: (value: unknown) => void): unknown;
  close(): void;
}

export interface Transport {
  createPorts(): { port1: Port; port2: Port };
  /** Takes the next message off a port, without waiting for its event. */
  receive(port: Port): { message: unknown } | undefined;
}

export interface Outgoing {
  message: unknown;
  transfers: readonly Transferable[];
  /** The message can't be copied, as when it holds a function. */
  onUnsendable: (error: Error) => void;
}

export interface ChannelListener {
  onMessage(message: unknown): void;
  onPosted?(count: number): void;
  onArrived?(count: number, postedAtMs: number): void;
  onClose?(): void;
}

type Batch = [postedAtMs: number, messages: unknown[]];

const marked = new WeakMap<object, readonly Transferable[]>();

/** Marks an argument or an answer, so that these buffers in it are moved and not copied. */
export function transfer<Value extends object>(
  value: Value,
  buffers: readonly Transferable[],
): Value {
  marked.set(value, buffers);
  return value;
}

export function transfersIn(values: readonly unknown[]): Transferable[] {
  const transfers: Transferable[] = [];
  for (const value of values) transfers.push(...(marked.get(value as object) ?? []));
  return transfers;
}

/** For measuring only. Unlike `performance.now`, it has the same zero on every thread. */
export function stopwatchMs(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

export class Channel {
  readonly #port: Port;
  readonly #owner: Channels;
  readonly #listener: ChannelListener;
  #unposted: Outgoing[] = [];
  #isHandling = false;
  #isClosed = false;

  constructor(port: Port, owner: Channels, listener: ChannelListener) {
    this.#port = port;
    this.#owner = owner;
    this.#listener = listener;
    port.on('message', (batch) => this.#handle(batch as Batch));
    port.on('close', () => this.close());
  }

  send(outgoing: Outgoing): void {
    if (!this.#isClosed && this.#unposted.push(outgoing) === 1) this.#owner.flushLater();
  }

  flush(): void {
    const all = this.#unposted;
    if (all.length === 0) return;
    this.#unposted = [];
    if (!this.#post(all)) return;
    // One of them can't be copied, and the others must not go down with it.
    for (const outgoing of all) {
      const error = this.#post([outgoing]);
      if (error) outgoing.onUnsendable(error);
    }
  }

  receive(): void {
    // A later batch must not overtake the rest of the one that is being handled.
    while (!this.#isHandling && !this.#isClosed) {
      const next = this.#owner.transport.receive(this.#port);
      if (!next) return;
      this.#handle(next.message as Batch);
    }
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#port.close();
    this.#owner.forget(this);
    this.#listener.onClose?.();
  }

  #post(all: Outgoing[]): Error | undefined {
    const batch: Batch = [stopwatchMs(), all.map(({ message }) => message)];
    const transfers: Transferable[] = [];
    for (const outgoing of all) transfers.push(...outgoing.transfers);
    try {
      this.#port.postMessage(batch, transfers);
    } catch (error) {
      return error as Error;
    }
    this.#listener.onPosted?.(all.length);
    return undefined;
  }

  #handle([postedAtMs, messages]: Batch): void {
    this.#listener.onArrived?.(messages.length, postedAtMs);
    this.#isHandling = true;
    for (const message of messages) if (!this.#isClosed) this.#listener.onMessage(message);
    this.#isHandling = false;
  }
}

/** All the channels of one actor. */
export class Channels {
  readonly transport: Transport;
  readonly #clock: Clock;
  readonly #toCallees = new Set<Channel>();
  readonly #toCallers = new Set<Channel>();
  #isFlushDue = false;

  constructor(transport: Transport, clock: Clock) {
    this.transport = transport;
    this.#clock = clock;
  }

  open(port: Port, otherEnd: 'callee' | 'caller', listener: ChannelListener): Channel {
    const channel = new Channel(port, this, listener);
    (otherEnd === 'callee' ? this.#toCallees : this.#toCallers).add(channel);
    return channel;
  }

  forget(channel: Channel): void {
    this.#toCallees.delete(channel);
    this.#toCallers.delete(channel);
  }

  flushLater(): void {
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    void this.#clock.yield().then(() => {
      this.#isFlushDue = false;
      this.flush();
    });
  }

  /** Answers go last, so whoever has one knows that what the call set off has been posted. */
  flush(): void {
    this.flushRequests();
    for (const channel of this.#toCallers) channel.flush();
  }

  flushRequests(): void {
    for (const channel of this.#toCallees) channel.flush();
  }

  receive(): void {
    for (const channel of this.#toCallers) channel.receive();
  }

  close(): void {
    for (const channel of [...this.#toCallees, ...this.#toCallers]) channel.close();
  }
}
