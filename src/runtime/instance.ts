// One life of one actor: it runs its handlers, and holds back those that must wait their turn.
import { AsyncLocalStorage } from 'node:async_hooks';
import { inspect } from 'node:util';
import { type Actor, type ActorContext, ActorError, type Child, type Definition } from './actor.js';
import { Type } from './pipe.js';
import { type Cancel, type Clock, ScopedClock } from './clock.js';
import { labelOf, type Request } from './responder.js';
import type { Call } from './link.js';
import type { Sender } from './ref.js';
import { LinkedList, type RunQueue, type Source } from './run-queue.js';
import { add, Figure, type Place } from './stats.js';
import { writeStream } from './stream.js';

/** What the instances of one host share. */
export interface Home {
  child: Child;
  place: Place;
  runQueue: RunQueue;
  isSerial: boolean;
  /** The actors' clock, which may be manual, and the runtime's own. */
  actorClock: Clock;
  clock: Clock;
  contextOf(instance: Instance): ActorContext;
  connectedNeighbours(): string[];
  search(request: Request): void;
  /** An error that no caller could be given must end the instance. */
  onFault(instance: Instance, error: unknown): void;
}

/** What keeps an actor from its next message: a serial handler, its start or its stop. */
type Turn = { name: string; isBlocking?: boolean };
const [STARTING, STOPPING] = [{ name: 'start' }, { name: 'stop' }];

/** Holds messages, and what is to be done once those before it have been handled. */
export type Mailbox = LinkedList<Request | ((instance: Instance) => void)>;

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
const origin = new AsyncLocalStorage<{ instance: Instance; turn: Turn | undefined }>();

/** Gives an unhandled rejection to the actor whose code made it, if that is known. */
export function blame(error: unknown): boolean {
  const instance = origin.getStore()?.instance;
  instance?.fault(error);
  return instance !== undefined;
}

/** A host may have a million, so whatever one can do without is made on demand. */
export class Instance implements Sender, Source {
  readonly key: string;
  readonly clock: ScopedClock;
  mailbox: Mailbox | undefined;
  /** How many sweeps for idle actors it has slept through. */
  idleSweeps = 0;
  isSilenced = false;
  readonly #home: Home;
  #state: 'starting' | 'running' | 'stopping' | 'ended' = 'starting';
  #actor: Actor<Definition> | undefined;
  #turn: Turn | undefined = STARTING;
  /** The handlers that have awaited, and not ended. */
  #running: Set<Request> | undefined;
  /** Its unanswered calls, each with the handler that waits for it. */
  #calls: Map<Call, object | undefined> | undefined;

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
    return this.#state === 'ended';
  }

  get isIdle(): boolean {
    return !this.#turn && !this.#running && !this.mailbox;
  }

  get blocked(): object | undefined {
    const { instance, turn } = origin.getStore() ?? {};
    return instance === this && (turn === this.#turn || turn?.isBlocking) ? turn : undefined;
  }

  start(): Promise<void> {
    return this.#asOrigin(STARTING, () => this.#start());
  }

  /** Awaits only what it must, so that a first message need not wait in a mailbox. */
  async #start(): Promise<void> {
    const { child, place } = this.#home;
    const made = child.create(this.#home.contextOf(this));
    const actor = isThenable(made) ? await made : made;
    if (this.isEnded) return actor.dispose?.();
    if (Object(actor) !== actor) throw new TypeError(`the ${place.actor}'s create made no object`);
    this.#actor = actor;
    add(place, Figure.actors, 1);
    const missing = place.methods.find(({ name }) => !(name in actor))?.name;
    if (missing) throw new TypeError(`the ${place.actor} declares ${missing}, and doesn't have it`);
    const started = actor.start?.();
    if (isThenable(started)) await started;
    if (this.isEnded) return;
    this.#state = 'running';
    if (actor.neighbourUp) for (const it of this.#home.connectedNeighbours()) actor.neighbourUp(it);
    this.#release();
  }

  notify(event: 'neighbourUp' | 'neighbourDown', name: string): void {
    try {
      if (this.#state === 'running') this.#asOrigin(undefined, () => this.#actor?.[event]?.(name));
    } catch (error) {
      this.fault(error);
    }
  }

  deliver(request: Request): void {
    if (!this.#turn && !this.mailbox) return this.#run(request);
    request.node = (this.mailbox ??= new LinkedList()).push(request);
    if (!request.isBlocking) return;
    request.stopSearch = this.#home.clock.after(SEARCH_AFTER_MS, () => this.#home.search(request));
  }

  step(): boolean {
    if (this.#turn || this.isEnded) return false;
    const next = this.mailbox?.shift();
    if (this.mailbox?.isEmpty) this.mailbox = undefined;
    if (typeof next === 'function') next(this);
    else if (next) this.#run(next);
    return next !== undefined;
  }

  track(call: Call, blocked: object | undefined): Cancel | undefined {
    if (!blocked && !this.#home.place.isKeyed) return undefined;
    (this.#calls ??= new Map()).set(call, blocked);
    return () => {
      if (this.#calls?.delete(call) && this.#calls.size === 0) this.#calls = undefined;
    };
  }

  /** Begins a search at a waiting call, or passes on one that has come along `request`. */
  search(request: Request, { origin, path }: Search = { origin: request.mark, path: [] }): void {
    const holder = request.state === 'waiting' ? this.#turn : request;
    if (path.length > 0 && request.state === 'waiting' && origin === request.mark) {
      const { actor } = this.#home.place;
      return request.fail(new ActorError('deadlock', actor, { path: [...path, request.label] }));
    }
    const step = `${this.label}.${holder?.name}`;
    if (!holder || path.includes(step)) return;
    for (const [call, blocked] of this.#calls ?? [])
      if (blocked === holder)
        call.link.follow(call, Type.search, { origin, path: [...path, step] });
  }

  /** Stops after the messages that it has. If it dies first, its successor is the one that stops. */
  stop(): Promise<void> | undefined {
    if (!this.#turn && !this.mailbox) return this.#stopNow();
    return new Promise((resolve) => {
      (this.mailbox ??= new LinkedList()).push((instance) => resolve(instance.#stopNow()));
    });
  }

  /** None of its timers runs any more, and the calls that it was handling fail. */
  async end(): Promise<void> {
    const [state, { place }] = [this.#state, this.#home];
    if (state === 'ended') return;
    this.#state = 'ended';
    this.#turn = STOPPING;
    this.clock.end();
    if (this.#actor) add(place, Figure.actors, -1);
    for (const request of this.#running ?? []) {
      request.fail(new ActorError('not_running', place.actor));
      request.abort();
    }
    if (state !== 'stopping') await this.#asOrigin(undefined, () => this.#actor?.dispose?.());
  }

  /** As if its thread had gone: its callees see that, and nothing that it awaits ever settles. */
  silence(): void {
    this.isSilenced = true;
    for (const call of this.#calls?.keys() ?? []) {
      call.link.follow(call, Type.cancel);
      call.link.end(call);
    }
  }

  /** Makes no promise if there is nothing to wait for, since a million may stop at once. */
  #stopNow(): Promise<void> | undefined {
    if (this.isEnded) return undefined;
    this.#state = 'stopping';
    if (this.#home.isSerial || this.#home.place.isKeyed) this.#turn = STOPPING;
    const actor = this.#actor;
    return actor?.stop && this.#asOrigin(STOPPING, async () => actor.stop?.());
  }

  /** Before Node 24 this slows all of a thread's promises, so a plain actor goes without. */
  #asOrigin<Result>(turn: Turn | undefined, task: () => Result): Result {
    const { isSerial, place } = this.#home;
    const isNeeded = isSerial || place.isKeyed || turn?.isBlocking || origin.getStore();
    return isNeeded ? origin.run({ instance: this, turn }, task) : task();
  }

  #run(request: Request): void {
    // A stream may last for ever, so it runs beside the handlers.
    if (this.#home.isSerial && request.kind !== 'stream') this.#turn = request;
    this.idleSweeps = 0;
    const outer = current;
    current = request;
    request.begin();
    let result: unknown;
    try {
      const actor = this.#actor as Record<string, (...values: unknown[]) => unknown>;
      result = this.#asOrigin(request, () => {
        const returned = actor[request.name]?.(...request.values);
        return request.kind === 'stream' ? writeStream(returned, request) : returned;
      });
    } catch (error) {
      return this.#finish(request, true, error);
    } finally {
      current = outer;
    }
    if (!isThenable(result)) return this.#finish(request, false, result);
    this.#home.runQueue.now();
    (this.#running ??= new Set()).add(request);
    const finish = (hasFailed: boolean, outcome: unknown): void => {
      if (this.#running?.delete(request) && this.#running.size === 0) this.#running = undefined;
      this.#finish(request, hasFailed, outcome);
      this.#home.runQueue.run();
    };
    Promise.resolve(result).then(
      (answer) => finish(false, answer),
      (error: unknown) => finish(true, error),
    );
  }

  #finish(request: Request, hasFailed: boolean, outcome: unknown): void {
    this.idleSweeps = 0;
    if (hasFailed) request.fail(outcome);
    else request.answer(outcome);
    if (this.isEnded) return;
    if (hasFailed && request.kind === 'tell') this.fault(outcome);
    else if (this.#turn === request) this.#release();
  }

  #release(): void {
    this.#turn = undefined;
    if (this.mailbox) this.#home.runQueue.add(this);
  }

  fault(error: unknown): void {
    this.#home.onFault(this, error);
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

export function describe(error: unknown): string {
  return (error instanceof Error && error.stack) || inspect(error);
}
