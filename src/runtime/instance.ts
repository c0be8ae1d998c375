// One life of one actor: it runs its handlers, and holds back those that must wait their turn.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Actor, ActorContext, Child, Definition } from './actor.js';
import { type Cancel, type Clock, ScopedClock } from './clock.js';
import type { Call } from './link.js';
import { Type } from './pipe.js';
import { Figure, labelOf } from './place.js';
import type { Sender } from './ref.js';
import { type Recipient, Request } from './responder.js';
import type { Source } from './run-queue.js';
import { writeStream } from './stream.js';

/** What an instance knows of its host. */
export interface Home extends Recipient {
  child: Child;
  isSerial: boolean;
  /** The runtime's clock, and the actors', which may be manual. */
  clock: Clock;
  actorClock: Clock;
  contextOf(instance: Instance): ActorContext;
  connectedNeighbours(): string[];
  /** An error that no caller could be given must end the instance. */
  onFault(instance: Instance, error: unknown): void;
}

/** What keeps an actor from its next message: a serial handler, its start or its stop. */
type Turn = Request | 'start' | 'stop';

/** Holds messages, and what is to be done after them. A cancelled call leaves it at once. */
export class Mailbox extends Set<Request | ((instance: Instance) => void)> {
  /** It follows what is added later. A new one would walk past all that was ever deleted. */
  readonly oldest = this.values();
}

/**
 * A call that waits for long behind a turn sends a search along the calls that this turn has made,
 * and on from each callee. If the search comes back through the waiting call, it can never begin.
 */
export interface Search {
  origin: string;
  path: string[];
}
const SEARCH_AFTER_MS = 250;

/** The request whose handler is on the stack. */
let current: Request | undefined;

export function currentSignal(): AbortSignal {
  if (!current) throw new TypeError('signal() must be called in a handler, before its first await');
  return current.signal;
}

/** Whose code is running, across its awaits and timers. */
export const origin = new AsyncLocalStorage<{ instance: Instance; turn: Turn | undefined }>();

/** A host may have a million, so whatever one can do without is made on demand. */
export class Instance implements Sender, Source {
  readonly key: string;
  readonly clock: ScopedClock;
  state: 'starting' | 'running' | 'stopping' | 'ended' = 'starting';
  mailbox: Mailbox | undefined;
  /** How many sweeps for idle actors it has slept through. */
  idleSweeps = 0;
  isSilenced = false;
  readonly #home: Home;
  #actor: Actor<Definition> | undefined;
  #turn: Turn | undefined = 'start';
  /** The handlers that have awaited, and not ended. */
  #running: Set<Request> | undefined;
  /** Its unanswered calls, each with the turn that waits for it. */
  #calls: Map<Call, unknown> | undefined;

  constructor(home: Home, key: string, mailbox?: Mailbox) {
    this.#home = home;
    this.key = key;
    this.mailbox = mailbox;
    this.clock = new ScopedClock(home.actorClock, (error) => this.fault(error));
  }

  get label(): string {
    return labelOf(this.#home.place, this.key);
  }

  get isEnded(): boolean {
    return this.state === 'ended';
  }

  get isIdle(): boolean {
    return !this.#turn && !this.#running && !this.mailbox?.size;
  }

  get blocked(): Turn | undefined {
    const store = origin.getStore();
    if (store?.instance !== this) return undefined;
    return store.turn === this.#turn || isBlocking(store.turn) ? store.turn : undefined;
  }

  /** Awaits only what it must, so that a first message need not wait in a mailbox. */
  start(): Promise<void> {
    const home = this.#home;
    return this.#asOrigin('start', async () => {
      const made = home.child.create(home.contextOf(this));
      const actor = isThenable(made) ? await made : made;
      if (this.isEnded) return actor.dispose?.();
      const { actor: name, methods, figures } = home.place;
      if (Object(actor) !== actor) throw new TypeError(`the ${name}'s create made no object`);
      this.#actor = actor;
      figures[Figure.actors] += 1;
      const missing = methods.find((method) => !(method.name in actor));
      if (missing) throw new TypeError(`the ${name} declares ${missing.name}, and doesn't have it`);
      const started = actor.start?.();
      if (isThenable(started)) await started;
      if (this.isEnded) return;
      this.state = 'running';
      if (actor.neighbourUp) for (const it of home.connectedNeighbours()) actor.neighbourUp(it);
      this.#release();
    });
  }

  notify(event: 'neighbourUp' | 'neighbourDown', name: string): void {
    try {
      if (this.state === 'running') this.#asOrigin(undefined, () => this.#actor?.[event]?.(name));
    } catch (error) {
      this.fault(error);
    }
  }

  deliver(request: Request): void {
    if (!this.#turn && !this.mailbox?.size) return this.#run(request);
    request.mailbox = (this.mailbox ??= new Mailbox()).add(request);
    if (!request.isBlocking) return;
    request.stopSearch = this.#home.clock.after(SEARCH_AFTER_MS, () => this.#home.search(request));
  }

  step(): boolean {
    if (this.#turn) return false;
    const next = this.mailbox?.size ? this.mailbox.oldest.next().value : undefined;
    if (!next) this.mailbox = undefined;
    else if (next instanceof Request) this.#run(next);
    else if (this.mailbox?.delete(next)) next(this);
    return next !== undefined;
  }

  track(call: Call, blocked: unknown): Cancel | undefined {
    if (!blocked && !this.#home.place.isKeyed) return undefined;
    (this.#calls ??= new Map()).set(call, blocked);
    return () => {
      if (this.#calls?.delete(call) && this.#calls.size === 0) this.#calls = undefined;
    };
  }

  /** Begins a search at a waiting call, or passes on one that has come along `request`. */
  search(request: Request, search?: Search): void {
    const { responder, label, id, state } = request;
    const mark = `${responder.caller} ${label} ${id}`;
    const { origin, path } = search ?? { origin: mark, path: [] };
    if (search?.origin === mark && state === 'waiting')
      return request.end(Type.failure, request.error('deadlock', { path: [...path, label] }));
    const holder = state === 'waiting' ? this.#turn : request;
    const step = holder instanceof Request ? holder.label : `${this.label}.${holder}`;
    if (!holder || path.includes(step)) return;
    for (const [call, blocked] of this.#calls ?? [])
      if (blocked === holder)
        call.link.follow(call, Type.search, { origin, path: [...path, step] });
  }

  /** Stops after the messages that it has. If it dies first, its successor is the one that stops. */
  stop(): Promise<void> | undefined {
    if (!this.#turn && !this.mailbox?.size) return this.#stopNow();
    return new Promise((resolve) => {
      (this.mailbox ??= new Mailbox()).add((instance) => resolve(instance.#stopNow()));
    });
  }

  /** None of its timers runs any more, and the calls that it was handling fail. */
  async end(): Promise<void> {
    const { state } = this;
    if (state === 'ended') return;
    this.state = 'ended';
    this.#turn = 'stop';
    this.clock.end();
    if (this.#actor) this.#home.place.figures[Figure.actors] -= 1;
    for (const request of this.#running ?? []) {
      request.end(Type.failure, request.error('not_running'));
      request.abort();
    }
    if (state !== 'stopping') await this.#asOrigin(undefined, () => this.#actor?.dispose?.());
  }

  /** As if its thread had gone: its callees see that, and nothing that it awaits ever settles. */
  silence(): void {
    this.isSilenced = true;
    for (const call of this.#calls?.keys() ?? []) call.link.cancel(call);
  }

  fault(error: unknown): void {
    this.#home.onFault(this, error);
  }

  /** Makes no promise if there is nothing to wait for, since a million may stop at once. */
  #stopNow(): Promise<void> | undefined {
    if (this.isEnded) return undefined;
    this.state = 'stopping';
    if (this.#home.isSerial || this.#home.place.isKeyed) this.#turn = 'stop';
    const actor = this.#actor;
    return actor?.stop && this.#asOrigin('stop', async () => actor.stop?.());
  }

  /** Before Node 24 this slows all of a thread's promises, so a plain actor goes without. */
  #asOrigin<Result>(turn: Turn | undefined, task: () => Result): Result {
    const { isSerial, place } = this.#home;
    const isNeeded = isSerial || place.isKeyed || isBlocking(turn) || origin.getStore();
    return isNeeded ? origin.run({ instance: this, turn }, task) : task();
  }

  #run(request: Request): void {
    const { name, kind } = request.method;
    // A stream may last for ever, so it runs beside the handlers.
    if (this.#home.isSerial && kind !== 'stream') this.#turn = request;
    const outer = current;
    current = request;
    request.begin();
    let result: unknown;
    try {
      const actor = this.#actor as Record<string, (...values: unknown[]) => unknown>;
      result = this.#asOrigin(request, () => {
        const returned = actor[name]?.(...request.values);
        return kind === 'stream' ? writeStream(returned, request) : returned;
      });
    } catch (error) {
      return this.#finish(request, Type.failure, error);
    } finally {
      current = outer;
    }
    if (!isThenable(result)) return this.#finish(request, Type.answer, result);
    this.#home.runQueue.now();
    (this.#running ??= new Set()).add(request);
    Promise.resolve(result).then(
      (answer) => this.#finish(request, Type.answer, answer),
      (error: unknown) => this.#finish(request, Type.failure, error),
    );
  }

  #finish(request: Request, type: number, outcome: unknown): void {
    const hasAwaited = this.#running?.delete(request);
    if (this.#running?.size === 0) this.#running = undefined;
    this.idleSweeps = 0;
    request.end(type, outcome);
    if (this.isEnded) return;
    if (type === Type.failure && request.method.kind === 'tell') this.fault(outcome);
    else if (this.#turn === request) this.#release();
    if (hasAwaited) this.#home.runQueue.run();
  }

  #release(): void {
    this.#turn = undefined;
    if (this.mailbox) this.#home.runQueue.due.add(this);
  }
}

function isBlocking(turn: Turn | undefined): boolean {
  return typeof turn === 'object' && turn.isBlocking;
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
