// One end of the channel from a caller to a callee. Each post costs a wake-up of the other thread,
// so all that one turn of the event loop sends on it is posted together, at the turn's end.
import type { Transferable } from 'node:worker_threads';
import type { Definition, Report } from './actor.js';
import { type Parcel, type Repair, repair } from './parcel.js';
import type { Place } from './place.js';
import type { Platform, Port } from './platform.js';
import type { RunQueue } from './run-queue.js';

export const Type = {
  // To the callee. A tell needs no `id`, and has its weight there.
  tell: 0,
  call: 1,
  /** A call that a serial actor may be waiting for. */
  blockingCall: 2,
  /** Its caller has gone. If it gave up, the value says why. */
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

export interface Message {
  type: number;
  id: number;
  values: unknown[];
  /** The method's, in a message that begins a handler. */
  slot?: number;
  key?: string;
  /** Only for a trace. */
  from?: string;
}

/**
 * A port charges for every value that it carries, and more for an object. So a batch is one flat
 * array, in which each message's first number holds its type, its slot, and whether names follow.
 */
const Head = { type: 15, hasNames: 16, slot: 32 };

/** What a pipe knows of its host. */
export interface Site {
  place: Place;
  platform: Platform;
  runQueue: RunQueue;
  limits: { mailboxLimit: number; mailboxBytes: number };
  report: Report;
  isClosed: boolean;
}

/** It outlives its ports: what is sent while it has none waits for the next. */
export abstract class Pipe {
  readonly site: Site;
  /** The callee's. */
  readonly definition: Definition;
  #port: Port | undefined;
  #unposted: Message[] = [];
  #repairs: Repair[] | undefined;
  #transfers: Transferable[] | undefined;

  constructor(site: Site, definition: Definition) {
    this.site = site;
    this.definition = definition;
  }

  protected abstract onMessage(message: Message, postedAtMs: number): void;
  /** The other end has gone. */
  protected abstract onLost(): void;
  protected onPosting(): void {}

  get isOpen(): boolean {
    return this.#port !== undefined;
  }

  /** The port of a predecessor may not yet have said that it is closed. */
  open(port: Port): void {
    this.pull();
    if (this.#port) this.#lose();
    if (this.site.isClosed) return port.close();
    this.#port = port;
    port.on('message', (batch) => this.#port === port && this.#arrive(batch as unknown[]));
    port.on('close', () => this.#port === port && this.#lose());
    this.site.runQueue.endTurnLater();
  }

  close(): void {
    this.#port?.close();
    this.#port = undefined;
  }

  /** `parcel` is the one that holds the message's values. */
  protected send(message: Message, parcel?: Parcel): void {
    this.#unposted.push(message);
    if (parcel?.repairs) for (const it of parcel.repairs) (this.#repairs ??= []).push(it);
    if (parcel?.transfers) for (const it of parcel.transfers) (this.#transfers ??= []).push(it);
    this.site.runQueue.endTurnLater();
  }

  /** Returns whether there was anything to post. */
  flush(): boolean {
    if (this.#unposted.length === 0 || !this.#port) return false;
    const batch: unknown[] = [this.site.platform.stopwatchMs(), this.#repairs];
    for (const { type, id, values, slot = 0, key, from } of this.#unposted) {
      const hasNames = key === undefined && from === undefined ? 0 : Head.hasNames;
      batch.push(type + hasNames + slot * Head.slot, id, values.length);
      if (hasNames) batch.push(key, from);
      for (const value of values) batch.push(value);
    }
    const transfers = this.#transfers;
    this.#unposted = [];
    this.#repairs = this.#transfers = undefined;
    this.onPosting();
    this.#port.postMessage(batch, transfers);
    return true;
  }

  /** Takes in what has been posted, without waiting for the port's events. */
  pull(): void {
    for (let next; (next = this.#port && this.site.platform.receive(this.#port));)
      this.#arrive(next.message as unknown[]);
  }

  #arrive(batch: unknown[]): void {
    if (batch[1]) repair(batch[1] as Repair[], this.definition.errors);
    for (let at = 2; at < batch.length;) {
      const head = batch[at++] as number;
      const id = batch[at++] as number;
      const count = batch[at++] as number;
      const key = head & Head.hasNames ? (batch[at++] as string) : undefined;
      const from = head & Head.hasNames ? (batch[at++] as string) : undefined;
      const values = batch.slice(at, (at += count));
      const slot = (head / Head.slot) | 0;
      this.onMessage({ type: head & Head.type, id, values, slot, key, from }, batch[0] as number);
    }
    this.site.runQueue.run();
  }

  /** Of what is unposted, only tells are for a successor. A pull here would crash Node 20. */
  #lose(): void {
    this.close();
    this.#unposted = this.#unposted.filter(({ type }) => type === Type.tell);
    this.onLost();
  }
}
