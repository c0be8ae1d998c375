// The calling end of a pipe. It outlives its callee, and no call hangs when that one dies.
import { ActorError, type Definition, type Report, type SupervisorEvent } from './actor.js';
import { Pipe, type PipeListener, type Pipes, type Envelope, Type } from './pipe.js';
import { packArguments } from './parcel.js';
import type { Port } from './platform.js';
import { type Place, Traffic, WEIGHT_BYTES } from './stats.js';

export interface Limits {
  mailboxLimit: number;
  mailboxBytes: number;
}

/** A tell that has arrived takes this much, beside its values. */
const ENVELOPE_BYTES = 96;

/** A sender that waits for room goes on when its unread tells weigh less than this. */
export function roomMark({ mailboxBytes }: Limits): number {
  return mailboxBytes / WEIGHT_BYTES / 2;
}

export interface LinkOwner {
  /** The name of its place. */
  name: string;
  pipes: Pipes;
  limits: Limits;
  report: Report;
  onDown?: (link: Link) => void;
}

/** A method of an actor, as a message names it. */
export interface Target {
  method: number;
  label: string;
  key: string | undefined;
  from: string | undefined;
}

/** Who hears how a call or a stream goes. */
export interface Reader {
  resolve(answer: unknown): void;
  reject(error: Error): void;
  push?(item: unknown): void;
}

export interface Call {
  readonly link: Link;
  readonly id: number;
  readonly key: string | undefined;
  readonly reader: Reader;
  onEnd: (() => void) | undefined;
}

export class Link implements PipeListener {
  readonly callee: Place;
  readonly #owner: LinkOwner;
  readonly #pipe: Pipe;
  readonly #traffic: Traffic;
  readonly #unanswered = new Map<number, Call>();
  /** The limit is each key's own, so that a slow one shuts out no other. */
  readonly #unansweredByKey = new Map<string, number>();
  #waitingForRoom: (() => void)[] = [];
  #unpostedWeight = 0;
  #lastId = 0;
  #isClosed = false;

  constructor(owner: LinkOwner, callee: Place, { errors }: Definition) {
    this.callee = callee;
    this.#owner = owner;
    this.#traffic = new Traffic(owner.name, callee);
    this.#pipe = new Pipe(owner.pipes, this, errors);
    owner.pipes.toCallees.add(this.#pipe);
  }

  get isConnected(): boolean {
    return this.#pipe.isOpen;
  }

  connect(port: Port): void {
    this.#pipe.lose();
    if (this.#isClosed) port.close();
    else this.#pipe.open(port);
  }

  tell(target: Target, values: unknown[]): void {
    if (this.#isClosed) return this.reportLost(target);
    if (this.#weight * WEIGHT_BYTES >= this.#owner.limits.mailboxBytes)
      throw new ActorError('mailbox_full', this.callee.actor);
    const { method, key, from } = target;
    const parcel = packArguments(values, target.label);
    const weight = Math.ceil((ENVELOPE_BYTES + (key?.length ?? 0) + parcel.bytes) / WEIGHT_BYTES);
    this.#unpostedWeight += weight;
    this.#traffic.sent(method);
    this.#pipe.send({ type: Type.tell, id: weight, method, key, from }, parcel);
  }

  reportLost({ method, key }: Target): void {
    this.#owner.report(lostTell(this.callee, method, key));
  }

  call(target: Target, values: unknown[], reader: Reader, isBlocking: boolean): Call {
    const { method, key, from } = target;
    if (!this.isConnected) throw new ActorError('not_running', this.callee.actor);
    const count = key === undefined ? this.#unanswered.size : (this.#unansweredByKey.get(key) ?? 0);
    if (count >= this.#owner.limits.mailboxLimit)
      throw new ActorError('mailbox_full', this.callee.actor);
    const parcel = packArguments(values, target.label);
    const id = ++this.#lastId;
    const call = { link: this, id, key, reader, onEnd: undefined };
    this.#unanswered.set(id, call);
    if (key !== undefined) this.#unansweredByKey.set(key, count + 1);
    this.#traffic.sent(method);
    const type = isBlocking ? Type.blockingCall : Type.call;
    this.#pipe.send({ type, id, method, key, from }, parcel);
    return call;
  }

  /** Sends a word about a call that is still unanswered. */
  follow({ id }: Call, type: number, value?: unknown): void {
    if (this.#unanswered.has(id)) this.#pipe.send({ type, id }, { value });
  }

  /** Frees the call's place. Its answer, if one comes, is dropped. */
  end(call: Call): void {
    const { id, key } = call;
    if (!this.#unanswered.delete(id)) return;
    if (key !== undefined) {
      const left = (this.#unansweredByKey.get(key) as number) - 1;
      if (left > 0) this.#unansweredByKey.set(key, left);
      else this.#unansweredByKey.delete(key);
    }
    call.onEnd?.();
  }

  async room(): Promise<void> {
    while (!this.#isClosed && this.#weight >= roomMark(this.#owner.limits))
      await new Promise<void>((resolve) => this.#waitingForRoom.push(resolve));
  }

  /** For good: its owner has ended. */
  close(): void {
    this.#isClosed = true;
    this.#pipe.close();
    this.#failAll();
  }

  onMessage({ type, id }: Envelope, body: unknown): void {
    if (type === Type.room) return this.#lookForRoom();
    const call = this.#unanswered.get(id);
    if (!call) return;
    if (type === Type.item) return call.reader.push?.(body);
    this.end(call);
    if (type === Type.answer) call.reader.resolve(body);
    else call.reader.reject(body as Error);
  }

  onPosting(): void {
    this.#traffic.posted(this.#unpostedWeight);
    this.#unpostedWeight = 0;
    this.#lookForRoom();
  }

  onClose(): void {
    this.#traffic.forgetUnpostedCalls();
    for (const event of this.#traffic.writeOff('callee')) this.#owner.report(event);
    this.#failAll();
    this.#owner.onDown?.(this);
  }

  get #weight(): number {
    return this.#unpostedWeight + this.#traffic.weight;
  }

  #failAll(): void {
    for (const call of this.#unanswered.values()) {
      this.end(call);
      call.reader.reject(new ActorError('not_running', this.callee.actor));
    }
    this.#lookForRoom();
  }

  #lookForRoom(): void {
    if (this.#waitingForRoom.length > 0) for (const wake of this.#waitingForRoom.splice(0)) wake();
  }
}

export function lostTell(place: Place, method: number, key: string | undefined): SupervisorEvent {
  const name = place.methods[method]?.name as string;
  return { type: 'lost', actor: place.actor, method: name, count: 1, ...(key ? { key } : {}) };
}
