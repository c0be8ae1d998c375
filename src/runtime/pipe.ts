// Messages on their way between two hosts. Each post costs a wake-up of the other thread, so all
// that one turn of the event loop sends on a pipe is posted together, at its end.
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

export interface PipeListener {
  onMessage(envelope: Envelope, body: unknown, postedAtMs: number): void;
  onPosting?(): void;
  /** The other end has gone. */
  onClose(): void;
}

/** A batch is one flat array, which crosses twice as fast as an object for each message. */
const SLOTS = 7;

/** It outlives its ports: what is sent while it has none waits for the next. */
export class Pipe {
  readonly #owner: Pipes;
  readonly #listener: PipeListener;
  readonly #errors: readonly ErrorClass[] | undefined;
  #port: Port | undefined;
  #batch: unknown[] = [];
  #transfers: Transferable[] | undefined;

  constructor(owner: Pipes, listener: PipeListener, errors?: readonly ErrorClass[]) {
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
    port.on('close', () => this.#port === port && this.#lost());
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
    for (let next; (next = this.#port && this.#owner.platform.receive(this.#port));)
      this.#arrive(next.message as unknown[]);
  }

  /** Gives up the port of one that has gone, without waiting for it to say so. */
  lose(): void {
    this.pull();
    if (this.#port) this.#lost();
  }

  close(): void {
    this.#port?.close();
    this.#port = undefined;
  }

  /** Of what is unposted, only tells are for a successor. A pull here would crash Node 20. */
  #lost(): void {
    this.close();
    this.#batch = this.#batch.filter((_, at, all) => all[at - (at % SLOTS)] === Type.tell);
    this.#listener.onClose();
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

/** All the pipes of one host, or of the program that started the system. */
export class Pipes {
  readonly platform: Platform;
  readonly toCallees = new Set<Pipe>();
  readonly toCallers = new Set<Pipe>();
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
    for (const pipe of this.toCallers) if (pipe.flush()) this.posts += 1;
  }

  flushRequests(): void {
    for (const pipe of this.toCallees) if (pipe.flush()) this.posts += 1;
  }

  readonly #endTurn = (): void => {
    this.#isEndDue = false;
    this.flush();
    this.onTurnEnd?.();
  };
}
