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

interface Message {
  envelope: Envelope;
  parcel: Omit<Parcel, 'bytes'> | undefined;
}

/**
 * A port charges for every value that it carries, and more for an object. So a batch is one flat
 * array, in which a number says what each message is, and which of its optional parts follow.
 */
const Head = { type: 15, hasKey: 16, hasRareParts: 32, hasOneArgument: 64, method: 128 };

function write(batch: unknown[], { envelope, parcel }: Message): void {
  const { type, id, method = 0, key, from } = envelope;
  const { value: body, repairs } = parcel ?? {};
  const hasKey = key === undefined ? 0 : Head.hasKey;
  const hasRareParts = from === undefined && !repairs ? 0 : Head.hasRareParts;
  const isAlone = type <= Type.blockingCall && (body as unknown[]).length === 1;
  const hasOneArgument = isAlone ? Head.hasOneArgument : 0;
  batch.push(type + hasKey + hasRareParts + hasOneArgument + method * Head.method, id);
  if (hasKey) batch.push(key);
  if (hasRareParts) batch.push(from, repairs ?? []);
  batch.push(isAlone ? (body as unknown[])[0] : body);
}

/** It outlives its ports: what is sent while it has none waits for the next. */
export class Pipe {
  readonly #owner: Pipes;
  readonly #listener: PipeListener;
  readonly #errors: readonly ErrorClass[] | undefined;
  #port: Port | undefined;
  #unposted: Message[] = [];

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

  send(envelope: Envelope, parcel?: Omit<Parcel, 'bytes'>): void {
    this.#unposted.push({ envelope, parcel });
    this.#owner.endTurnLater();
  }

  /** Returns whether there was anything to post. */
  flush(): boolean {
    if (this.#unposted.length === 0 || !this.#port) return false;
    const batch: unknown[] = [];
    let transfers: Transferable[] | undefined;
    for (const message of this.#unposted) {
      write(batch, message);
      if (message.parcel?.transfers)
        for (const moved of message.parcel.transfers) (transfers ??= []).push(moved);
    }
    this.#unposted = [];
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
    this.#unposted = this.#unposted.filter(({ envelope }) => envelope.type === Type.tell);
    this.#listener.onClose();
  }

  #arrive(batch: unknown[]): void {
    const postedAtMs = batch.pop() as number;
    for (let at = 0; at < batch.length; at++) {
      const head = batch[at++] as number;
      const id = batch[at++] as number;
      const key = head & Head.hasKey ? (batch[at++] as string) : undefined;
      const from = head & Head.hasRareParts ? (batch[at++] as string | undefined) : undefined;
      if (head & Head.hasRareParts) repair(batch[at++] as Repair[], this.#errors);
      const body = head & Head.hasOneArgument ? [batch[at]] : batch[at];
      const envelope = { type: head & Head.type, id, method: (head / Head.method) | 0, key, from };
      this.#listener.onMessage(envelope, body, postedAtMs);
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
