// The answering end of a pipe, and each message that came by it, from its arrival to its answer.
import { ActorError, type ErrorClass, type Kind } from './actor.js';
import { Pipe, type PipeListener, type Pipes, type Envelope, Type } from './pipe.js';
import type { Cancel } from './clock.js';
import { type Limits, roomMark } from './link.js';
import { pack, packError, type Parcel } from './parcel.js';
import type { Port } from './platform.js';
import { type ListNode, LinkedList, type RunQueue, type Source } from './run-queue.js';
import { countBegun, countEnded, type Declared, type Place, Traffic } from './stats.js';
import type { StreamWriter } from './stream.js';

export interface ResponderOwner {
  place: Place;
  pipes: Pipes;
  runQueue: RunQueue;
  limits: Limits;
  errors: readonly ErrorClass[] | undefined;
  deliver(request: Request): void;
  search(request: Request, search: unknown): void;
}

/** All that one caller sends, through its restarts: what a dead one left goes before its successor's. */
export class Responder implements PipeListener, Source {
  readonly owner: ResponderOwner;
  readonly caller: string;
  readonly #traffic: Traffic;
  readonly #queue = new LinkedList<Request | (() => void)>();
  readonly #unanswered = new Map<number, Request>();
  #pipe: Pipe | undefined;

  constructor(owner: ResponderOwner, caller: string) {
    this.owner = owner;
    this.caller = caller;
    this.#traffic = new Traffic(caller, owner.place);
  }

  accept(port: Port): void {
    const { pipes, errors } = this.owner;
    this.#pipe?.lose();
    this.#pipe = new Pipe(pipes, this, errors);
    pipes.toCallers.add(this.#pipe);
    this.#pipe.open(port);
  }

  /** Resolves when all that has been posted so far has been handed to its actors. */
  drain(): Promise<void> {
    this.#pipe?.pull();
    return new Promise((resolve) => {
      this.#queue.push(resolve);
      this.owner.runQueue.add(this);
      this.owner.runQueue.run();
    });
  }

  onMessage(envelope: Envelope, body: unknown, postedAtMs: number): void {
    const { type, id } = envelope;
    if (type <= Type.blockingCall) {
      const request = new Request(this, envelope, body as unknown[], postedAtMs);
      if (type !== Type.tell) this.#unanswered.set(id, request);
      request.node = this.#queue.push(request);
      return this.owner.runQueue.add(this);
    }
    const request = this.#unanswered.get(id);
    if (!request) return;
    if (type === Type.more) request.onMore?.();
    else if (type === Type.search) this.owner.search(request, body);
    else request.abort(body as 'timeout' | 'aborted' | undefined);
  }

  onClose(): void {
    this.owner.pipes.toCallers.delete(this.#pipe as Pipe);
    this.#pipe = undefined;
    const requests = [...this.#unanswered.values()];
    this.#unanswered.clear();
    for (const request of requests) request.abort();
  }

  step(): boolean {
    const next = this.#queue.shift();
    if (typeof next === 'function') next();
    else if (next) this.owner.deliver(next);
    return next !== undefined;
  }

  /** A message has left the mailbox. */
  taken(method: number, weight: number): void {
    const left = this.#traffic.taken(method, weight);
    const mark = roomMark(this.owner.limits);
    if (left < mark && left + weight >= mark) this.#pipe?.send({ type: Type.room, id: 0 });
  }

  reply(request: Request, type: number, parcel: Parcel): void {
    const { id } = request;
    // A caller's successor uses the same numbers.
    if (this.#unanswered.get(id) !== request) return;
    if (type !== Type.item) this.#unanswered.delete(id);
    this.#pipe?.send({ type, id }, parcel);
  }
}

export class Request implements StreamWriter {
  readonly id: number;
  readonly method: number;
  readonly name: string;
  readonly kind: Kind;
  readonly key: string;
  readonly values: unknown[];
  readonly isBlocking: boolean;
  state: 'waiting' | 'running' | 'over' = 'waiting';
  isCallerGone = false;
  node: ListNode<unknown> | undefined;
  onMore: (() => void) | undefined;
  /** Stops the timer that would look for a deadlock. */
  stopSearch: Cancel | undefined;
  readonly #responder: Responder;
  readonly #declared: Declared;
  readonly #from: string | undefined;
  /** When it was posted, and then when its handler began. */
  #sinceMs: number;
  #controller: AbortController | undefined;

  constructor(responder: Responder, envelope: Envelope, values: unknown[], postedAtMs: number) {
    const { type, id, method = 0, key = '', from } = envelope;
    this.#declared = responder.owner.place.methods[method] as Declared;
    this.id = id;
    this.method = method;
    this.name = this.#declared.name;
    this.kind = this.#declared.kind;
    this.key = key;
    this.values = values;
    this.isBlocking = type === Type.blockingCall;
    this.#responder = responder;
    this.#from = from;
    this.#sinceMs = postedAtMs;
  }

  get label(): string {
    return `${labelOf(this.#responder.owner.place, this.key)}.${this.name}`;
  }

  /** Tells it from every other call in the system. */
  get mark(): string {
    return `${this.#responder.caller} ${this.label} ${this.id}`;
  }

  /** Made on demand, since it costs more than all the rest of a call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.isCallerGone) this.#controller.abort(this.#error('aborted'));
    return this.#controller.signal;
  }

  begin(): void {
    const { place, runQueue } = this.#responder.owner;
    const nowMs = runQueue.lastMs;
    countBegun(place, this.method, Math.max(0, nowMs - this.#sinceMs));
    this.#leaveMailbox();
    this.#sinceMs = nowMs;
    this.state = 'running';
    this.#trace('begins', this.values);
  }

  /** A call that was given up before it began is never handled. One whose caller died still is. */
  abort(givenUp?: 'timeout' | 'aborted'): void {
    this.isCallerGone = true;
    if (givenUp && this.state === 'waiting') return this.fail(this.#error(givenUp));
    this.#controller?.abort(this.#error(givenUp ?? 'aborted'));
    this.onMore?.();
  }

  sendItem(item: unknown): void {
    this.#responder.reply(this, Type.item, pack(item, this.#declared.label));
    this.#trace('answers', item);
  }

  answer(value: unknown): void {
    if (this.kind === 'tell' || this.state === 'over') return this.#end();
    try {
      this.#responder.reply(this, Type.answer, pack(value, this.#declared.label));
    } catch (error) {
      return this.fail(error);
    }
    this.#end();
    this.#trace('answers', value);
  }

  fail(error: unknown): void {
    if (this.state === 'over') return;
    this.#end();
    if (this.kind !== 'tell') this.#responder.reply(this, Type.failure, packError(error));
    this.#trace('fails', error);
  }

  #end(): void {
    const { place, runQueue } = this.#responder.owner;
    if (this.state === 'waiting') this.#leaveMailbox();
    else if (this.state === 'running')
      countEnded(place, this.method, runQueue.now() - this.#sinceMs);
    this.state = 'over';
  }

  #leaveMailbox(): void {
    this.node?.list.delete(this.node);
    this.stopSearch?.();
    this.#responder.taken(this.method, this.kind === 'tell' ? this.id : 0);
  }

  #error(code: ActorError['code']): ActorError {
    return new ActorError(code, this.#responder.owner.place.actor);
  }

  #trace(what: 'begins' | 'answers' | 'fails', value: unknown): void {
    this.#responder.owner.pipes.platform.trace?.(this.#from ?? '', this.label, what, value);
  }
}

/** Such as `room[lobby]`, or `pool#2`. */
export function labelOf({ isKeyed, actor, name }: Place, key: string): string {
  return isKeyed ? `${actor}[${key}]` : name;
}
