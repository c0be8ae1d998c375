import type { BoardcastError } from '../protocol/errors.js';
import type { Message } from '../protocol/messages.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { FollowInput } from '../protocol/streams.js';
import { type Call, callsOver, type Settings } from './calls.js';
import { type FeedOptions, readFeed } from './feed.js';
import {
  type BlackboardFollower,
  type BlackboardOptions,
  followBlackboard,
  followTickets,
  type TicketsFollower,
  type TicketsOptions,
} from './followers.js';
import { sendOverHttp } from './http.js';
import { Presence, type PresenceOptions } from './presence.js';
import { type ConnectionStatus, ReconnectingSocket } from './reconnecting-socket.js';
import { SocketCalls } from './socket-calls.js';
import { type Subscription, type SubscriptionListeners, Subscriptions } from './subscription.js';

/** One socket for any number of subscriptions and calls. It reconnects until it is closed. */
export class LiveConnection {
  /** Calls an operation over the socket. While that is down, the call waits for it. */
  readonly call: Call;

  readonly #settings: Settings;
  readonly #socket: ReconnectingSocket;
  readonly #calls: SocketCalls;
  readonly #subscriptions: Subscriptions;
  readonly #statusListeners = new Set<(status: ConnectionStatus) => void>();

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#socket = new ReconnectingSocket(settings, {
      onStatus: (status) => this.#onStatus(status),
      onMessage: (message) => this.#onMessage(message),
    });
    this.#calls = new SocketCalls(this.#socket);
    this.#subscriptions = new Subscriptions(this.#socket, settings.timing);
    this.call = callsOver(this.#calls.send.bind(this.#calls), settings);
  }

  get status(): ConnectionStatus {
    return this.#socket.status;
  }

  /** Why it is reconnecting, or the refusal that closed it for good. */
  get error(): BoardcastError | undefined {
    return this.#socket.error;
  }

  /** Returns the function that removes the listener. */
  onStatus(listener: (status: ConnectionStatus) => void): () => void {
    this.#statusListeners.add(listener);
    return () => this.#statusListeners.delete(listener);
  }

  /** Any stream, message by message. After a reconnect it resumes from its last `id`. */
  subscribe(follow: FollowInput, listeners: SubscriptionListeners): Subscription {
    const project = follow.project ?? this.#settings.project;
    return this.#subscriptions.add({ ...follow, project }, listeners);
  }

  followBlackboard(options: BlackboardOptions = {}): BlackboardFollower {
    return followBlackboard(this.subscribe.bind(this), options);
  }

  followTickets(options: TicketsOptions = {}): TicketsFollower {
    return followTickets(this.subscribe.bind(this), options);
  }

  /** Puts a peer on the board, and keeps it there. */
  attach(options: PresenceOptions = {}): Presence {
    return new Presence(this, this.#settings.timing, options);
  }

  /** Yields each transaction's events, in order. A pruned or future position throws. */
  feed(options: FeedOptions = {}): AsyncGenerator<FeedEvent[], void> {
    // Commits go over HTTP, so that the last one is still made when the socket has been closed.
    return readFeed(this, callsOver(sendOverHttp(this.#settings), this.#settings), options);
  }

  close(): void {
    this.#socket.close();
  }

  #onStatus(status: ConnectionStatus): void {
    if (status === 'live') {
      this.#subscriptions.resumeAll();
      this.#calls.sendWaiting();
    } else this.#calls.failAll();
    if (status === 'closed') this.#subscriptions.endAll();
    for (const listener of this.#statusListeners) {
      // An earlier listener may have closed the connection, which all have then been told.
      if (status === this.status) listener(status);
    }
  }

  #onMessage(message: Message): void {
    if (message.event === 'call.result' || message.event === 'call.error') {
      this.#calls.answer(message);
    } else this.#subscriptions.deliver(message);
  }
}
