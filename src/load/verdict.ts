// What held a run back. Each rule names a cause that it has seen, and the last looks where the time went.
import type { Costs, JournalGauges, StreamCost } from '../contracts/counters.js';
import { percent, rounded, size } from './figures.js';
import type { ThreadTime, Work } from './metrics.js';
import type { LockFigures } from './scenarios/scenario.js';
import { type Breakdown, committing, type Leg, LEGS } from './stages.js';

/** A time in which no change got through. */
export interface Stall {
  ms: number;
  /** What stood still for that long: this tool, the server as it or a client saw it, or only a part. */
  of: 'client' | 'process' | 'server' | 'calls' | 'streams';
}

export interface Evidence {
  server: Work | undefined;
  client?: Pick<Work, 'cores' | 'threadTimes'>;
  /** Of the machine, if the client and the server share one. */
  sharedCores?: number | undefined;
  /** Changes took so long that something must be named. */
  isSlow: boolean;
  breakdownMs: Breakdown;
  stall?: Stall | undefined;
  costs: Pick<Costs, 'seconds' | 'streams'>;
  /** The share of the turns that found no free agent. */
  skipped?: number;
  lock?: LockFigures | undefined;
  longestQueue?: JournalGauges['longestQueue'];
}

type Cause = 'lock' | 'stream' | 'readers' | 'stall' | 'network' | 'disk';

export interface Verdict {
  limit: Cause | 'server' | 'client' | 'machine' | 'none' | 'unknown';
  /** The first names the limit. Any others are further findings. */
  lines: string[];
}

type Finding = [limit: Verdict['limit'], words: string];
type Thread = ThreadTime & { side: 'server' | 'client'; name: string };

/** A latency that needs a cause, and a silence that is a stall. */
export const SLOW_MS = 100;
export const STALL_MS = 250;
const SATURATED = 0.85;
const STARVED = 0.25;
const LONG_QUEUE = 3;
/** A stage that takes less is not worth naming, whatever its share. */
const NOTICEABLE_MS = 10;
const HEAVY = { snapshotBytes: 50_000, bytesPerSecond: 2e6 };
const SHARE_BEHIND = 0.05;

export function verdictOf(evidence: Evidence): Verdict {
  const threads = (['server', 'client'] as const).flatMap((side) =>
    Object.entries(evidence[side]?.threadTimes ?? {})
      // The pool gives way to the other threads on purpose.
      .map(([name, time]) => ({
        side,
        name,
        ...time,
        ...(name.startsWith('pool-') && { waiting: 0 }),
      })),
  );
  const lock = ofLock(evidence);
  const [stream, thread] = [ofSnapshots(evidence), ofThreads(evidence, threads)];
  // Either of these leaves followers behind through no fault of theirs.
  const readers = stream || thread?.[0] === 'client' ? undefined : ofReaders(evidence);
  const others = [stream, thread ?? ofStall(evidence), ofWaiting(evidence), readers];
  // Hand-offs that are slow for want of something else are not the lock's fault.
  const isHandingOff = evidence.lock && evidence.lock.handingOff > evidence.lock.held;
  const findings = (isHandingOff ? [...others, lock] : [lock, ...others]).filter((it) => !!it);
  const [[limit, words] = ofTheRest(evidence, threads), ...further] = findings;
  const too = further.map(([, its]) => its.replace(/ (was|were) the limit/, ' $1 a limit too'));
  return { limit, lines: [words, ...too] };
}

/** What would make a stream cost less. */
export function remedyFor({ follow, frames, followers }: StreamCost): string {
  if (frames?.includes('snapshot'))
    return 'follow it with frames=patch, which sends only what changed';
  if (frames === 'patch,signals') return 'ask only for patch or for signals, if one will do';
  if (follow === 'events') return 'name only the kinds that are needed';
  return followers > 1 ? 'make smaller or fewer changes, or split the project' : '';
}

export function nameOfStream({ follow, frames }: StreamCost): string {
  return frames ? `${follow} (${frames})` : follow;
}

function ofLock({ lock, longestQueue, server }: Evidence): Finding | undefined {
  if (lock && lock.held + lock.handingOff >= SATURATED) {
    const remedy =
      lock.held >= lock.handingOff
        ? 'Hold it for less, or split it.'
        : 'Take it less often, or split it: a hand-off costs more than a hold.';
    return [
      'lock',
      `The lock was the limit: it was held ${percent(lock.held)} of the time and changing hands ${percent(lock.handingOff)}, with up to ${rounded(lock.longestQueue)} agents waiting. ${remedy}`,
    ];
  }
  if (!longestQueue || longestQueue.waiters < LONG_QUEUE) return undefined;
  const { waiters, wanted, project } = longestQueue;
  const waitMs = server?.calls.find((it) => it.operation === 'claims/acquire')?.waitingMeanMs;
  const wait = waitMs
    ? `A call that waited took ${rounded(waitMs)} ms on average`
    : 'None was served';
  return [
    'lock',
    `A claim was the limit: ${rounded(waiters)} agents queued for ${wanted} in project ${project}. ${wait}.`,
  ];
}

function ofSnapshots({ costs, breakdownMs }: Evidence): Finding | undefined {
  // While changes are quick, only a flood is worth naming.
  const heavy = HEAVY.bytesPerSecond * (sumOf(breakdownMs) < NOTICEABLE_MS ? 10 : 1);
  const large = costs.streams.filter(
    ({ frames, largestBytes }) =>
      frames?.includes('snapshot') && largestBytes >= HEAVY.snapshotBytes,
  );
  const stream = mostOf(large, ({ bytes }) => bytes);
  if (!stream || stream.bytes / costs.seconds < heavy) return undefined;
  return [
    'stream',
    `A stream was the limit: each change sent the whole board, of ${size(stream.largestBytes)}. ${costOf(stream, costs.seconds)}`,
  ];
}

function ofReaders({ costs }: Evidence): Finding | undefined {
  const stream = mostOf(costs.streams, ({ behind }) => behind);
  if (!stream?.behind || stream.behind < SHARE_BEHIND * stream.followers) return undefined;
  const { behind, followers, lagMs, project, bytes } = stream;
  return [
    'readers',
    `Slow readers were the limit: ${rounded(behind)} of the ${rounded(followers)} followers of ${nameOfStream(stream)} in project ${project} fell behind, by up to ${rounded(lagMs)} ms, while it sent ${size(bytes / costs.seconds)} a second. They hold no other follower back. Look at their programs and their connections.`,
  ];
}

/** A thread that had no time to spare: it would be at its limit with a core to itself, or lacked one. */
function ofThreads(evidence: Evidence, threads: Thread[]): Finding | undefined {
  const { server, costs, isSlow, breakdownMs } = evidence;
  const worker = mostOf(threads, ({ working }) => working);
  if (!worker) return undefined;
  const stream = mostOf(costs.streams, ({ bytes }) => bytes);
  const isHeavy = stream && stream.bytes / costs.seconds >= HEAVY.bytesPerSecond;
  const costliest = isHeavy ? ` ${costOf(stream, costs.seconds)}` : '';
  if (server?.machineCores && server.cores >= SATURATED * server.machineCores)
    return [
      'machine',
      `The server's cores were the limit: ${coresOf(server)}. Give it more.${costliest}`,
    ];
  // If most of the time passes on the client's side, it is behind whatever the server is given.
  const { late = 0, unseen = 0 } = breakdownMs;
  const isBehind = worker.side === 'client' && late + unseen > sumOf(breakdownMs) / 2;
  const waiting = Math.min(worker.waiting, isBehind ? worker.working : STARVED / 2);
  if (worker.working + waiting >= SATURATED) {
    if (worker.side === 'server')
      return ['server', `The server was the limit: ${timesOf(worker)}.${costliest}`];
    const remedy =
      worker.name === 'agents'
        ? 'Share the rate among several runs.'
        : 'Use more --threads, another machine, or a smaller --sample.';
    return ['client', `The client was the limit: ${timesOf(worker)}. ${remedy}`];
  }
  // On a busy machine even an idle thread waits for a core, which matters only if changes were slow.
  const starved = threads.filter(
    ({ working, waiting }) => (isSlow || working >= STARVED) && working + waiting >= SATURATED,
  );
  return ofStarved(evidence, starved);
}

function ofStarved(
  { server, client, sharedCores = Infinity }: Evidence,
  threads: Thread[],
): Finding | undefined {
  const thread = mostOf(threads, ({ waiting }) => waiting);
  if (!thread || thread.waiting < STARVED) return undefined;
  const used = [server && coresOf(server), client && `the client used ${rounded(client.cores)}`];
  const together = (server?.cores ?? 0) + (client?.cores ?? 0);
  const remedy =
    together >= (1 - STARVED) * sharedCores
      ? 'Run the client on another machine.'
      : 'Other programs, a CPU quota or too few cores kept it from more.';
  return [
    'machine',
    `The machine was the limit: ${timesOf(thread)}; ${used.filter(Boolean).join(', and ')}. ${remedy}`,
  ];
}

const STALLS: Record<Stall['of'], string> = {
  client: 'this tool itself stood still. It was paused, or its machine was',
  process: 'the whole server stood still. It was paused or swapped out, or its machine was',
  server:
    'the server read nothing. It was paused, swapped out or blocked, or the network dropped out',
  calls: 'calls went unanswered, while the gateway ran. Look for a slow sync or one long write',
  streams: 'calls were answered, but no frame came. Look for a long pass of the builder',
};

function ofStall({ stall }: Evidence): Finding | undefined {
  return (
    stall && ['stall', `A stall was the limit: for ${rounded(stall.ms)} ms ${STALLS[stall.of]}.`]
  );
}

/** The network and the disk take their time while every thread idles. */
function ofWaiting({ breakdownMs, server, isSlow }: Evidence): Finding | undefined {
  const { leg, timeMs, share, words } = longestLeg(breakdownMs);
  if (timeMs < NOTICEABLE_MS) return undefined;
  if (leg === 'network' && share >= 0.5)
    return [
      'network',
      `The network was the limit: ${words}. Move the clients nearer, or look for a proxy between.`,
    ];
  if (leg !== 'commit' || !server || (committing(server) < 0.5 && !isSlow)) return undefined;
  return [
    'disk',
    `The disk was the limit: a commit took ${rounded(server.stages.commit.meanMs)} ms, and one was under way ${percent(committing(server))} of the time. Put the store on a faster one.`,
  ];
}

const OWNERS: Partial<Record<Leg, Verdict['limit']>> = {
  late: 'client',
  network: 'network',
  queue: 'lock',
  commit: 'disk',
};

function ofTheRest(evidence: Evidence, threads: Thread[]): Finding {
  const { server, skipped, isSlow, breakdownMs } = evidence;
  const starved = isSlow && ofStarved(evidence, threads);
  if (starved) return starved;
  if (skipped)
    return [
      'client',
      `The client was the limit: ${percent(skipped)} of the turns found no free agent. Use more --writers.`,
    ];
  if (!server)
    return ['unknown', "The client was not the limit. The server's /metrics could not be read."];
  const { leg, timeMs, words } = longestLeg(breakdownMs);
  if (isSlow && (!leg || leg === 'unseen' || timeMs < NOTICEABLE_MS)) {
    const where = leg ? `; on average, ${words}` : '';
    return ['unknown', `Some changes or calls were slow, with no thread saturated${where}.`];
  }
  if (isSlow && leg) {
    const owner = OWNERS[leg] ?? 'server';
    return [owner, `The ${owner} was the limit, with no thread saturated: ${words}.`];
  }
  const thread = mostOf(threads, ({ working }) => working);
  return ['none', `No limit was reached${thread ? `: at most, ${timesOf(thread)}` : ''}.`];
}

function longestLeg(breakdownMs: Breakdown): {
  leg: Leg | undefined;
  timeMs: number;
  share: number;
  words: string;
} {
  const legs = Object.entries(breakdownMs) as [Leg, number][];
  const totalMs = sumOf(breakdownMs);
  const [leg, timeMs = 0] = mostOf(legs, ([, timeMs]) => timeMs) ?? [];
  const words = `of a change's ${rounded(totalMs)} ms, ${rounded(timeMs)} pass while ${leg && LEGS[leg]}`;
  return { leg, timeMs, share: timeMs / totalMs, words };
}

function sumOf(breakdownMs: Breakdown): number {
  return Object.values(breakdownMs).reduce((sum, timeMs) => sum + timeMs, 0);
}

function costOf(stream: StreamCost, seconds: number): string {
  const { project, followers, bytes } = stream;
  const remedy = remedyFor(stream);
  return `In project ${project}, ${nameOfStream(stream)} sent ${size(bytes / seconds)} a second to ${rounded(followers)} followers${remedy && `: ${remedy}`}.`;
}

export function coresOf({ cores, machineCores }: Work): string {
  const its = machineCores ? `of its ${machineCores} ` : '';
  return `the server used ${rounded(cores)} ${its}${machineCores === 1 ? 'core' : 'cores'}`;
}

function timesOf({ side, name, working, waiting, isEstimate }: Thread): string {
  const about = isEstimate ? 'about ' : '';
  return `the ${side}'s ${name} thread worked ${about}${percent(working)} of the time and waited for a core ${about}${percent(waiting)}`;
}

function mostOf<Item>(items: Item[], figure: (item: Item) => number): Item | undefined {
  return items.toSorted((left, right) => figure(right) - figure(left))[0];
}
