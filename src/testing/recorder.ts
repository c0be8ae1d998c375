import { unpack } from 'msgpackr';
import { ignore } from '../common/log.js';
import { BUILDER, type BuilderRef, type Context, GATEWAY } from '../contracts/actors.js';
import type {
  Channel,
  Delivery,
  EncodedChunk,
  Opening,
  ResumePoint,
} from '../contracts/streams.js';
import type { EventName, Message } from '../protocol/messages.js';
import type { Actor } from '../runtime/index.js';
import { type ActorRow, row } from '../server/actors.js';

/** What the builder has posted for one subscriber, decoded from its msgpack frames. */
export interface TestStream {
  /** All so far. */
  messages: Message[];
  /** The first of that event that hasn't been returned yet. It waits if there is none. */
  next: <Event extends EventName>(event: Event) => Promise<Message<Event>>;
}

interface Subscriber {
  channel: Channel;
  position: string | undefined;
  isLive: boolean;
  messages: Message[];
  onMessage: Set<() => void>;
}

/** Stands in for the gateway: its subscribers have no sockets, and never fall behind. */
export class Recorder {
  readonly #subscribers = new Set<Subscriber>();
  readonly #asking = new Map<number, Subscriber>();
  #builder: BuilderRef | undefined;
  #lastRequest = 0;
  #credit: Promise<void> | undefined;

  get standIn(): ActorRow {
    const create = (context: Context): Actor<typeof GATEWAY> => {
      this.#builder = context.ref(BUILDER);
      return {
        deliver: (delivery) => this.#deliver(delivery),
        connectionCounts: () => ({
          connections: 0,
          subscriptions: this.#subscribers.size,
          lagging: 0,
        }),
        learnTokens: ignore,
        neighbourUp: (name) => name === BUILDER.name && this.#restart(),
      };
    };
    return row(GATEWAY, create, {});
  }

  get isHolding(): boolean {
    return this.#credit !== undefined;
  }

  /** Resolves with its first page. */
  async follow({ topic, position }: Opening): Promise<TestStream> {
    const channel: Channel = { key: JSON.stringify(topic), topic, encoding: 'msgpack' };
    const subscriber: Subscriber = {
      channel,
      position,
      isLive: false,
      messages: [],
      onMessage: new Set(),
    };
    const { messages, onMessage } = subscriber;
    const returned = new Set<Message>();
    const more = (): Promise<void> => new Promise((resolve) => onMessage.add(resolve));
    const next = async <Event extends EventName>(event: Event): Promise<Message<Event>> => {
      for (;;) {
        const found = messages.find((it) => it.event === event && !returned.has(it));
        if (found && returned.add(found)) return found as Message<Event>;
        await more();
      }
    };
    this.#subscribers.add(subscriber);
    this.#ask(subscriber, 'connect');
    await more();
    return { messages, next };
  }

  hold(): () => void {
    let release!: () => void;
    this.#credit = new Promise((resolve) => (release = resolve));
    return () => {
      this.#credit = undefined;
      release();
    };
  }

  async #deliver({ batches, pages }: Delivery): Promise<void> {
    for (const batch of batches) {
      for (const subscriber of this.#subscribers) {
        if (subscriber.isLive && subscriber.channel.key === batch.channel)
          this.#record(subscriber, batch);
      }
    }
    for (const page of pages) {
      const subscriber = this.#asking.get(page.request);
      if (subscriber && this.#asking.delete(page.request)) this.#record(subscriber, page);
    }
    await this.#credit;
  }

  #record(subscriber: Subscriber, { frames, position, live, more, ended }: EncodedChunk): void {
    for (const frame of frames) subscriber.messages.push(unpack(frame) as Message);
    subscriber.position = position ?? subscriber.position;
    subscriber.isLive ||= live === true;
    if (more) this.#ask(subscriber, 'more');
    if (ended) this.#subscribers.delete(subscriber);
    for (const wake of subscriber.onMessage) wake();
    subscriber.onMessage.clear();
  }

  #restart(): void {
    this.#asking.clear();
    for (const subscriber of this.#subscribers) {
      subscriber.isLive = false;
      this.#ask(subscriber, subscriber.messages.length > 0 ? 'restart' : 'connect');
    }
  }

  #ask(subscriber: Subscriber, reason: ResumePoint['reason']): void {
    const { channel, position } = subscriber;
    this.#asking.set(++this.#lastRequest, subscriber);
    this.#builder?.follow([{ id: this.#lastRequest, channel, reason, position }]);
  }
}
