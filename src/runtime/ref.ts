// References: which thread a message goes to, and when a caller gives up.
import { ActorError, type Definition, type Kind, type Ref } from './actor.js';
import { Type } from './pipe.js';
import type { Cancel, Clock } from './clock.js';
import { type Call, Link, type LinkOwner, type Reader, type Target } from './link.js';
import type { Port } from './platform.js';
import { type Declared, loadOf, type Place } from './stats.js';
import { StreamReader } from './stream.js';

export interface CallOptions {
  /** By the caller's clock. For a stream it is the time to its end. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Giving up only aborts the handler's signal, and the call ends as the handler does. */
  waitsForHandler?: boolean;
}

/** Who holds a ref: an actor, or the program. */
export interface Sender {
  readonly clock: Clock;
  readonly label?: string;
  /** It has ended, though its thread goes on. What is left of its code is heard no more. */
  readonly isSilenced?: boolean;
  /** The handler that would wait for a call made now, if a serial actor depends on it. */
  readonly blocked?: object | undefined;
  /** Notes a call until the returned function is called. */
  track?(call: Call, blocked: object | undefined): Cancel | undefined;
}

/** One caller's links to all the places of one child. */
export class Route {
  readonly definition: Definition;
  readonly links: Link[];
  readonly methods: Declared[];
  readonly isKeyed: boolean;
  readonly isTraced: boolean;
  #lastPicked = -1;

  constructor(owner: LinkOwner, definition: Definition, places: Place[]) {
    const { methods, isKeyed } = places[0] as Place;
    this.definition = definition;
    this.links = places.map((place) => new Link(owner, place, definition));
    this.methods = methods;
    this.isKeyed = isKeyed;
    this.isTraced = owner.pipes.platform.trace !== undefined;
  }

  get isWhole(): boolean {
    return this.links.every((link) => link.isConnected);
  }

  connect(place: string, port: Port): void {
    this.links.find(({ callee }) => callee.name === place)?.connect(port);
  }

  /** A key always has the same place. A pool's equally busy members take turns. */
  pick(key: string | undefined): Link {
    const { links } = this;
    if (links.length === 1) return links[0] as Link;
    if (key !== undefined) return links[placeOfKey(key, links.length)] as Link;
    let [best, least] = [(this.#lastPicked + 1) % links.length, Infinity];
    for (let step = 1; step <= links.length && least > 0; step++) {
      const at = (this.#lastPicked + step) % links.length;
      const link = links[at] as Link;
      const load = link.isConnected ? loadOf(link.callee) : Infinity;
      if (load < least) [best, least] = [at, load];
    }
    return links[(this.#lastPicked = best)] as Link;
  }
}

/** FNV-1a, by its high bits, which are mixed best. */
export function placeOfKey(key: string, places: number): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return Math.floor(((Math.imul(hash, 0x9e3779b1) >>> 0) / 2 ** 32) * places);
}

interface Address {
  route: Route;
  sender: Sender;
  key: string | undefined;
  options: CallOptions | undefined;
}

/** The same in every copy of this module, as when a thread's bundle holds one of its own. */
const ADDRESS = Symbol.for('boardcast.address');

export function refTo<Defined extends Definition>(
  route: Route,
  sender: Sender,
  key: string | undefined,
): Ref<Defined> {
  const { name } = route.definition;
  if (route.isKeyed && typeof key !== 'string' && typeof key !== 'number')
    throw new TypeError(`the ${name} is keyed, so its ref needs a key, which is a string`);
  if (!route.isKeyed && key !== undefined) throw new TypeError(`the ${name} is not keyed`);
  return refAt({ route, sender, key: key?.toString(), options: undefined }) as Ref<Defined>;
}

/** A ref to the same actor, whose calls and streams give up at a timeout or a signal. */
export function withOptions<Held extends object>(ref: Held, options: CallOptions): Held {
  const { route, sender, key, options: earlier } = addressOf(ref);
  const { timeoutMs = 0 } = options;
  if (typeof timeoutMs !== 'number' || !(timeoutMs >= 0))
    throw new TypeError(`timeoutMs must be a number from 0 up, not ${timeoutMs}`);
  return refAt({ route, sender, key, options: Object.assign({}, earlier, options) }) as Held;
}

/** Resolves when at least half of the room for tells through this ref is free. */
export async function roomIn(ref: object): Promise<void> {
  const { route, key } = addressOf(ref);
  for (const link of key === undefined ? route.links : [route.pick(key)]) await link.room();
}

function addressOf(ref: object): Address {
  const address = Reflect.get(Object(ref) as object, ADDRESS) as Address | undefined;
  if (!address) throw new TypeError('that is not the ref of an actor');
  return address;
}

function refAt(address: Address): object {
  const { route, sender, key } = address;
  const ref: Record<string | symbol, unknown> = {};
  const from = route.isTraced ? sender.label : undefined;
  for (const [method, { name, kind, label }] of route.methods.entries()) {
    const [send, target] = [SENDERS[kind], { method, label, key, from }];
    ref[name] = (...values: unknown[]) => send(address, target, values);
  }
  // Not enumerable, so that two refs compare and print as their methods alone.
  return Object.defineProperty(ref, ADDRESS, { value: address });
}

const SENDERS: Record<Kind, (address: Address, target: Target, values: unknown[]) => unknown> = {
  tell({ route, sender, key }, target, values) {
    if (sender.isSilenced) route.pick(key).reportLost(target);
    else route.pick(key).tell(target, values);
  },
  call: (address, target, values) =>
    new Promise(
      (resolve, reject) => void begin(address, target, values, { resolve, reject }),
    ).catch((error: Error) => raise(address, target, error)),
  stream: (address, target, values) =>
    new StreamReader(
      (reader) => begin(address, target, values, reader),
      (error) => raise(address, target, error),
      () => (address.options?.waitsForHandler ? undefined : abortError(address)),
    ),
};

function abortError({ route, options }: Address): ActorError | undefined {
  if (!options?.signal?.aborted) return undefined;
  return new ActorError('aborted', route.definition.name, { cause: options.signal.reason });
}

function begin(
  address: Address,
  target: Target,
  values: unknown[],
  reader: Reader,
): Call | undefined {
  const { route, sender, key, options } = address;
  if (sender.isSilenced) return undefined;
  const aborted = abortError(address);
  if (aborted) throw aborted;
  const { blocked } = sender;
  const call = route.pick(key).call(target, values, reader, blocked !== undefined);
  const untrack = sender.track?.(call, blocked);
  const unwatch = options && watch(call, sender.clock, options);
  call.onEnd = unwatch ? () => (unwatch(), untrack?.()) : untrack;
  return call;
}

function watch(call: Call, clock: Clock, options: CallOptions): Cancel {
  const { timeoutMs = Infinity, signal, waitsForHandler } = options;
  const { link, reader } = call;
  const giveUp = (code: 'timeout' | 'aborted', why?: ErrorOptions): void => {
    link.follow(call, Type.cancel, code);
    if (waitsForHandler) return;
    link.end(call);
    reader.reject(new ActorError(code, link.callee.actor, why));
  };
  const stopTimer = timeoutMs < Infinity && clock.after(timeoutMs, () => giveUp('timeout'));
  const stopListening =
    signal && onAbort(signal, () => giveUp('aborted', { cause: signal.reason }));
  return () => {
    if (stopTimer) stopTimer();
    stopListening?.();
  };
}

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** One listener for all the calls of a signal, since Node warns of an eleventh. */
function onAbort(signal: AbortSignal, listener: () => void): Cancel {
  const all = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    listeners.set(signal, all);
    signal.addEventListener('abort', () => all.forEach((each) => each()), { once: true });
  }
  all.add(listener);
  return () => void all.delete(listener);
}

/**
 * Adds the caller's side to the stack. Taking it at each call would cost more than the call, but in
 * a promise's reaction V8 can still name the async functions that await it.
 */
function raise({ route, key }: Address, { label }: Target, error: Error): never {
  const here = { stack: '' };
  Error.captureStackTrace(here);
  const awaiting = here.stack.split('\n').filter((line) => line.includes('at async '));
  const whose = key === undefined ? '' : ` of ${JSON.stringify(key)}`;
  error.stack = [error.stack, `    --- a call of ${label}${whose} ---`, ...awaiting].join('\n');
  throw route.definition.mapError?.(error) ?? error;
}
