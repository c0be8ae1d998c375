// The answering end of a pipe, and each message that came by it, from its arrival to its answer.
import { ActorError, type Definition } from './actor.js';
import type { Cancel } from './clock.js';
import { asError, Parcel } from './parcel.js';
import { type Message, Pipe, type Site, Type } from './pipe.js';
import {
  type Declared,
  Figure,
  labelOf,
  Total,
  type Traffic,
  WEIGHT,
  WEIGHT_BYTES,
  writeOff,
} from './place.js';
import type { Source } from './run-queue.js';

export interface Recipient extends Site {
  deliver(request: Request): void;
  search(request: Request, search?: unknown): void;
}

/** All that one caller sends, through its restarts: what a dead one left goes before its successor's. */
export class Responder extends Pipe implements Source {
  declare readonly site: Recipient;
  readonly caller: string;
  readonly #posted: Int32Array;
  readonly #unanswered = new Map<number, Request>();
  /** A queue of two stacks: when the second is empty, the first is turned over. */
  #arrived: (Request | (() => void))[] = [];
  #next: (Request | (() => void))[] = [];

  constructor(site: Recipient, definition: Definition, caller: string) {
    super(site, definition);
    this.caller = caller;
    this.#posted = (site.place.callers.get(caller) as Traffic).posted;
    // It may have posted to this host's predecessor, and died before it learned of that one's end.
    for (const event of writeOff(site.place, this.#posted)) site.report(event);
  }

  /** Resolves when all that has been posted so far has been handed to its actors. */
  drain(): Promise<void> {
    this.pull();
    return new Promise((resolve) => {
      this.#enqueue(resolve);
      this.site.runQueue.run();
    });
  }

  step(): boolean {
    if (this.#next.length === 0 && this.#arrived.length > 0)
      [this.#next, this.#arrived] = [this.#arrived.reverse(), this.#next];
    const next = this.#next.pop();
    if (typeof next === 'function') next();
    else if (next?.state === 'waiting') this.site.deliver(next);
    return next !== undefined;
  }

  /** The request has left the mailbox. */
  taken({ method, id: weight }: Request): void {
    Atomics.sub(this.#posted, method.slot, 1);
    if (method.kind !== 'tell') return;
    const before = Atomics.sub(this.#posted, WEIGHT, weight);
    const half = this.site.limits.mailboxBytes / WEIGHT_BYTES / 2;
    if (before >= half && before - weight < half) this.send({ type: Type.room, id: 0, values: [] });
  }

  reply(request: Request, type: number, parcel: Parcel): void {
    const { id } = request;
    // A caller's successor uses the same numbers.
    if (this.#unanswered.get(id) !== request) return;
    if (type !== Type.item) this.#unanswered.delete(id);
    this.send({ type, id, values: parcel.values }, parcel);
  }

  protected onMessage(message: Message, postedAtMs: number): void {
    const { type, id, values } = message;
    if (type <= Type.blockingCall) {
      const request = new Request(this, message, postedAtMs);
      if (type !== Type.tell) this.#unanswered.set(id, request);
      return this.#enqueue(request);
    }
    const request = this.#unanswered.get(id);
    if (!request) return;
    if (type === Type.more) request.onMore?.();
    else if (type === Type.search) this.site.search(request, values[0]);
    else request.abort(values[0] as 'timeout' | 'aborted' | undefined);
  }

  protected onLost(): void {
    const requests = [...this.#unanswered.values()];
    this.#unanswered.clear();
    for (const request of requests) request.abort();
  }

  #enqueue(next: Request | (() => void)): void {
    if (this.#arrived.push(next) === 1) this.site.runQueue.due.add(this);
  }
}

export class Request {
  readonly responder: Responder;
  readonly id: number;
  readonly method: Declared;
  readonly key: string;
  readonly values: unknown[];
  readonly isBlocking: boolean;
  state: 'waiting' | 'running' | 'over' = 'waiting';
  isCallerGone = false;
  /** While it waits for its actor's turn: where, and the timer that will look for a deadlock. */
  mailbox: Set<unknown> | undefined;
  stopSearch: Cancel | undefined;
  /** Is called when a stream's reader has room for more, or has gone. */
  onMore: (() => void) | undefined;
  readonly #from: string;
  /** When it was posted, and then when its handler began. */
  #sinceMs: number;
  #controller: AbortController | undefined;

  constructor(responder: Responder, message: Message, postedAtMs: number) {
    const { type, id, values, slot = 0, key = '', from = '' } = message;
    this.responder = responder;
    this.id = id;
    this.method = responder.site.place.methods[slot - 1] as Declared;
    this.key = key;
    this.values = values;
    this.isBlocking = type === Type.blockingCall;
    this.#from = from;
    this.#sinceMs = postedAtMs;
  }

  get label(): string {
    return `${labelOf(this.responder.site.place, this.key)}.${this.method.name}`;
  }

  /** Made on demand, since it costs more than all the rest of a call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.isCallerGone) this.#controller.abort(this.error('aborted'));
    return this.#controller.signal;
  }

  begin(): void {
    const { place, runQueue, platform } = this.responder.site;
    this.#take('running');
    place.figures[Figure.running] += 1;
    this.method.totals[Total.received] += 1;
    this.method.totals[Total.mailboxMs] += Math.max(0, runQueue.lastMs - this.#sinceMs);
    this.#sinceMs = runQueue.lastMs;
    platform.trace?.(this.#from, this.label, 'begins', this.values);
  }

  /** A call that was given up before it began is never handled. One whose caller died still is. */
  abort(givenUp?: 'timeout' | 'aborted'): void {
    this.isCallerGone = true;
    if (givenUp && this.state === 'waiting') return this.end(Type.failure, this.error(givenUp));
    this.#controller?.abort(this.error(givenUp ?? 'aborted'));
    this.onMore?.();
  }

  /** With a `Type.answer` or a `Type.failure`. An answer that can't cross becomes a failure. */
  end(type: number, outcome: unknown): void {
    const { place, runQueue } = this.responder.site;
    if (this.state === 'over') return;
    try {
      this.reply(type, type === Type.failure ? asError(outcome) : outcome);
    } catch (error) {
      this.reply(Type.failure, asError(error));
    }
    if (this.state === 'waiting') return this.#take('over');
    this.state = 'over';
    place.figures[Figure.running] -= 1;
    this.method.totals[Total.handlerMs] += runQueue.now() - this.#sinceMs;
  }

  reply(type: number, value: unknown): void {
    const { responder, method } = this;
    if (method.kind !== 'tell') responder.reply(this, type, new Parcel([value], method.label));
    else if (type === Type.answer) return;
    const what = type === Type.failure ? 'fails' : 'answers';
    responder.site.platform.trace?.(this.#from, this.label, what, value);
  }

  error(code: ActorError['code'], options?: ErrorOptions & { path?: string[] }): ActorError {
    return new ActorError(code, this.responder.site.place.actor, options);
  }

  #take(state: 'running' | 'over'): void {
    this.state = state;
    this.mailbox?.delete(this);
    this.stopSearch?.();
    this.responder.taken(this);
  }
}
