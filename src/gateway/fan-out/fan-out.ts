import { getOrCreate } from '../../common/collections.js';
import type { BuilderRef } from '../../contracts/actors.js';
import type {
  Channel,
  Delivery,
  EncodedChunk,
  Opening,
  PageRequest,
  ResumePoint,
} from '../../contracts/streams.js';
import { atLimit } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Clock } from '../../runtime/index.js';
import type { Grant } from '../access/grant.js';
import type { Connection, Subscribers, Subscription } from './connection.js';
import { chunksOf, Wire } from './framing.js';
import { COPIED_BYTES } from './socket-writer.js';

/** Each message costs the builder a pass, and each request in it a page. */
const PER_MESSAGE = { subscribers: 1_000, requests: 200 };
/** So many names of a subscription get a batch as one chunk each. The rest share its large frames. */
const COPIES_OF_A_BATCH = 4;
const NAMES_KEPT = 64;
const LATE_SLICE_BYTES = 2 * 2 ** 20;

/** One request, for all the subscribers that stood at one place when they asked. */
interface Asking {
  request: PageRequest;
  members: Set<Subscription>;
}

/**
 * The one way that every stream reaches every transport. A subscriber is live, and shares each
 * batch's bytes with the others, or it is catching up, and is sent a page whenever it has read the
 * last. A live one that falls behind keeps only its position, and catches up from there.
 */
export class FanOut {
  laggedTotal = 0;
  /** Set while a profile is taken. */
  onSent: ((channel: Channel, chunk: EncodedChunk, followers: number) => void) | undefined;
  readonly #builder: BuilderRef;
  readonly #clock: Clock;
  readonly #channels = new Map<string, Subscribers>();
  readonly #asking = new Map<number, Asking>();
  readonly #unsent = new Map<string, Asking>();
  #gathered = 0;
  #lastRequest = 0;
  #size = 0;

  constructor(builder: BuilderRef, clock: Clock) {
    this.#builder = builder;
    this.#clock = clock;
  }

  get size(): number {
    return this.#size;
  }

  /** How many subscribers are not live. */
  get catchingUp(): number {
    return [...this.#channels.values()].reduce((sum, { live }) => sum - live.size, this.#size);
  }

  requireRoom(grant: Grant): void {
    if (this.#size >= LIMITS.subscriptions) throw atLimit('subscriptions', LIMITS.subscriptions);
    grant.requireRoomFor('subscriptions');
  }

  subscribe(connection: Connection, { topic, position }: Opening, sub?: string): void {
    const { encoding } = connection.transport;
    const key = JSON.stringify([topic, encoding]);
    const subscribers = getOrCreate(this.#channels, key, () => ({
      channel: { key, topic, encoding },
      members: new Set<Subscription>(),
      live: new Set<Subscription>(),
    }));
    const subscription = {
      connection,
      sub,
      subscribers,
      position,
      hasStarted: false,
      request: undefined,
    };
    subscribers.members.add(subscription);
    connection.subscriptions = connection.subscriptions.concat(subscription);
    this.#size += 1;
    connection.grant.held.subscriptions += 1;
    this.#ask(subscription, 'connect');
  }

  unsubscribe(subscription: Subscription): void {
    const { connection, subscribers } = subscription;
    if (!subscribers.members.delete(subscription)) return;
    subscribers.live.delete(subscription);
    connection.subscriptions = connection.subscriptions.filter((other) => other !== subscription);
    this.#size -= 1;
    connection.grant.held.subscriptions -= 1;
    this.#voidRequest(subscription);
    if (subscribers.members.size > 0) return;
    this.#channels.delete(subscribers.channel.key);
    this.#builder.unfollow(subscribers.channel);
  }

  /**
   * Only queues bytes, and never yields: so nobody can join or leave halfway through a pass. Returns
   * the size of the largest batch. A snapshot counts as all that may be unsent, since the next would replace it.
   */
  deliver({ batches, pages }: Delivery): number {
    let mostBytes = 0;
    for (const batch of batches) {
      const subscribers = this.#channels.get(batch.channel);
      if (!subscribers) continue;
      this.#broadcast(subscribers, batch);
      const { topic } = subscribers.channel;
      const isSnapshot = 'state' in topic && topic.state === 'snapshot';
      const bytes = batch.frames.reduce((sum, { length }) => sum + length, 0);
      mostBytes = Math.max(mostBytes, isSnapshot ? LIMITS.liveBytesPerConnection : bytes);
    }
    for (const page of pages) for (const _bytes of this.#sendPages(page));
    return mostBytes;
  }

  /** These pages turn nobody live, so they can be framed and written a few at a time. */
  async deliverLate({ pages }: Delivery, written: () => Promise<void>): Promise<void> {
    let queuedBytes = 0;
    for (const page of pages) {
      for (const bytes of this.#sendPages(page)) {
        if ((queuedBytes += bytes) < LATE_SLICE_BYTES) continue;
        queuedBytes = 0;
        await Promise.all([written(), this.#clock.yield()]);
      }
    }
  }

  /** A new builder knows of no channel, so everybody catches up from where they stand. */
  restart(): void {
    for (const { members, live } of this.#channels.values()) {
      live.clear();
      for (const subscription of members) {
        if (subscription.hasStarted) this.#askWhenRead(subscription, 'restart');
        else this.#ask(subscription, 'connect');
      }
    }
  }

  #broadcast({ channel, live }: Subscribers, batch: EncodedChunk): void {
    const { position, ended } = batch;
    const wireFor = wiresOf(batch, channel, COPIES_OF_A_BATCH);
    for (const subscription of live) {
      const { connection, sub } = subscription;
      if (connection.writer.isLagging && !ended) {
        this.#moveToCatchUp(subscription);
        continue;
      }
      connection.sendLive(wireFor(sub));
      subscription.position = position ?? subscription.position;
      if (ended) this.#end(subscription);
    }
    this.onSent?.(channel, batch, live.size);
  }

  /** Sends a page to each who asked for it, and yields its size after each. */
  *#sendPages(page: Delivery['pages'][number]): Iterable<number> {
    const asking = this.#asking.get(page.request);
    if (!asking) return;
    this.onSent?.(asking.request.channel, page, asking.members.size);
    const wireFor = wiresOf(page, asking.request.channel, 0);
    for (const member of asking.members) {
      const wire = wireFor(member.sub);
      this.#sendPage(member, page, wire);
      yield wire.bytes;
    }
  }

  #sendPage(
    subscription: Subscription,
    { position, live, more, ended }: EncodedChunk,
    wire: Wire,
  ): void {
    this.#voidRequest(subscription);
    subscription.connection.sendPage(wire);
    subscription.position = position ?? subscription.position;
    subscription.hasStarted = true;
    if (live) subscription.subscribers.live.add(subscription);
    if (more === 'now') this.#ask(subscription, 'more');
    else if (more) this.#askWhenRead(subscription, 'more');
    if (ended) this.#end(subscription);
  }

  #moveToCatchUp(subscription: Subscription): void {
    const { connection, subscribers, sub } = subscription;
    const sinceMs = this.#clock.now();
    this.laggedTotal += 1;
    subscribers.live.delete(subscription);
    this.#askWhenRead(subscription, 'lagged', () => {
      const behindMs = Math.max(0, this.#clock.now() - sinceMs);
      connection.send({ event: 'stream.lagged', data: { behindMs }, sub });
    });
  }

  #askWhenRead(
    subscription: Subscription,
    reason: ResumePoint['reason'],
    first?: () => void,
  ): void {
    this.#voidRequest(subscription);
    const request = (subscription.request = ++this.#lastRequest);
    subscription.connection.whenRead(() => {
      if (subscription.request !== request) return;
      first?.();
      this.#ask(subscription, reason);
    });
  }

  #ask(subscription: Subscription, reason: ResumePoint['reason']): void {
    const { subscribers, position } = subscription;
    const { channel } = subscribers;
    this.#voidRequest(subscription);
    const asking = getOrCreate(this.#unsent, `${reason} ${position} ${channel.key}`, () => ({
      request: { id: ++this.#lastRequest, channel, reason, position },
      members: new Set<Subscription>(),
    }));
    subscription.request = asking.request.id;
    asking.members.add(subscription);
    this.#asking.set(asking.request.id, asking);
    if (++this.#gathered === 1) void this.#sendRequests();
  }

  /** Node accepts one connection a turn. Waiting while more come lets a crowd share its passes. */
  async #sendRequests(): Promise<void> {
    for (let seen = 0; seen < this.#gathered && seen < PER_MESSAGE.subscribers;) {
      if (this.#unsent.size >= PER_MESSAGE.requests) break;
      seen = this.#gathered;
      await this.#clock.yield();
      await this.#clock.yield();
    }
    const wanted = [...this.#unsent.values()].filter(({ members }) => members.size > 0);
    this.#unsent.clear();
    this.#gathered = 0;
    if (wanted.length > 0) this.#builder.follow(wanted.map(({ request }) => request));
  }

  #voidRequest(subscription: Subscription): void {
    const asking = this.#asking.get(subscription.request ?? 0);
    subscription.request = undefined;
    asking?.members.delete(subscription);
    if (asking?.members.size === 0) this.#asking.delete(asking.request.id);
  }

  #end(subscription: Subscription): void {
    this.unsubscribe(subscription);
    if (subscription.sub === undefined) subscription.connection.end();
  }
}

/** Frames a chunk once for each name that it is sent under. The first `copies` are in one piece. */
function wiresOf(
  { frames }: EncodedChunk,
  { encoding }: Channel,
  copies: number,
): (sub: string | undefined) => Wire {
  const wires = new Map<string | undefined, Wire>();
  return (sub) => {
    let wire = wires.get(sub);
    if (wire) return wire;
    wire = new Wire(chunksOf(frames, encoding, sub), wires.size < copies ? Infinity : COPIED_BYTES);
    // A crowd with a name each must not keep all its copies until the last is made.
    if (wires.size < NAMES_KEPT) wires.set(sub, wire);
    return wire;
  };
}

/**
 * Ends a connection if its grant has ended. Its streams stop at once, but it stays open until its
 * calls are answered: one of those may be the very call that made the first token.
 */
export function dismissIfDue(connection: Connection, fanOut: FanOut): void {
  const { ending } = connection.grant;
  if (ending === undefined || !connection.transport.isOpen) return;
  for (const subscription of connection.subscriptions) fanOut.unsubscribe(subscription);
  if (connection.isAnswering) return;
  connection.send({ event: 'stream.error', data: { code: 'unauthorized', message: ending } });
  connection.send({ event: 'stream.closing', data: { reason: ending } });
  connection.end();
}
