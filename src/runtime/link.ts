// The calling end of a pipe. It outlives its callee, and no call hangs when that one dies.
import { ActorError, type Definition } from './actor.js';
import { Parcel } from './parcel.js';
import { type Message, Pipe, type Site, Type } from './pipe.js';
import {
  type Declared,
  lostTell,
  type Place,
  type Traffic,
  WEIGHT,
  WEIGHT_BYTES,
  writeOff,
} from './place.js';

/** A tell that has arrived takes this much, beside its values. */
const ENVELOPE_BYTES = 96;

/** Which of the callee's actors a message is for. */
export type Names = Pick<Message, 'key' | 'from'>;

/** A call or a stream that is unanswered. */
export interface Call {
  readonly link: Link;
  readonly id: number;
  readonly key: string | undefined;
  readonly hear: Listener;
  onEnd: (() => void) | undefined;
}

/** Hears each `Type.item`, and then a `Type.answer` or a `Type.failure`. */
export type Listener = (type: number, value: unknown) => void;

export class Link extends Pipe {
  readonly callee: Place;
  readonly #traffic: Traffic;
  readonly #onDown: (link: Link) => void;
  readonly #unanswered = new Map<number, Call>();
  /** The limit is each key's own, so that a slow one shuts out no other. */
  readonly #unansweredByKey = new Map<string, number>();
  readonly #waitingForRoom: (() => void)[] = [];
  #lastId = 0;

  constructor(site: Site, definition: Definition, callee: Place, onDown: (link: Link) => void) {
    super(site, definition);
    this.callee = callee;
    this.#traffic = callee.callers.get(site.place.name) as Traffic;
    this.#onDown = onDown;
  }

  tell(method: Declared, { key, from }: Names, values: unknown[]): void {
    const { isClosed, report, limits } = this.site;
    if (isClosed) return report(lostTell(this.callee, method, key));
    if (this.#unreadBytes >= limits.mailboxBytes) throw this.error('mailbox_full');
    const { slot, label } = method;
    const parcel = new Parcel(values, label);
    const weight = Math.ceil((ENVELOPE_BYTES + (key?.length ?? 0) + parcel.bytes) / WEIGHT_BYTES);
    (this.#traffic.unposted[WEIGHT] as number) += weight;
    (this.#traffic.unposted[slot] as number) += 1;
    this.send({ type: Type.tell, id: weight, values: parcel.values, slot, key, from }, parcel);
  }

  call(type: number, method: Declared, names: Names, values: unknown[], hear: Listener): Call {
    const { key, from } = names;
    if (!this.isOpen) throw this.error('not_running');
    const count = key === undefined ? this.#unanswered.size : (this.#unansweredByKey.get(key) ?? 0);
    if (count >= this.site.limits.mailboxLimit) throw this.error('mailbox_full');
    const { slot, label } = method;
    const parcel = new Parcel(values, label);
    const call = { link: this, id: ++this.#lastId, key, hear, onEnd: undefined };
    this.#unanswered.set(call.id, call);
    if (key !== undefined) this.#unansweredByKey.set(key, count + 1);
    (this.#traffic.unposted[slot] as number) += 1;
    this.send({ type, id: call.id, values: parcel.values, slot, key, from }, parcel);
    return call;
  }

  /** Sends a word about a call that is still unanswered. */
  follow({ id }: Call, type: number, value?: unknown): void {
    if (this.#unanswered.has(id)) this.send({ type, id, values: [value] });
  }

  /** Frees the call's place, and tells the callee. Its answer, if one comes, is dropped. */
  cancel(call: Call, givenUp?: 'timeout' | 'aborted'): void {
    this.follow(call, Type.cancel, givenUp);
    this.#end(call);
  }

  /** Resolves when at least half of the room for tells is free. */
  async room(): Promise<void> {
    while (!this.site.isClosed && this.#unreadBytes >= this.site.limits.mailboxBytes / 2)
      await new Promise<void>((resolve) => this.#waitingForRoom.push(resolve));
  }

  error(code: ActorError['code'], options?: ErrorOptions): ActorError {
    return new ActorError(code, this.callee.actor, options);
  }

  override close(): void {
    super.close();
    for (const call of this.#unanswered.values()) {
      this.#end(call);
      call.hear(Type.failure, this.error('not_running'));
    }
    this.#lookForRoom();
  }

  protected onMessage({ type, id, values }: Message): void {
    if (type === Type.room) return this.#lookForRoom();
    const call = this.#unanswered.get(id);
    if (call && type !== Type.item) this.#end(call);
    call?.hear(type, values[0]);
  }

  protected override onPosting(): void {
    const { unposted, posted } = this.#traffic;
    for (let slot = 0; slot < unposted.length; slot++)
      if (unposted[slot] !== 0) Atomics.add(posted, slot, Atomics.exchange(unposted, slot, 0));
    this.#lookForRoom();
  }

  protected onLost(): void {
    const { unposted, posted } = this.#traffic;
    for (const { kind, slot } of this.callee.methods) if (kind !== 'tell') unposted[slot] = 0;
    for (const event of writeOff(this.callee, posted)) this.site.report(event);
    this.#onDown(this);
  }

  #end({ id, key, onEnd }: Call): void {
    if (!this.#unanswered.delete(id)) return;
    onEnd?.();
    if (key === undefined) return;
    const left = (this.#unansweredByKey.get(key) as number) - 1;
    if (left > 0) this.#unansweredByKey.set(key, left);
    else this.#unansweredByKey.delete(key);
  }

  get #unreadBytes(): number {
    const { unposted, posted } = this.#traffic;
    return WEIGHT_BYTES * ((unposted[WEIGHT] as number) + Atomics.load(posted, WEIGHT));
  }

  #lookForRoom(): void {
    if (this.#waitingForRoom.length > 0) for (const wake of this.#waitingForRoom.splice(0)) wake();
  }
}
