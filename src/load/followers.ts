import { setTimeout as sleep } from 'node:timers/promises';
import { isTransient } from '../client/refusal.js';
import { backoffMs, SYSTEM_TIMING } from '../client/timing.js';
import type { StreamCost } from '../contracts/counters.js';
import type { Encoding } from '../contracts/frames.js';
import { type BoardcastError, refusalFrom } from '../protocol/errors.js';
import { call, type Child, defineActor, type Definition, stopwatchMs } from '../runtime/index.js';
import { BoardCopy, Continuity, type StreamPosition } from './continuity.js';
import type { Digest, Read } from './digest.js';
import { Timeline, type TimelineData } from './figures.js';
import { type OwnTime, timeOwnThread } from './metrics.js';
import { followsSignals, type Plan, type Seat, type Stream, streamsOf } from './plan.js';
import { StreamClient } from './stream-client.js';
import type { Made } from './writers.js';

export const FOLLOWERS = defineActor(
  'followers',
  {
    connect: call<(atOnce: number, progress: number) => void>(),
    disconnect: call<() => void>(),
    begin: call<Followers['begin']>(),
    aimAt: call<Followers['aimAt']>(),
    stall: call<(isPaused: boolean) => void>(),
    progress: call<Followers['progress']>(),
    reception: call<Followers['reception']>(),
    audit: call<Followers['audit']>(),
    costs: call<Followers['costs']>(),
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
  /** Those that have, and whose copy of the board is not the server's. */
  differing: number;
  deliveries: number;
  bytes: number;
}

/** Each is a count of sockets. */
export type Faults = Record<'missed' | 'repeated' | 'behind' | 'closed' | 'diverged', number>;
export type Notices = Record<
  'lagged' | 'resynced' | 'slowClosed' | 'slowLagged' | 'retried',
  number
>;

/** What the sockets that never stalled have received. */
export interface Reception {
  deliveries: number;
  bytes: number;
  timeline: TimelineData;
  worstMs: number;
  /** The longest time in which a change was on its way, and none arrived. */
  silenceMs: number;
  lastDeliveryAtMs: number;
  thread: OwnTime;
}

/** What one thread knows of a stream. */
interface Followed {
  path: string;
  /** Whether each change is one numbered signal or event, and so can be counted. */
  isCounted: boolean;
  /** Its own, since the frames of two streams may begin alike. */
  digests: Map<string, { length: number; digest: Digest }>;
  bytes: number;
  largestBytes: number;
}

interface Follower extends Seat {
  copy: BoardCopy | undefined;
  /** The position at which its copy was last found to be right. */
  convergedAt?: StreamPosition;
  continuity: Continuity;
  socket: StreamClient | undefined;
  /** When it was last told to connect, and when it first did. */
  calledAtMs: number;
  joinedAtMs: number;
  isPaused: boolean;
  retries: number;
  deliveries: number;
  newestStampMs: number;
}

/** On every encoding, a message's event and its id or version lie within so many bytes. */
const HEAD_BYTES = 112;
const REMEMBERED_DIGESTS = 20_000;
/** A crowd that returns at once overflows the listener's queue, which on macOS holds 128. */
const RETRY_FOR_MS = 30_000;

/** One thread's share of the sockets. */
export function followersChild(read: Read): Child<Definition, { plan: Plan; seats: Seat[] }> {
  return { actor: FOLLOWERS, create: ({ data }) => new Followers(data.plan, data.seats, read) };
}

/**
 * A sample of the sockets decodes every frame. The rest know a frame by its length and its first
 * bytes, and share one digest of it: so every socket is checked, for little more than its read.
 */
export class Followers {
  readonly #plan: Plan;
  readonly #read: Read;
  readonly #encoding: Encoding;
  readonly #streams: Followed[];
  readonly #followers: Follower[];
  #positions: StreamPosition[] = [];
  #tally = newTally();
  #timeline = new Timeline(0, Infinity);
  #readOwnTime = timeOwnThread();
  #sinceMs = Infinity;

  constructor(plan: Plan, seats: Seat[], read: Read) {
    this.#plan = plan;
    this.#read = read;
    this.#encoding = plan.transport === 'sse' ? 'sse' : plan.encoding;
    this.#streams = streamsOf(plan).map((stream) => ({
      path: pathOf(plan, stream),
      isCounted: stream.follow === 'blackboard' ? followsSignals(plan) : stream.follow === 'events',
      digests: new Map(),
      bytes: 0,
      largestBytes: 0,
    }));
    this.#followers = seats.map((seat) => ({
      ...seat,
      continuity: new Continuity(),
      copy: seat.role === 'decodes' ? new BoardCopy() : undefined,
      socket: undefined,
      calledAtMs: 0,
      joinedAtMs: 0,
      isPaused: false,
      retries: 0,
      deliveries: 0,
      newestStampMs: 0,
    }));
  }

  /** Those that are due by `progress`, and away. One that has been connected resumes where it was. */
  async connect(atOnce: number, progress: number): Promise<void> {
    const due = this.#followers.filter(({ socket, joinsAt }) => !socket && joinsAt <= progress);
    const calledAtMs = stopwatchMs();
    for (const follower of due.reverse()) follower.calledAtMs = calledAtMs;
    const connectInTurn = async (): Promise<void> => {
      for (let next = due.pop(); next; next = due.pop()) await this.#open(next);
    };
    try {
      await Promise.all(Array.from({ length: Math.min(atOnce, due.length) }, connectInTurn));
    } finally {
      due.length = 0;
    }
  }

  disconnect(): void {
    for (const follower of this.#followers) {
      follower.socket?.close();
      follower.socket = undefined;
      follower.continuity.disconnect();
    }
  }

  stop(): void {
    this.disconnect();
  }

  /** Forgets what has been received so far. Breaks are never forgotten. */
  begin(sinceMs: number, durationMs: number): void {
    this.#tally = newTally();
    this.#timeline = new Timeline(sinceMs, durationMs);
    this.#readOwnTime = timeOwnThread();
    this.#positions = [];
    this.#sinceMs = sinceMs;
    for (const follower of this.#followers) follower.deliveries = follower.continuity.lagMs = 0;
    for (const stream of this.#streams) stream.bytes = stream.largestBytes = 0;
  }

  stall(isPaused: boolean): void {
    for (const follower of this.#followers.filter(({ role }) => role === 'stalls')) {
      follower.isPaused = isPaused;
      if (isPaused) follower.socket?.pause();
      else follower.socket?.resume();
    }
  }

  /** Sets where each stream's sockets should get to. */
  aimAt(positions: StreamPosition[]): void {
    this.#positions = positions;
  }

  progress(): Progress {
    const reading = this.#followers.filter((each) => isOpen(each) && !each.isPaused);
    const arrived = reading.filter((each) => this.#hasReached(each));
    const differing = arrived.filter((each) => this.#differs(each)).length;
    const { deliveries, bytes } = this.#tally;
    return {
      reading: reading.length,
      behind: reading.length - arrived.length,
      differing,
      deliveries,
      bytes,
    };
  }

  reception(): Reception {
    return { ...this.#tally, timeline: this.#timeline.data, thread: this.#readOwnTime() };
  }

  /** A socket that has all of a counted stream has from `least` to `most` of its changes. */
  audit(made: Made[]): { faults: Faults; notices: Notices } {
    const count = (test: (follower: Follower) => boolean): number =>
      this.#followers.filter(test).length;
    const rangeOf = (each: Follower): Made => {
      const sawAll = each.joinedAtMs < this.#sinceMs && each.continuity.resyncs === 0;
      const hasAll = sawAll && this.#streamOf(each).isCounted && this.#hasReached(each);
      return (hasAll && made[each.stream]) || { least: 0, most: Infinity };
    };
    const wasTold = ({ continuity }: Follower): boolean => continuity.lags + continuity.resyncs > 0;
    return {
      faults: {
        missed: count(
          (each) => each.continuity.missed > 0 || each.deliveries < rangeOf(each).least,
        ),
        repeated: count(
          (each) => each.continuity.repeated > 0 || each.deliveries > rangeOf(each).most,
        ),
        behind: count((each) => isOpen(each) && !this.#hasReached(each)),
        closed: count((each) => isLost(each) && each.role !== 'stalls'),
        diverged: count((each) => this.#hasReached(each) && this.#differs(each)),
      },
      notices: {
        lagged: count(({ continuity }) => continuity.lags > 0),
        resynced: count(({ continuity }) => continuity.resyncs > 0),
        slowClosed: count((each) => isLost(each) && each.role === 'stalls'),
        slowLagged: count((each) => wasTold(each) && each.role === 'stalls'),
        retried: count(({ retries }) => retries > 0),
      },
    };
  }

  /** This thread's part of each stream. */
  costs(): Omit<StreamCost, 'project' | 'follow' | 'frames' | 'encoding'>[] {
    const costs = this.#streams.map(({ bytes, largestBytes }) => {
      return { bytes, largestBytes, followers: 0, behind: 0, lagMs: 0 };
    });
    for (const { stream, continuity, socket } of this.#followers) {
      const cost = costs[stream];
      if (!cost || !socket) continue;
      cost.followers += 1;
      cost.behind += Number(continuity.lagMs > 0);
      cost.lagMs = Math.max(cost.lagMs, continuity.lagMs);
    }
    return costs;
  }

  /** Under load it tries again after a pause, as the client does. Before that, a failure is news. */
  async #open(follower: Follower): Promise<void> {
    const { url: own, followAt: url = own, token, transport } = this.#plan;
    const { path } = this.#streamOf(follower);
    follower.joinedAtMs ||= stopwatchMs();
    for (let failures = 0; ; failures += 1) {
      const socket = (follower.socket = new StreamClient(
        { url, token, transport, path, lastEventId: follower.continuity.lastEventId },
        (payload) => this.#receive(follower, payload),
      ));
      try {
        await socket.opened;
        return follower.isPaused ? socket.pause() : undefined;
      } catch (error) {
        const mayRetry = stopwatchMs() - follower.calledAtMs < RETRY_FOR_MS;
        if (!mayRetry || this.#sinceMs === Infinity || !isTransient(error as BoardcastError))
          throw error;
      }
      follower.retries += 1;
      await sleep(backoffMs(SYSTEM_TIMING, failures));
      if (follower.socket !== socket) return;
    }
  }

  #streamOf({ stream }: Follower): Followed {
    return this.#streams[stream] as Followed;
  }

  #hasReached({ continuity, stream }: Follower): boolean {
    return continuity.hasReached(this.#positions[stream] ?? {});
  }

  /** A copy that has moved on, because a peer turned idle, say, can't be judged. */
  #differs(follower: Follower): boolean {
    const { copy, continuity, stream, convergedAt } = follower;
    const position = this.#positions[stream];
    if (!copy || !position?.rows || convergedAt === position || continuity.isPast(position))
      return false;
    if (copy.equals(position.rows)) follower.convergedAt = position;
    return follower.convergedAt !== position;
  }

  #receive(follower: Follower, payload: Buffer): void {
    const stream = this.#streamOf(follower);
    const digest = follower.copy
      ? this.#read(payload, this.#encoding)
      : this.#sharedDigest(stream, payload);
    follower.continuity.take(digest);
    if (digest.message) follower.copy?.take(digest.message);
    if (digest.reply) follower.socket?.send(digest.reply);
    this.#tally.bytes += payload.length;
    stream.bytes += payload.length;
    stream.largestBytes = Math.max(stream.largestBytes, payload.length);
    // With signals on, a change counts when its signal comes, which is after its patch.
    if (digest.sequence || !stream.isCounted) this.#deliver(follower, digest);
  }

  #deliver(follower: Follower, { event, stampsMs }: Digest): void {
    const seenMs = event === 'blackboard.snapshot' ? follower.newestStampMs : 0;
    const sinceMs = Math.max(seenMs, this.#sinceMs, follower.joinedAtMs);
    const first = stampsMs.findIndex((stampMs) => stampMs > sinceMs);
    if (first < 0) return;
    follower.newestStampMs = stampsMs.at(-1) as number;
    follower.deliveries += stampsMs.length - first;
    if (follower.role === 'stalls') return;

    const tally = this.#tally;
    const nowMs = stopwatchMs();
    // The time for which the run kept a socket away is not the server's.
    const latencyOf = (stampMs: number): number => nowMs - Math.max(stampMs, follower.calledAtMs);
    tally.deliveries += stampsMs.length - first;
    const oldestMs = latencyOf(stampsMs[first] as number);
    tally.worstMs = Math.max(tally.worstMs, oldestMs);
    tally.silenceMs = Math.max(tally.silenceMs, Math.min(oldestMs, nowMs - tally.lastDeliveryAtMs));
    tally.lastDeliveryAtMs = nowMs;
    this.#timeline.count(nowMs, stampsMs.length - first);
    if (follower.role !== 'decodes') return;
    for (const stampMs of stampsMs.slice(first)) this.#timeline.record(nowMs, latencyOf(stampMs));
  }

  #sharedDigest({ digests }: Followed, payload: Buffer): Digest {
    const head = payload.toString('latin1', 0, HEAD_BYTES);
    const known = digests.get(head);
    if (known?.length === payload.length) return known.digest;
    if (digests.size * this.#streams.length >= REMEMBERED_DIGESTS) digests.clear();
    const digest = { ...this.#read(payload, this.#encoding), message: undefined };
    digests.set(head, { length: payload.length, digest });
    return digest;
  }
}

function pathOf({ frames, encoding, rival }: Plan, { project, follow }: Stream): string {
  const query = new URLSearchParams({ project, encoding });
  if (follow === 'events') return `/events/stream?${query}`;
  if (follow === 'blackboard') query.set('frames', frames);
  return rival?.path ?? `/events?follow=${follow}&${query}`;
}

function isOpen({ socket }: Follower): boolean {
  return socket?.isClosed === false;
}

function isLost({ socket }: Follower): boolean {
  return socket?.isClosed === true;
}

function newTally(): Omit<Reception, 'timeline' | 'thread'> {
  return { deliveries: 0, bytes: 0, worstMs: 0, silenceMs: 0, lastDeliveryAtMs: 0 };
}
