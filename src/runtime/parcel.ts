// The values of one message. They are copied as they are sent, so that later changes don't show,
// and so that what can't cross a thread fails its own sender. A port's structured clone then carries
// the copy, and what that would spoil is listed beside it, to be repaired in place on arrival.
import { inspect } from 'node:util';
import type { Transferable } from 'node:worker_threads';
import { ActorError, type ErrorClass } from './actor.js';

type Field = [key: string, value: unknown, isEnumerable: boolean];
/** A Buffer; an object and its fields; or an error, its fields and the names of its classes. */
export type Repair = [target: object, fields?: Field[], classes?: string[]];

/** A port gives up somewhat deeper, and would take the rest of its batch with it. */
const MAX_DEPTH = 1_000;
const BYTES = { value: 8, object: 32 };
const LAST_INDEX = 2 ** 32 - 2;
const KNOWN_ERRORS: readonly ErrorClass[] = [
  ActorError,
  AggregateError,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
];

const marked = new WeakMap<object, readonly Transferable[]>();

/** Marks an argument or an answer, so that these buffers in it are moved and not copied. */
export function transfer<Value extends object>(
  value: Value,
  buffers: readonly Transferable[],
): Value {
  marked.set(value, buffers);
  return value;
}

export function asError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  if (typeof thrown === 'string') return new Error(thrown);
  return Object.assign(new Error(inspect(thrown)), thrown);
}

export function describe(error: unknown): string {
  return (error instanceof Error && error.stack) || inspect(error);
}

export function repair(repairs: Repair[] = [], errors: readonly ErrorClass[] = []): void {
  for (const [target, fields, classes] of repairs) {
    if (!fields) Object.setPrototypeOf(target, Buffer.prototype as object);
    else if (classes) {
      const known = [...errors, ...KNOWN_ERRORS];
      const [own] = classes.flatMap((name) => known.filter((it) => it.name === name));
      if (own) Object.setPrototypeOf(target, own.prototype as object);
    } else {
      // V8 gives {"1000": 0} an array of 12 KB, unless a far index has made a dictionary of it.
      Reflect.set(target, LAST_INDEX, 0);
      Reflect.deleteProperty(target, LAST_INDEX);
    }
    for (const [key, value, enumerable] of fields ?? [])
      Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
  }
}

export class Parcel {
  values: unknown[];
  repairs: Repair[] | undefined;
  transfers: Set<Transferable> | undefined;
  /** Roughly what it takes in memory. */
  bytes = 0;
  readonly #where: string;
  /** These keep cycles, and what is held twice. A message of one object makes no map. */
  #first: object | undefined;
  #firstCopy: unknown;
  #copies: Map<object, unknown> | undefined;
  #openErrors = 0;

  /** Takes the array over. `where` names the method, for a refusal. */
  constructor(values: unknown[], where = 'a message') {
    this.#where = where;
    this.values = values;
    for (let at = 0; at < values.length; at++) values[at] = this.#copy(values[at], 0);
    // What is to be moved leaves its sender now.
    const transfer = this.transfers && ([...this.transfers] as never);
    if (transfer) Object.assign(this, structuredClone(this, { transfer }));
  }

  #copy(value: unknown, depth: number): unknown {
    this.bytes += typeof value === 'string' ? BYTES.value + value.length : BYTES.value;
    if (typeof value === 'function' || typeof value === 'symbol') return this.#refuse(typeof value);
    if (typeof value !== 'object' || value === null) return value;
    if (depth > MAX_DEPTH) return this.#refuse(`value over ${MAX_DEPTH} levels deep`);
    if (value === this.#first) return this.#firstCopy;
    return this.#copies?.get(value) ?? this.#object(value, depth + 1);
  }

  #object(value: object, depth: number): unknown {
    this.bytes += BYTES.object;
    const moved = marked.get(value);
    if (moved && marked.delete(value))
      for (const buffer of moved) (this.transfers ??= new Set()).add(buffer);
    if (Array.isArray(value)) {
      const copy = this.#note(value, [] as unknown[]);
      for (const item of value) copy.push(this.#copy(item, depth));
      return copy;
    }
    if (Object.getPrototypeOf(value) === Object.prototype) return this.#fields(value, depth);
    if (value instanceof Map) {
      const copy = this.#note(value, new Map());
      for (const [key, item] of value) copy.set(this.#copy(key, depth), this.#copy(item, depth));
      return copy;
    }
    if (value instanceof Set) {
      const copy = this.#note(value, new Set());
      for (const item of value) copy.add(this.#copy(item, depth));
      return copy;
    }
    if (value instanceof Error) return this.#error(value, depth);
    if (value instanceof Uint8Array) return this.#note(value, this.#bytes(value));
    // Node's histograms keep all under symbols, but for a `constructor` of their own.
    const isOwnClass =
      kindOf(value) === 'Object' && Object.keys(value).some((key) => key !== 'constructor');
    return isOwnClass ? this.#fields(value, depth) : this.#note(value, this.#builtIn(value));
  }

  #fields(value: object, depth: number): object {
    const from = value as Record<string, unknown>;
    const copy = this.#note(value, {} as Record<string, unknown>);
    const keys = Object.keys(value);
    // Integer keys are listed first.
    const first = keys[0]?.charCodeAt(0) ?? 0;
    if ((first >= 48 && first <= 57) || keys.includes('__proto__')) {
      const fields = keys.map((key): Field => [key, this.#copy(from[key], depth), true]);
      (this.repairs ??= []).push([copy, fields]);
    } else for (const key of keys) copy[key] = this.#copy(from[key], depth);
    return copy;
  }

  #error(error: Error, depth: number): Error {
    const copy = this.#note(error, new Error());
    const classes: string[] = [];
    for (let at: object = error; at instanceof Error; at = Object.getPrototypeOf(at) as object)
      classes.push(at.constructor.name);
    const shown = Object.keys(error);
    const keys = new Set(['name', 'message', 'stack', ...Object.getOwnPropertyNames(error)]);
    this.#openErrors += 1;
    const fields = Array.from(keys, (key): Field => {
      return [key, this.#copy(Reflect.get(error, key), depth), shown.includes(key)];
    });
    this.#openErrors -= 1;
    // An actor that passes an error on may not have known its class, but has kept its name.
    (this.repairs ??= []).push([copy, fields, [error.name, ...classes]]);
    return copy;
  }

  /** Only the bytes in view are copied: a small Buffer shares its memory with strangers. */
  #bytes(view: Uint8Array): Uint8Array {
    this.bytes += view.length;
    const { buffer, byteOffset, length } = view;
    const copy = this.#isKept(buffer)
      ? new Uint8Array(buffer, byteOffset, length)
      : new Uint8Array(view);
    if (Buffer.isBuffer(view)) (this.repairs ??= []).push([copy]);
    return copy;
  }

  #builtIn(value: object): unknown {
    const memory = ArrayBuffer.isView(value) ? value.buffer : value;
    if (memory instanceof ArrayBuffer) this.bytes += memory.byteLength;
    if (this.#isKept(memory)) return value;
    let copy: object;
    try {
      copy = structuredClone(value);
    } catch {
      return this.#refuse(kindOf(value));
    }
    // Node makes an empty object of an AbortSignal or a URL.
    const isEmptied = kindOf(copy) !== kindOf(value) && Object.keys(copy).length === 0;
    return isEmptied ? this.#refuse(kindOf(value)) : copy;
  }

  #isKept(memory: object): boolean {
    return memory instanceof SharedArrayBuffer || !!this.transfers?.has(memory as Transferable);
  }

  #note<Copy>(value: object, copy: Copy): Copy {
    if (this.#first) (this.#copies ??= new Map()).set(value, copy);
    else {
      this.#first = value;
      this.#firstCopy = copy;
    }
    return copy;
  }

  /** An error must get through, so it only loses that field. */
  #refuse(what: string): undefined {
    if (this.#openErrors > 0) return undefined;
    const advice = what === 'AbortSignal' ? '; give it to withOptions' : '';
    throw new DOMException(`${this.#where} can't carry this ${what}${advice}`, 'DataCloneError');
  }
}

function kindOf(value: object): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}
