// Messages on their way between two hosts. Each post costs a wake-up of the other thread, so all
// that one turn of the event loop sends on a channel is posted together, at its end.
import type { Transferable } from 'node:worker_threads';
import type { ErrorClass } from './actor.js';
import { type Parcel, type Repair, repair } from './parcel.js';
import type { Platform, Port } from './platform.js';

export const Type = {
  // To the callee. A tell needs no `id`, and has its weight there.
  tell: 0,
  call: 1,
  /** A call that a serial actor may be waiting for. */
  blockingCall: 2,
  /** Its caller has gone. If it gave up, the body says why. */
  cancel: 3,
  /** A stream's reader has room for more. */
  more: 4,
  /** Looks for a deadlock behind this call. */
  search: 5,
  // To the caller.
  answer: 6,
  failure: 7,
  item: 8,
  /** There is room for tells again. */
  room: 9,
} as const;

export interface Envelope {
  type: number;
  id: number;
  /** Its place among the callee's methods. */
  method?: number;
  key?: string;
  /** Only for a trace. */
  from?: string;
}

export interface ChannelListener {
  onMessage(envelope: Envelope, body: unknown, postedAtMs: number): void;
  onPosting?(): void;
  /** The other end has gone. */
  onClose(): void;
}

/** A batch is one flat array, which crosses twice as fast as an object for each message. */
const SLOTS = 7;

/** It outlives its ports: what is sent while it has none waits for the next. */
export class Channel {
  readonly #owner: Channels;
  readonly #listener: ChannelListener;
  readonly #errors: readonly ErrorClass[] | undefined;
  #port: Port | undefined;
  #batch: unknown[] = [];
  #transfers: Transferable[] | undefined;

  constructor(owner: Channels, listener: ChannelListener, errors?: readonly ErrorClass[]) {
    this.#owner = owner;
    this.#listener = listener;
    this.#errors = errors;
  }

  get isOpen(): boolean {
    return this.#port !== undefined;
  }

  open(port: Port): void {
    this.#port = port;
    port.on('message', (batch) => this.#port === port && this.#arrive(batch as unknown[]));
    port.on('close', () => this.#port === port && this.lose());
    this.#owner.endTurnLater();
  }

  send({ type, id, method, key, from }: Envelope, parcel?: Omit<Parcel, 'bytes'>): void {
    this.#batch.push(type, id, method, key, from, parcel?.value, parcel?.repairs);
    for (const moved of parcel?.transfers ?? []) (this.#transfers ??= []).push(moved);
    this.#owner.endTurnLater();
  }

  /** Returns whether there was anything to post. */
  flush(): boolean {
    const [batch, transfers] = [this.#batch, this.#transfers];
    if (batch.length === 0 || !this.#port) return false;
    this.#batch = [];
    this.#transfers = undefined;
    this.#listener.onPosting?.();
    batch.push(this.#owner.platform.stopwatchMs());
    this.#port.postMessage(batch, transfers);
    return true;
  }

  /** Takes in what has been posted, without waiting for the port's events. */
  pull(): void {
    for (let next; (next = this.#port && this.#owner.platform.receive(this.#port)); )
      this.#arrive(next.message as unknown[]);
  }

  /** Gives up the port of one that has gone. Of what is unposted, only tells are for its successor. */
  lose(): void {
    if (!this.#port) return;
    this.pull();
    this.close();
    this.#batch = this.#batch.filter((_, at, all) => all[at - (at % SLOTS)] === Type.tell);
    this.#listener.onClose();
  }

  close(): void {
    this.#port?.close();
    this.#port = undefined;
  }

  #arrive(batch: unknown[]): void {
    const postedAtMs = batch.pop() as number;
    for (let at = 0; at < batch.length; at += SLOTS) {
      const envelope = {
        type: batch[at],
        id: batch[at + 1],
        method: batch[at + 2],
        key: batch[at + 3],
        from: batch[at + 4],
      };
      if (batch[at + 6]) repair(batch[at + 6] as Repair[], this.#errors);
      this.#listener.onMessage(envelope as Envelope, batch[at + 5], postedAtMs);
    }
    this.#owner.onArrived?.();
  }
}

/** All the channels of one host, or of the program that started the system. */
export class Channels {
  readonly platform: Platform;
  readonly toCallees = new Set<Channel>();
  readonly toCallers = new Set<Channel>();
  posts = 0;
  onArrived: (() => void) | undefined;
  onTurnEnd: (() => void) | undefined;
  #isEndDue = false;

  constructor(platform: Platform) {
    this.platform = platform;
  }

  endTurnLater(): void {
    if (this.#isEndDue) return;
    this.#isEndDue = true;
    this.platform.defer(this.#endTurn);
  }

  /** Answers go last, so whoever has one knows that what the call set off has been posted. */
  flush(): void {
    this.flushRequests();
    for (const channel of this.toCallers) if (channel.flush()) this.posts += 1;
  }

  flushRequests(): void {
    for (const channel of this.toCallees) if (channel.flush()) this.posts += 1;
  }

  readonly #endTurn = (): void => {
    this.#isEndDue = false;
    this.flush();
    this.onTurnEnd?.();
  };
}
