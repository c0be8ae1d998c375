import { type BoardcastError, refusalFrom } from '../protocol/errors.js';
import type { Message } from '../protocol/messages.js';
import type { FollowInput } from '../protocol/streams.js';
import type { Call } from './calls.js';
import type { ConnectionStatus, ReconnectingSocket } from './reconnecting-socket.js';
import { isTransient } from './refusal.js';
import { backoffMs, type Cancel, type Timing } from './timing.js';

export interface SubscriptionListeners {
  onMessage(message: Message): void;
  /** The server refused it, or the connection, for good. Nothing follows. */
  onError?: ((error: BoardcastError) => void) | undefined;
}

export interface Subscription {
  /** Stops delivery and keeps the position. */
  pause(): void;
  /** Subscribes anew from the last `id`, whether paused or not. */
  resume(): void;
  close(): void;
}

export type Subscribe = (follow: FollowInput, listeners: SubscriptionListeners) => Subscription;

/** What a feed or a presence needs of the live connection. */
export interface Subscribable {
  readonly status: ConnectionStatus;
  readonly error: BoardcastError | undefined;
  readonly call: Call;
  subscribe: Subscribe;
  onStatus(listener: (status: ConnectionStatus) => void): Cancel;
}

interface Stream {
  follow: FollowInput;
  listeners: SubscriptionListeners;
  /** Its name on the socket. Each subscribing takes a new one, so late messages are dropped. */
  sub?: string | undefined;
  lastEventId?: string;
  isPaused: boolean;
  failures: number;
  cancelRetry?: Cancel;
}

/** The subscriptions on a socket, each of which resumes from its own last `id`. */
export class Subscriptions {
  readonly #socket: ReconnectingSocket;
  readonly #timing: Timing;
  readonly #streams = new Set<Stream>();
  readonly #bySub = new Map<string, Stream>();
  #lastSub = 0;

  constructor(socket: ReconnectingSocket, timing: Timing) {
    this.#socket = socket;
    this.#timing = timing;
  }

  add(follow: FollowInput, listeners: SubscriptionListeners): Subscription {
    const stream: Stream = { follow, listeners, isPaused: false, failures: 0 };
    this.#streams.add(stream);
    if (this.#socket.status === 'closed') queueMicrotask(() => this.endAll());
    this.#subscribe(stream);
    return {
      pause: () => {
        stream.isPaused = true;
        this.#unsubscribe(stream);
      },
      resume: () => {
        stream.isPaused = false;
        this.#subscribe(stream);
      },
      close: () => this.#end(stream, undefined),
    };
  }

  deliver(message: Message): void {
    const stream = this.#bySub.get(message.sub ?? '');
    if (!stream) return;
    if (message.event === 'stream.error') {
      this.#forgetSub(stream);
      const error = refusalFrom(message.data);
      return isTransient(error) ? this.#retry(stream) : this.#end(stream, error);
    }
    if (message.event === 'stream.closing') {
      this.#forgetSub(stream);
      this.#retry(stream);
    } else if (message.event !== 'stream.ready') stream.failures = 0;
    if (message.id !== undefined) stream.lastEventId = message.id;
    stream.listeners.onMessage(message);
  }

  resumeAll(): void {
    for (const stream of this.#streams) {
      this.#forgetSub(stream);
      this.#subscribe(stream);
    }
  }

  endAll(): void {
    for (const stream of this.#streams) this.#end(stream, this.#socket.error);
  }

  #subscribe(stream: Stream): void {
    this.#unsubscribe(stream);
    if (stream.isPaused || !this.#streams.has(stream) || this.#socket.status !== 'live') return;
    const sub = (stream.sub = `s${++this.#lastSub}`);
    this.#bySub.set(sub, stream);
    const lastEventId = stream.lastEventId ?? stream.follow.lastEventId;
    this.#socket.send(JSON.stringify({ ...stream.follow, op: 'subscribe', sub, lastEventId }));
  }

  #unsubscribe(stream: Stream): void {
    if (stream.sub) this.#socket.send(JSON.stringify({ op: 'unsubscribe', sub: stream.sub }));
    this.#forgetSub(stream);
  }

  #forgetSub(stream: Stream): void {
    stream.cancelRetry?.();
    this.#bySub.delete(stream.sub ?? '');
    stream.sub = undefined;
  }

  #retry(stream: Stream): void {
    const delayMs = backoffMs(this.#timing, stream.failures++);
    stream.cancelRetry = this.#timing.after(delayMs, () => this.#subscribe(stream));
  }

  #end(stream: Stream, error: BoardcastError | undefined): void {
    this.#unsubscribe(stream);
    if (this.#streams.delete(stream) && error) stream.listeners.onError?.(error);
  }
}
