// References: which thread a message goes to, and when a caller gives up.
import type { ActorError, Kind } from './actor.js';
import type { Cancel, Clock } from './clock.js';
import type { Call, Link, Listener, Names } from './link.js';
import { Type } from './pipe.js';
import { type Declared, loadOf, lostTell } from './place.js';
import { readStream } from './stream.js';

export interface CallOptions {
  /** By the caller's clock. For a stream it is the time to its end. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Giving up only aborts the handler's signal, and the call ends as the handler does. */
  waitsForHandler?: boolean;
}

/** The actor that holds a ref. */
export interface Sender {
  readonly clock: Clock;
  readonly label: string;
  /** It has ended, though its thread goes on. What is left of its code is heard no more. */
  readonly isSilenced: boolean;
  /** The handler that would wait for a call made now, if a serial actor depends on it. */
  readonly blocked: unknown;
  /** Notes a call until the returned function is called. */
  track(call: Call, blocked: unknown): Cancel | undefined;
}

/** One caller's links to all the places of one child. */
export type Route = [Link, ...Link[]];

interface Address extends Names {
  route: Route;
  sender: Sender;
  options: CallOptions | undefined;
}

/** The same in every copy of this module, as when a thread's bundle holds one of its own. */
const ADDRESS = Symbol.for('boardcast.address');

export function refTo(route: Route, sender: Sender, key: string | undefined): object {
  const { callee, site } = route[0];
  if (callee.isKeyed && typeof key !== 'string' && typeof key !== 'number')
    throw new TypeError(`the ${callee.actor} is keyed, so its ref needs a key, which is a string`);
  if (!callee.isKeyed && key !== undefined) throw new TypeError(`the ${callee.actor} is not keyed`);
  const from = site.platform.trace && sender.label;
  return refAt({ route, sender, key: key?.toString(), from, options: undefined });
}

/** A ref to the same actor, whose calls and streams give up at a timeout or a signal. */
export function withOptions<Held extends object>(ref: Held, options: CallOptions): Held {
  const { route, sender, key, from, options: earlier } = addressOf(ref);
  const { timeoutMs = 0 } = options;
  if (typeof timeoutMs !== 'number' || !(timeoutMs >= 0))
    throw new TypeError(`timeoutMs must be a number from 0 up, not ${timeoutMs}`);
  return refAt({ route, sender, key, from, options: Object.assign({}, earlier, options) }) as Held;
}

/** Resolves when at least half of the room for tells through this ref is free. */
export async function roomIn(ref: object): Promise<void> {
  const address = addressOf(ref);
  const links = address.key === undefined ? address.route : [pick(address)];
  await Promise.all(links.map((link) => link.room()));
}

function addressOf(ref: object): Address {
  const address = Reflect.get(Object(ref) as object, ADDRESS) as Address | undefined;
  if (!address) throw new TypeError('that is not the ref of an actor');
  return address;
}

function refAt(address: Address): object {
  const ref: Record<string, unknown> = {};
  for (const method of address.route[0].callee.methods) {
    const send = SENDERS[method.kind];
    ref[method.name] = (...values: unknown[]) => send(address, method, values);
  }
  // Not enumerable, so that two refs compare and print as their methods alone.
  return Object.defineProperty(ref, ADDRESS, { value: address });
}

/** A key always has the same place. A pool's least busy member is taken, and goes to the back. */
function pick({ route, key }: Address): Link {
  if (route.length === 1) return route[0];
  if (key !== undefined) return route[placeOfKey(key, route.length)] as Link;
  const loads = route.map((link) => (link.isOpen ? loadOf(link.callee) : Infinity));
  route.push(...route.splice(loads.indexOf(Math.min(...loads)), 1));
  return route.at(-1) as Link;
}

/** FNV-1a, by its high bits, which are mixed best. */
export function placeOfKey(key: string, places: number): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  return Math.floor(((Math.imul(hash, 0x9e3779b1) >>> 0) / 2 ** 32) * places);
}

const SENDERS: Record<Kind, (address: Address, method: Declared, values: unknown[]) => unknown> = {
  tell(address, method, values) {
    const link = pick(address);
    if (address.sender.isSilenced) link.site.report(lostTell(link.callee, method, address.key));
    else link.tell(method, address, values);
  },
  // An answer and a failure take the same steps, so calls settle in the order of their replies.
  call: (address, method, values) =>
    new Promise((resolve, reject) => {
      begin(address, method, values, (type, value) =>
        type === Type.answer ? resolve(value) : reject(value as Error),
      );
    }).catch((error: Error) => raise(address, method, error)),
  stream: (address, method, values) =>
    readStream(
      (hear) => begin(address, method, values, hear),
      (error) => raise(address, method, error),
      () => (address.options?.waitsForHandler ? undefined : abortError(address)),
    ),
};

function abortError({ route, options }: Address): ActorError | undefined {
  const signal = options?.signal;
  return signal?.aborted ? route[0].error('aborted', { cause: signal.reason }) : undefined;
}

function begin(to: Address, method: Declared, values: unknown[], hear: Listener): Call | undefined {
  const { sender, options } = to;
  if (sender.isSilenced) return undefined;
  try {
    const aborted = abortError(to);
    if (aborted) throw aborted;
    const { blocked } = sender;
    const call = pick(to).call(blocked ? Type.blockingCall : Type.call, method, to, values, hear);
    call.onEnd = sender.track(call, blocked);
    if (options) watch(call, sender.clock, options);
    return call;
  } catch (error) {
    hear(Type.failure, error);
    return undefined;
  }
}

function watch(call: Call, clock: Clock, options: CallOptions): void {
  const { timeoutMs = Infinity, signal, waitsForHandler } = options;
  const { link, hear, onEnd } = call;
  const giveUp = (code: 'timeout' | 'aborted', why?: ErrorOptions): void => {
    if (waitsForHandler) return link.follow(call, Type.cancel, code);
    link.cancel(call, code);
    hear(Type.failure, link.error(code, why));
  };
  const stops = [onEnd];
  if (timeoutMs < Infinity) stops.push(clock.after(timeoutMs, () => giveUp('timeout')));
  if (signal) stops.push(onAbort(signal, () => giveUp('aborted', { cause: signal.reason })));
  call.onEnd = () => stops.forEach((stop) => stop?.());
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
 * Adds the caller's side to the stack. Taking it at each call would cost more than the call, but
 * in a promise's reaction V8 can still name the async functions that await it.
 */
function raise({ route, key }: Address, { label }: Declared, error: Error): never {
  const here = { stack: '' };
  Error.captureStackTrace(here);
  const awaiting = here.stack.split('\n').filter((line) => line.includes('at async '));
  const whose = key === undefined ? '' : ` of ${JSON.stringify(key)}`;
  error.stack = [error.stack, `    --- a call of ${label}${whose} ---`, ...awaiting].join('\n');
  throw route[0].definition.mapError?.(error) ?? error;
}
