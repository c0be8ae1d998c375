// What an actor declares, what it is handed, and how others see it.
import type { Clock } from './clock.js';
import type { Generation } from './generation.js';
import type { Random } from './random.js';
import type { ActorStats } from './stats.js';

type Signature = (...values: never[]) => unknown;

/** `signature` is only ever a type. */
export interface Method<Kind extends 'call' | 'tell', Typed extends Signature> {
  readonly kind: Kind;
  readonly signature?: Typed;
}

export type Methods = Record<string, Method<'call' | 'tell', Signature>>;

/** An actor's name and interface. Callers import this, and never the class behind it. */
export interface Definition<Declared extends Methods = Methods> {
  readonly name: string;
  readonly methods: Declared;
  /** Turns the failure of a call into what its caller is to see. */
  readonly mapError?: (error: Error) => Error;
}

/** A message that has an answer. It fails if the actor is away, dies, or has a full mailbox. */
export function call<Typed extends Signature = (...values: unknown[]) => unknown>(): Method<
  'call',
  Typed
> {
  return { kind: 'call' };
}

/** A message that has none. No limit refuses it, and it waits for an actor that is away. */
export function tell<
  Typed extends (...values: never[]) => void = (...values: unknown[]) => void,
>(): Method<'tell', Typed> {
  return { kind: 'tell' };
}

/** `then` would make a reference look like a promise. */
const RESERVED = ['start', 'stop', 'dispose', 'neighbourUp', 'neighbourDown', 'then'];

export function defineActor<Declared extends Methods>(
  name: string,
  methods: Declared,
  options: Pick<Definition, 'mapError'> = {},
): Definition<Declared> {
  const reserved = RESERVED.find((method) => method in methods);
  if (reserved) throw new TypeError(`the ${name} can't declare ${reserved}, a reserved name`);
  return { name, methods, ...options };
}

/** How an actor is reached. It outlives restarts, and its messages arrive in the order sent. */
export type Ref<Defined extends Definition> = {
  readonly [Name in keyof Defined['methods']]: Defined['methods'][Name] extends Method<
    infer Kind,
    infer Typed
  >
    ? (
        ...values: Parameters<Typed>
      ) => Kind extends 'call' ? Promise<Awaited<ReturnType<Typed>>> : void
    : never;
};

export interface Lifecycle {
  /** No message arrives before this has resolved. */
  start?(): Promise<void> | void;
  stop?(): Promise<void> | void;
  /** It was killed while it had no thread of its own: frees what a thread's end would have. */
  dispose?(): Promise<void> | void;
  /** A neighbour can be reached, for the first time or after a restart. */
  neighbourUp?(name: string): void;
  neighbourDown?(name: string): void;
}

type Handlers<Declared extends Methods> = {
  [Name in keyof Declared]: Declared[Name] extends Method<'call' | 'tell', infer Typed>
    ? (...values: Parameters<Typed>) => ReturnType<Typed> | Promise<ReturnType<Typed>>
    : never;
};

/** What implements a definition: a plain object with its methods. */
export type Actor<Defined extends Definition> = Lifecycle &
  (string extends keyof Defined['methods'] ? object : Handlers<Defined['methods']>);

/** All that an actor is handed, so that it runs alike on a thread, off it, and in a simulation. */
export interface ActorContext<Data = unknown> {
  data: Data;
  clock: Clock;
  random: Random;
  generation: Generation;
  ref: <Defined extends Definition>(neighbour: Defined) => Ref<Defined>;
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
  /** With `any-death`, it starts afresh whenever another does: for state that derives from theirs. */
  restartOn?: 'own-death' | 'any-death';
  /** How long it may take to stop before it is killed. What it doesn't use goes to the next. */
  stopMs?: number;
}

/** A call that the runtime failed, and not its callee. */
export class ActorError extends Error {
  override readonly name = 'ActorError';
  /** After `not_running` the call may or may not have been handled. */
  readonly code: 'not_running' | 'mailbox_full';
  readonly actor: string;

  constructor(code: ActorError['code'], actor: string) {
    super(
      code === 'not_running' ? `the ${actor} is not running` : `the ${actor}'s mailbox is full`,
    );
    this.code = code;
    this.actor = actor;
  }
}
