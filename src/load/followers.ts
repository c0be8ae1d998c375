import { createHistogram, performance, type RecordableHistogram } from 'node:perf_hooks';
import type { Encoding } from '../contracts/frames.js';
import { call, type Child, defineActor, type Definition, stopwatchMs } from '../runtime/index.js';
import { type BoardcastError, refusalFrom } from '../protocol/errors.js';
import { Continuity, type StreamPosition } from './continuity.js';
import type { Digest, Read } from './digest.js';
import { recordMs } from './figures.js';
import { followsSignals, type Plan, type Role, streamPathOf } from './plan.js';
import { StreamClient } from './stream-client.js';

export const FOLLOWERS = defineActor(
  'followers',
  {
    connect: call<(atOnce: number) => void>(),
    disconnect: call<() => void>(),
    begin: call<(sinceMs: number) => void>(),
    stall: call<(isPaused: boolean) => void>(),
    progress: call<Followers['progress']>(),
    reception: call<Followers['reception']>(),
    audit: call<Followers['audit']>(),
  },
  {
    mapError: (error) =>
      error.name === 'BoardcastError' ? refusalFrom(error as BoardcastError) : error,
  },
);

export interface Progress {
  /** Sockets that are open and reading, and how many of those have not reached the position. */
  reading: number;
  behind: number;
  deliveries: number;
  bytes: number;
}

/** Each is a count of sockets. */
export type Faults = Record<'missed' | 'repeated' | 'behind' | 'closed', number>;
export type Notices = Record<'lagged' | 'resynced' | 'slowClosed', number>;

/** What the sockets that never stalled have received. */
export interface Reception {
  deliveries: number;
  bytes: number;
  latencies: RecordableHistogram;
  worstMs: number;
  lastDeliveryAtMs: number;
  /** The share of the time in which the thread was working. */
  busy: number;
}

interface Follower {
  role: Role;
  continuity: Continuity;
  stream: StreamClient | undefined;
  isPaused: boolean;
  deliveries: number;
  newestStampMs: number;
}

/** On every encoding, a message's event and its id or version lie within so many bytes. */
const HEAD_BYTES = 112;
const REMEMBERED_DIGESTS = 20_000;

/** One thread's share of the sockets. */
export function followersChild(read: Read): Child<Definition, { plan: Plan; roles: Role[] }> {
  return { actor: FOLLOWERS, create: ({ data }) => new Followers(data.plan, data.roles, read) };
}

/**
 * A sample of the sockets decodes every frame. The rest know a frame by its length and its first
 * bytes, and share one digest of it: so every socket is checked, for little more than its read.
 */
export class Followers {
  readonly #plan: Plan;
  readonly #read: Read;
  readonly #encoding: Encoding;
  readonly #hasSignals: boolean;
  readonly #followers: Follower[];
  readonly #digests = new Map<string, { length: number; digest: Digest }>();
  #reception = newReception();
  #utilization = performance.eventLoopUtilization();
  #sinceMs = 0;

  constructor(plan: Plan, roles: Role[], read: Read) {
    this.#plan = plan;
    this.#read = read;
    this.#encoding = plan.transport === 'sse' ? 'sse' : plan.encoding;
    this.#hasSignals = followsSignals(plan);
    this.#followers = roles.map((role) => ({
      role,
      continuity: new Continuity(),
      stream: undefined,
      isPaused: false,
      deliveries: 0,
      newestStampMs: 0,
    }));
  }

  /** A socket that has been connected before resumes where it was. */
  async connect(atOnce: number): Promise<void> {
    const { url, token, transport } = this.#plan;
    const request = { url, token, transport, path: streamPathOf(this.#plan) };
    const waiting = this.#followers.toReversed();
    const connectInTurn = async (): Promise<void> => {
      for (let next = waiting.pop(); next; next = waiting.pop()) {
        const follower = next;
        follower.stream = new StreamClient(
          { ...request, lastEventId: follower.continuity.lastEventId },
          (payload) => this.#receive(follower, payload),
        );
        await follower.stream.opened;
      }
    };
    try {
      await Promise.all(Array.from({ length: Math.min(atOnce, waiting.length) }, connectInTurn));
    } finally {
      waiting.length = 0;
    }
  }

  disconnect(): void {
    for (const { stream, continuity } of this.#followers) {
      stream?.close();
      continuity.disconnect();
    }
  }

  stop(): void {
    this.disconnect();
  }

  /** Forgets what has been received so far. Breaks are never forgotten. */
  begin(sinceMs: number): void {
    this.#reception = newReception();
    this.#utilization = performance.eventLoopUtilization();
    this.#sinceMs = sinceMs;
    for (const follower of this.#followers) follower.deliveries = 0;
  }

  stall(isPaused: boolean): void {
    for (const follower of this.#followers.filter(({ role }) => role === 'stalls')) {
      follower.isPaused = isPaused;
      if (isPaused) follower.stream?.pause();
      else follower.stream?.resume();
    }
  }

  progress(position: StreamPosition): Progress {
    const reading = this.#followers.filter((each) => isOpen(each) && !each.isPaused);
    const behind = reading.filter(({ continuity }) => !continuity.hasReached(position)).length;
    const { deliveries, bytes } = this.#reception;
    return { reading: reading.length, behind, deliveries, bytes };
  }

  reception(): Reception {
    return {
      ...this.#reception,
      busy: performance.eventLoopUtilization(this.#utilization).utilization,
    };
  }

  /** Each change is a signal, so a socket that has all signals has from `least` to `most` of them. */
  audit(
    position: StreamPosition,
    least: number,
    most: number,
  ): { faults: Faults; notices: Notices } {
    const count = (test: (follower: Follower) => boolean): number =>
      this.#followers.filter(test).length;
    const hasAll = ({ continuity }: Follower): boolean =>
      this.#hasSignals && continuity.resyncs === 0 && continuity.hasReached(position);
    return {
      faults: {
        missed: count(
          (each) => each.continuity.missed > 0 || (hasAll(each) && each.deliveries < least),
        ),
        repeated: count(
          (each) => each.continuity.repeated > 0 || (hasAll(each) && each.deliveries > most),
        ),
        behind: count((each) => isOpen(each) && !each.continuity.hasReached(position)),
        closed: count((each) => !isOpen(each) && each.role !== 'stalls'),
      },
      notices: {
        lagged: count(({ continuity }) => continuity.lags > 0),
        resynced: count(({ continuity }) => continuity.resyncs > 0),
        slowClosed: count((each) => !isOpen(each) && each.role === 'stalls'),
      },
    };
  }

  #receive(follower: Follower, payload: Buffer): void {
    const digest =
      follower.role === 'decodes'
        ? this.#read(payload, this.#encoding)
        : this.#sharedDigest(payload);
    follower.continuity.take(digest);
    if (digest.reply) follower.stream?.send(digest.reply);
    this.#reception.bytes += payload.length;
    // With signals on, a change counts when its signal comes, which is after its patch.
    if (digest.signals || !this.#hasSignals) this.#deliver(follower, digest);
  }

  #deliver(follower: Follower, { event, stampsMs }: Digest): void {
    const seenMs = event === 'blackboard.snapshot' ? follower.newestStampMs : 0;
    const first = stampsMs.findIndex((stampMs) => stampMs > Math.max(seenMs, this.#sinceMs));
    if (first < 0) return;
    follower.newestStampMs = stampsMs.at(-1) as number;
    follower.deliveries += stampsMs.length - first;
    if (follower.role === 'stalls') return;

    const reception = this.#reception;
    const nowMs = (reception.lastDeliveryAtMs = stopwatchMs());
    reception.deliveries += stampsMs.length - first;
    reception.worstMs = Math.max(reception.worstMs, nowMs - (stampsMs[first] as number));
    if (follower.role !== 'decodes') return;
    for (const stampMs of stampsMs.slice(first)) recordMs(reception.latencies, nowMs - stampMs);
  }

  #sharedDigest(payload: Buffer): Digest {
    const head = payload.toString('latin1', 0, HEAD_BYTES);
    const known = this.#digests.get(head);
    if (known?.length === payload.length) return known.digest;
    if (this.#digests.size >= REMEMBERED_DIGESTS) this.#digests.clear();
    const digest = this.#read(payload, this.#encoding);
    this.#digests.set(head, { length: payload.length, digest });
    return digest;
  }
}

function isOpen({ stream }: Follower): boolean {
  return stream?.isClosed === false;
}

function newReception(): Reception {
  const latencies = createHistogram();
  return { deliveries: 0, bytes: 0, latencies, worstMs: 0, lastDeliveryAtMs: 0, busy: 0 };
}
