import type { Encoding } from '../contracts/frames.js';
import { type BoardcastError, refusalFrom } from '../protocol/errors.js';
import { call, type Child, defineActor, type Definition, stopwatchMs } from '../runtime/index.js';
import { BoardCopy } from './board-copy.js';
import { Continuity, type StreamPosition } from './continuity.js';
import type { Digest, Read } from './digest.js';
import { Timeline, type TimelineData } from './figures.js';
import { followsSignals, type Plan, projectsOf, type Role } from './plan.js';
import { SCENARIOS } from './scenarios/index.js';
import { StreamClient } from './stream-client.js';
import { type OwnTime, timeOwnThread } from './verdict.js';
import type { Written } from './writers.js';

export const FOLLOWERS = defineActor(
  'followers',
  {
    connect: call<(atOnce: number) => void>(),
    disconnect: call<() => void>(),
    begin: call<Followers['begin']>(),
    aimAt: call<Followers['aimAt']>(),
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
  /** Those that have, and whose copy of the board is not the server's. */
  differing: number;
  deliveries: number;
  bytes: number;
}

/** Each is a count of sockets. */
export type Faults = Record<'missed' | 'repeated' | 'behind' | 'closed' | 'diverged', number>;
export type Notices = Record<'lagged' | 'resynced' | 'slowClosed' | 'slowLagged', number>;

/** What the sockets that never stalled have received. */
export interface Reception {
  deliveries: number;
  bytes: number;
  timeline: TimelineData;
  worstMs: number;
  lastDeliveryAtMs: number;
  thread: OwnTime;
}

/** A socket's part in the run. */
export interface Seat {
  role: Role;
  /** Its place among the run's projects. */
  project: number;
}

interface Follower extends Seat {
  copy: BoardCopy | undefined;
  /** The position at which its copy was last found to be right. */
  convergedAt?: StreamPosition;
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
  /** Whether each change is one numbered signal or event, and so can be counted. */
  readonly #isCounted: boolean;
  readonly #paths: string[];
  readonly #followers: Follower[];
  /** One for each project, since the frames of two may begin alike. */
  readonly #digests: Map<string, { length: number; digest: Digest }>[];
  #positions: StreamPosition[] = [];
  #tally = newTally();
  #timeline = new Timeline(0, Infinity);
  #readOwnTime = timeOwnThread();
  #sinceMs = Infinity;
  #connectedAtMs = 0;

  constructor(plan: Plan, seats: Seat[], read: Read) {
    const { follow } = SCENARIOS[plan.scenario];
    this.#plan = plan;
    this.#read = read;
    this.#encoding = plan.transport === 'sse' ? 'sse' : plan.encoding;
    this.#isCounted = follow === 'events' || (follow === 'blackboard' && followsSignals(plan));
    this.#paths = projectsOf(plan).map((project) => streamPathOf(plan, project));
    this.#digests = this.#paths.map(() => new Map());
    this.#followers = seats.map((seat) => ({
      ...seat,
      continuity: new Continuity(),
      copy: seat.role === 'decodes' ? new BoardCopy() : undefined,
      stream: undefined,
      isPaused: false,
      deliveries: 0,
      newestStampMs: 0,
    }));
  }

  /** A socket that has been connected before resumes where it was. */
  async connect(atOnce: number): Promise<void> {
    const { url: own, followAt: url = own, token, transport } = this.#plan;
    this.#connectedAtMs = stopwatchMs();
    const waiting = this.#followers.toReversed();
    const connectInTurn = async (): Promise<void> => {
      for (let next = waiting.pop(); next; next = waiting.pop()) {
        const follower = next;
        const path = this.#paths[follower.project] as string;
        follower.stream = new StreamClient(
          { url, token, transport, path, lastEventId: follower.continuity.lastEventId },
          (payload) => this.#receive(follower, payload),
        );
        await follower.stream.opened;
        if (follower.isPaused) follower.stream.pause();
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
  begin(sinceMs: number, durationMs: number): void {
    this.#tally = newTally();
    this.#timeline = new Timeline(sinceMs, durationMs);
    this.#readOwnTime = timeOwnThread();
    this.#positions = [];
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

  /** Sets where each project's sockets should get to. */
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

  /** A socket that has all of a counted stream has from `least` to `most` of its project's changes. */
  audit(made: Written['made']): { faults: Faults; notices: Notices } {
    const count = (test: (follower: Follower) => boolean): number =>
      this.#followers.filter(test).length;
    const rangeOf = (each: Follower): Written['made'][number] => {
      const hasAll = this.#isCounted && each.continuity.resyncs === 0 && this.#hasReached(each);
      return (hasAll && made[each.project]) || { least: 0, most: Infinity };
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
        closed: count((each) => !isOpen(each) && each.role !== 'stalls'),
        diverged: count((each) => this.#hasReached(each) && this.#differs(each)),
      },
      notices: {
        lagged: count(({ continuity }) => continuity.lags > 0),
        resynced: count(({ continuity }) => continuity.resyncs > 0),
        slowClosed: count((each) => !isOpen(each) && each.role === 'stalls'),
        slowLagged: count((each) => wasTold(each) && each.role === 'stalls'),
      },
    };
  }

  #hasReached({ continuity, project }: Follower): boolean {
    return continuity.hasReached(this.#positions[project] ?? {});
  }

  /** A copy that has moved on, because a peer turned idle, say, can't be judged. */
  #differs(follower: Follower): boolean {
    const { copy, continuity, project, convergedAt } = follower;
    const position = this.#positions[project];
    if (!copy || !position?.rows || convergedAt === position || continuity.isPast(position))
      return false;
    if (copy.equals(position.rows)) follower.convergedAt = position;
    return follower.convergedAt !== position;
  }

  #receive(follower: Follower, payload: Buffer): void {
    const digest = follower.copy
      ? this.#read(payload, this.#encoding)
      : this.#sharedDigest(follower, payload);
    follower.continuity.take(digest);
    if (digest.message) follower.copy?.take(digest.message);
    if (digest.reply) follower.stream?.send(digest.reply);
    this.#tally.bytes += payload.length;
    // With signals on, a change counts when its signal comes, which is after its patch.
    if (digest.sequence || !this.#isCounted) this.#deliver(follower, digest);
  }

  #deliver(follower: Follower, { event, stampsMs }: Digest): void {
    const seenMs = event === 'blackboard.snapshot' ? follower.newestStampMs : 0;
    const first = stampsMs.findIndex((stampMs) => stampMs > Math.max(seenMs, this.#sinceMs));
    if (first < 0) return;
    follower.newestStampMs = stampsMs.at(-1) as number;
    follower.deliveries += stampsMs.length - first;
    if (follower.role === 'stalls') return;

    const tally = this.#tally;
    const nowMs = (tally.lastDeliveryAtMs = stopwatchMs());
    // The time for which the run kept a socket away is not the server's.
    const latencyOf = (stampMs: number): number => nowMs - Math.max(stampMs, this.#connectedAtMs);
    tally.deliveries += stampsMs.length - first;
    tally.worstMs = Math.max(tally.worstMs, latencyOf(stampsMs[first] as number));
    this.#timeline.count(nowMs, stampsMs.length - first);
    if (follower.role !== 'decodes') return;
    for (const stampMs of stampsMs.slice(first)) this.#timeline.record(nowMs, latencyOf(stampMs));
  }

  #sharedDigest({ project }: Follower, payload: Buffer): Digest {
    const digests = this.#digests[project] as Map<string, { length: number; digest: Digest }>;
    const head = payload.toString('latin1', 0, HEAD_BYTES);
    const known = digests.get(head);
    if (known?.length === payload.length) return known.digest;
    if (digests.size * this.#digests.length >= REMEMBERED_DIGESTS) digests.clear();
    const digest = { ...this.#read(payload, this.#encoding), message: undefined };
    digests.set(head, { length: payload.length, digest });
    return digest;
  }
}

function streamPathOf({ scenario, frames, encoding, rival }: Plan, project: string): string {
  const { follow, brief } = SCENARIOS[scenario];
  const query = new URLSearchParams({ project, encoding });
  if (follow === 'events') return `/events/stream?${query}`;
  if (follow === 'blackboard') query.set('frames', frames);
  if (brief) query.set('brief', 'true');
  return rival?.path ?? `/events?follow=${follow}&${query}`;
}

function isOpen({ stream }: Follower): boolean {
  return stream?.isClosed === false;
}

function newTally(): Omit<Reception, 'timeline' | 'thread'> {
  return { deliveries: 0, bytes: 0, worstMs: 0, lastDeliveryAtMs: 0 };
}
