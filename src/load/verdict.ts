// What held a run back. An event loop that is never idle may be working, or waiting for a core.
import { performance } from 'node:perf_hooks';
import type { JournalGauges } from '../contracts/counters.js';
import { schedulerTimes } from '../contracts/threads.js';
import { percent, rounded } from './figures.js';
import type { Work } from './metrics.js';
import type { LockFigures } from './scenarios/scenario.js';

/** Shares of the time. */
export interface ThreadTime {
  /** Its event loop was not idle. */
  busy: number;
  working: number;
  /** It had work, and no core. */
  waiting: number;
  /** The system doesn't say, so the process's CPU time was shared out among the busy threads. */
  isEstimate: boolean;
}

export type OwnTime = Pick<ThreadTime, 'busy'> & Partial<ThreadTime>;

/** Returns a function that tells how the calling thread has fared since. */
export function timeOwnThread(): () => OwnTime {
  const [loop, before] = [performance.eventLoopUtilization(), schedulerTimes()];
  const startMs = performance.now();
  return () => {
    const busy = performance.eventLoopUtilization(loop).utilization;
    const [after, seconds] = [schedulerTimes(), (performance.now() - startMs) / 1000];
    if (!before || !after) return { busy };
    const working = (after.runningSeconds - before.runningSeconds) / seconds;
    return { busy, working, waiting: (after.waitingSeconds - before.waitingSeconds) / seconds };
  };
}

/** The threads of a process can't have worked for longer than it had `cores`. */
export function threadTimesOf(
  threads: Record<string, OwnTime>,
  cores: number,
): Record<string, ThreadTime> {
  const wanted = Object.values(threads).reduce((sum, { busy }) => sum + busy, 0);
  const granted = wanted > cores ? cores / wanted : 1;
  const complete = ({ busy, working, waiting }: OwnTime): ThreadTime => ({
    busy,
    working: Math.min(1, working ?? busy * granted),
    waiting: Math.min(1, waiting ?? busy * (1 - granted)),
    isEstimate: working === undefined,
  });
  return Object.fromEntries(Object.entries(threads).map(([name, time]) => [name, complete(time)]));
}

export interface Evidence {
  server: Pick<Work, 'cores' | 'threadTimes' | 'stages' | 'seconds' | 'calls'> | undefined;
  client?: Pick<Work, 'cores' | 'threadTimes'>;
  /** Of the machine, if the client and the server share one. */
  sharedCores?: number | undefined;
  /** The share of the turns that found no free agent. */
  skipped?: number;
  lock?: LockFigures | undefined;
  longestQueue?: JournalGauges['longestQueue'];
}

export interface Verdict {
  limit: 'lock' | 'server' | 'client' | 'machine' | 'disk' | 'none' | 'unknown';
  /** The first names the limit. Any others are further findings. */
  lines: string[];
}

type Finding = [limit: Verdict['limit'], words: string];
type Named = ThreadTime & { side: 'server' | 'client'; name: string };

const SATURATED = 0.85;
const STARVED = 0.25;
const LONG_QUEUE = 3;

export function verdictOf(evidence: Evidence): Verdict {
  const threads = (['server', 'client'] as const).flatMap((side) =>
    Object.entries(evidence[side]?.threadTimes ?? {}).map(([name, time]) => ({
      side,
      name,
      ...time,
    })),
  );
  const findings = [
    ofLock(evidence) ?? ofQueue(evidence),
    ofWorker(threads) ?? ofCores(evidence, threads) ?? ofDisk(evidence) ?? ofBlocked(threads),
  ].filter((finding) => finding !== undefined);
  // Hand-offs that are slow for want of something else are not the lock's fault.
  if (evidence.lock && evidence.lock.handingOff > evidence.lock.held) findings.reverse();
  const [[limit, words] = ofNothing(evidence, threads), ...others] = findings;
  const further = others.map(([, its]) => its.replace(' was the limit', ' was a limit too'));
  return { limit, lines: [words, ...further] };
}

function ofLock({ lock }: Evidence): Finding | undefined {
  if (!lock || lock.held + lock.handingOff < SATURATED) return undefined;
  const remedy =
    lock.held >= lock.handingOff
      ? 'Hold it for less, or split it.'
      : 'Take it less often, or split it: a hand-off costs more than a hold.';
  return [
    'lock',
    `The lock was the limit: it was held ${percent(lock.held)} of the time and changing hands ${percent(lock.handingOff)}, with up to ${rounded(lock.longestQueue)} agents waiting. ${remedy}`,
  ];
}

function ofQueue({ longestQueue, server }: Evidence): Finding | undefined {
  if (!longestQueue || longestQueue.waiters < LONG_QUEUE) return undefined;
  const { waiters, wanted, project } = longestQueue;
  const callsOf = (name: string): Work['calls'][number] | undefined =>
    server?.calls.find(({ operation }) => operation === name);
  const [waitMs, releaseMs] = [
    callsOf('claims/acquire')?.waitingMeanMs,
    callsOf('claims/release')?.meanMs,
  ];
  const times = [
    waitMs && ` A call that waited took ${rounded(waitMs)} ms on average.`,
    releaseMs
      ? ` The server needed ${rounded(releaseMs)} ms for a release.`
      : ' Nothing was released.',
  ];
  return [
    'lock',
    `A claim was the limit: ${rounded(waiters)} agents queued for ${wanted} in project ${project}.${times.filter(Boolean).join('')}`,
  ];
}

/** A thread that would be at its limit even with a core to itself. */
function ofWorker(threads: Named[]): Finding | undefined {
  const thread = mostOf(threads, ({ working }) => working);
  if (!thread || thread.working + Math.min(thread.waiting, STARVED / 2) < SATURATED)
    return undefined;
  if (thread.side === 'server') return ['server', `The server was the limit: ${timesOf(thread)}.`];
  const remedy =
    thread.name === 'agents'
      ? 'Share the rate among several runs.'
      : 'Use more --threads, another machine, or a smaller --sample.';
  return ['client', `The client was the limit: ${timesOf(thread)}. ${remedy}`];
}

function ofCores({ server, client, sharedCores }: Evidence, threads: Named[]): Finding | undefined {
  // The pool gives way to the other threads on purpose.
  const thread = mostOf(
    threads.filter(({ name }) => !name.startsWith('pool-')),
    ({ waiting }) => waiting,
  );
  const used = (server?.cores ?? 0) + (client?.cores ?? 0);
  const isFull = sharedCores !== undefined && used >= SATURATED * sharedCores;
  if (!thread || (thread.waiting < STARVED && !isFull)) return undefined;
  const { side } = thread;
  const had =
    sharedCores !== undefined && client && server
      ? `The server had ${rounded(server.cores)} of its ${sharedCores} cores and the client ${rounded(client.cores)}`
      : `The ${side} had ${rounded({ server, client }[side]?.cores ?? 0)} cores`;
  const remedy = isFull
    ? '. Run the client on another machine.'
    : '. Other programs, a CPU quota or too few cores kept it from more.';
  return ['machine', `The machine was the limit: ${timesOf(thread)}. ${had}${remedy}`];
}

function ofDisk({ server }: Evidence): Finding | undefined {
  if (!server) return undefined;
  const { runs, meanMs } = server.stages.commit;
  const share = (runs * meanMs) / 1000 / server.seconds;
  if (share < SATURATED) return undefined;
  return [
    'disk',
    `The disk was the limit: a commit was under way ${percent(Math.min(1, share))} of the time, and each took ${rounded(meanMs)} ms. Writes wait for the one before, and share the next.`,
  ];
}

function ofBlocked(threads: Named[]): Finding | undefined {
  const thread = mostOf(threads, ({ busy }) => busy);
  if (!thread || thread.busy < SATURATED) return undefined;
  const cause =
    'For the rest it was blocked, on other threads or in the kernel, or a virtual machine was paused';
  return [
    thread.side,
    `The ${thread.side} was the limit: ${timesOf(thread)}, but was busy ${percent(thread.busy)}. ${cause}.`,
  ];
}

function ofNothing({ server, skipped }: Evidence, threads: Named[]): Finding {
  if (skipped)
    return [
      'client',
      `The client was the limit: ${percent(skipped)} of the turns found no free agent. Use more --writers.`,
    ];
  if (!server)
    return ['unknown', "The client was not the limit. The server's /metrics could not be read."];
  const thread = mostOf(threads, ({ working, waiting }) => working + waiting);
  return ['none', `No limit was reached${thread ? `: at most, ${timesOf(thread)}` : ''}.`];
}

function timesOf({ side, name, working, waiting, isEstimate }: Named): string {
  const about = isEstimate ? 'about ' : '';
  return `the ${side}'s ${name} thread worked ${about}${percent(working)} of the time and waited for a core ${about}${percent(waiting)}`;
}

function mostOf(threads: Named[], figure: (thread: Named) => number): Named | undefined {
  return threads.toSorted((left, right) => figure(right) - figure(left))[0];
}
