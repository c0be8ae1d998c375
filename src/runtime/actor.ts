// What an actor declares, what it is handed, and how others see it.
import type { Clock } from './clock.js';
import type { Generation } from './generation.js';
import type { Random } from './random.js';

export type Kind = 'call' | 'tell' | 'stream';
type Signature = (...values: never[]) => unknown;

/** `signature` is only ever a type. */
export interface Method<OfKind extends Kind, Typed extends Signature> {
  readonly kind: OfKind;
  readonly signature?: Typed;
}

export type Methods = Record<string, Method<Kind, Signature>>;
export type ErrorClass = abstract new (...values: never[]) => Error;

/** An actor's name and interface. Callers import this, and never the class behind it. */
export interface Definition<Declared extends Methods = Methods> {
  readonly name: string;
  readonly methods: Declared;
  /** The classes of your own that its errors keep on their way to a caller. */
  readonly errors?: readonly ErrorClass[];
  /** Turns the failure of a call into what its caller is to see. */
  readonly mapError?: (error: Error) => Error;
}

/** Asks for an impossible argument if the signature takes a function, which no message can hold. */
type NoCallbacks<Typed extends Signature> = [
  Extract<{ [At in keyof Parameters<Typed>]: Known<Parameters<Typed>[At]> }[number], Signature>,
] extends [never]
  ? []
  : [aFunctionCannotBeSent: never];
type Known<Value> = unknown extends Value ? never : Value;

/** A message that has an answer. It fails if the actor is away, dies, or has a full mailbox. */
export function call<Typed extends Signature = (...values: unknown[]) => unknown>(
  ..._refusal: NoCallbacks<Typed>
): Method<'call', Typed> {
  return { kind: 'call' };
}

/** A message that has none. It waits for an actor that is away. */
export function tell<Typed extends (...values: never[]) => void = (...values: unknown[]) => void>(
  ..._refusal: NoCallbacks<Typed>
): Method<'tell', Typed> {
  return { kind: 'tell' };
}

/** A call that has many answers: an async generator, which runs only a little ahead of its reader. */
export function stream<Typed extends Signature = (...values: unknown[]) => AsyncIterable<unknown>>(
  ..._refusal: NoCallbacks<Typed>
): Method<'stream', Typed> {
  return { kind: 'stream' };
}

/** `then` would make a reference look like a promise. */
const RESERVED = ['start', 'stop', 'dispose', 'neighbourUp', 'neighbourDown', 'then'];

export function defineActor<Declared extends Methods>(
  name: string,
  methods: Declared,
  options: Pick<Definition, 'errors' | 'mapError'> = {},
): Definition<Declared> {
  const reserved = RESERVED.find((method) => method in methods);
  if (reserved) throw new TypeError(`the ${name} can't declare ${reserved}, a reserved name`);
  const odd = Object.keys(methods).find((method) => !methods[method]?.kind);
  if (odd) throw new TypeError(`${name}.${odd} must be call(), tell() or stream()`);
  return { name, methods, ...options };
}

type ItemOf<Items> = Items extends AsyncIterable<infer Item> ? Item : Items;

/** How an actor is reached. It outlives restarts, and its messages arrive in the order sent. */
export type Ref<Defined extends Definition> = {
  readonly [Name in keyof Defined['methods']]: Defined['methods'][Name] extends Method<
    infer OfKind,
    infer Typed
  >
    ? (...values: Parameters<Typed>) => {
        call: Promise<Awaited<ReturnType<Typed>>>;
        tell: void;
        stream: AsyncIterableIterator<ItemOf<ReturnType<Typed>>>;
      }[OfKind]
    : never;
};

export interface Lifecycle {
  /** No message arrives before this has resolved. */
  start?(): Promise<void> | void;
  stop?(): Promise<void> | void;
  /** It was killed, and its thread goes on: frees what a thread's end would have. */
  dispose?(): Promise<void> | void;
  /** A neighbour can be reached, for the first time or after a restart. */
  neighbourUp?(name: string): void;
  neighbourDown?(name: string): void;
}

type Handlers<Declared extends Methods> = {
  [Name in keyof Declared]: Declared[Name] extends Method<infer OfKind, infer Typed>
    ? (
        ...values: Parameters<Typed>
      ) => OfKind extends 'stream'
        ? AsyncIterable<ItemOf<ReturnType<Typed>>>
        : ReturnType<Typed> | Promise<ReturnType<Typed>>
    : never;
};

/** What implements a definition: a plain object with its methods. */
export type Actor<Defined extends Definition> = Lifecycle &
  (string extends keyof Defined['methods'] ? object : Handlers<Defined['methods']>);

/** All that an actor is handed, so that it runs alike on a thread, off it, and in a simulation. */
export interface ActorContext<Data = unknown> {
  data: Data;
  /** Which of a keyed child's actors this is. Any other has an empty key. */
  key: string;
  clock: Clock;
  random: Random;
  generation: Generation;
  ref: <Defined extends Definition>(neighbour: Defined, key?: string) => Ref<Defined>;
  /** Aborts when the caller of the running handler has gone. Ask before the first `await`. */
  signal: () => AbortSignal;
  stats: (name: string) => ActorStats;
  /** Handles at once the messages that others have already posted, and that wait for their turn. */
  receive: () => void;
}

/** One row of the table that a system is started from. */
export interface Child<Defined extends Definition = Definition, Data = unknown> {
  actor: Defined;
  create: (context: ActorContext<Data>) => Actor<Defined> | Promise<Actor<Defined>>;
  /** Whom it may call and tell. */
  neighbours?: readonly Definition[];
  /** A module that calls `hostActor`. Without one, it runs in the thread that starts it. */
  thread?: string | URL;
  /** Keyed: how many threads the keys are spread over. Otherwise, a pool behind one ref. */
  threads?: number;
  /** One actor for each key, made at its first message. */
  keyed?: boolean;
  /** A keyed actor is stopped when it has had nothing to do for so long. */
  idleMs?: number;
  /** One handler at a time, awaits included. Keyed actors are serial by default. */
  serial?: boolean;
  restart?: RestartRules;
  /** With `any-death`, it starts afresh whenever another does: for state that derives from theirs. */
  restartOn?: 'own-death' | 'any-death';
  /** How long it may take to stop before it is killed. What it doesn't use goes to the next. */
  stopMs?: number;
}

export interface RestartRules {
  /** The pause after a first death. It doubles with each that follows. */
  backoffMs?: number;
  /** So many deaths within `withinMs` are a crash loop. */
  deaths?: number;
  withinMs?: number;
}

/** The totals run on across restarts, and add up all of a child's keys and threads. */
export interface MethodStats {
  /** Messages that have been sent, and whose handlers have not begun. */
  mailboxDepth: number;
  /** Messages whose handlers have begun, and how long they had waited, in all. */
  received: number;
  mailboxMs: number;
  /** From the beginning of each handler to its end, awaits included. */
  handlerMs: number;
}

export interface ActorStats extends MethodStats {
  methods: Record<string, MethodStats>;
  /** How many are alive: its keys, or the members of its pool. */
  actors: number;
  restarts: number;
  /** Four a second while its thread turns, and how late the last was. Both are 0 without a thread. */
  beats: number;
  loopDelayMs: number;
  /** How long its present thread has worked. Without a thread, how long its handlers have. */
  busyMs: number;
}

export type SupervisorEvent = { actor: string; key?: string } & (
  | { type: 'died' | 'restart_failed' | 'gave_up'; cause: string }
  | { type: 'restarted' | 'stop_timed_out' }
  /** Tells that will never be handled. */
  | { type: 'lost'; method: string; count: number }
);

export type Report = (event: SupervisorEvent) => void;

const FAILURES = {
  not_running: (actor: string) => `the ${actor} is not running`,
  mailbox_full: (actor: string) => `the ${actor}'s mailbox is full`,
  timeout: (actor: string) => `the ${actor} did not answer in time`,
  aborted: (actor: string) => `the call of the ${actor} was aborted`,
  deadlock: (actor: string) => `the call of the ${actor} waits for itself`,
};

/** A message that the runtime failed, and not its handler. */
export class ActorError extends Error {
  override readonly name = 'ActorError';
  /** After `not_running`, `timeout` and `aborted` the call may or may not have been handled. */
  readonly code: keyof typeof FAILURES;
  readonly actor: string;
  /** Of a deadlock: the handlers that wait for each other, and last the call that was failed. */
  declare readonly path?: string[];

  constructor(
    code: ActorError['code'],
    actor: string,
    { path, ...options }: ErrorOptions & { path?: string[] } = {},
  ) {
    super(FAILURES[code](actor) + (path ? `: ${path.join(' → ')}` : ''), options);
    this.code = code;
    this.actor = actor;
    if (path) this.path = path;
  }
}
