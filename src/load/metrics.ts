// What a process and its threads did, from the server's /metrics or from this one's own clocks.
import { performance } from 'node:perf_hooks';
import { requestHttp } from '#transport';
import { headersOf } from '../client/http.js';
import { causeOf, refusalFromHttp, unreachable } from '../client/refusal.js';
import { getOrCreate } from '../common/collections.js';
import { ACTOR_NAMES, type ActorName } from '../contracts/actors.js';
import { type Stage, STAGE_NAMES } from '../contracts/counters.js';
import { schedulerTimes } from '../contracts/threads.js';
import type { Target } from './plan.js';

/** One scrape of `/metrics`. */
export interface Scrape {
  atMs: number;
  residentBytes: number;
  /** By name, with any labels as they are written there. */
  values: Map<string, number>;
}

/** What a server did between two readings. */
export interface Work {
  seconds: number;
  cpuSeconds: number;
  cores: number;
  passes: number;
  bumpsPerWake: number;
  stages: Record<Stage, { runs: number; meanMs: number }>;
  /** The share of the time in which each actor's event loop had work, with a core or without. */
  busy: Record<ActorName, number>;
  threadTimes: Record<string, ThreadTime>;
  /** How many the server may use, if it says. */
  machineCores: number | undefined;
  calls: CallFigures[];
}

/** The calls of one operation. */
export interface CallFigures {
  operation: string;
  outcomes: Record<string, number>;
  /** Of those that did not ask to wait, and of those that did. */
  meanMs: number;
  waitingMeanMs: number;
}

const HISTOGRAMS = {
  changes: 'boardcast_change_to_socket_seconds',
  calls: 'boardcast_call_duration_seconds',
  waits: 'boardcast_waiting_call_duration_seconds',
};

const ANSWER_WITHIN_MS = 10_000;

/** Returns the body of a success. With a `body` it is a POST, which is given `waitMs` longer. */
export async function request(
  target: Target,
  path: string,
  body?: string,
  waitMs = 0,
): Promise<string> {
  const signal = AbortSignal.timeout(ANSWER_WITHIN_MS + waitMs);
  const method = body === undefined ? 'GET' : 'POST';
  const headers = { ...headersOf(target), 'content-type': 'application/json' };
  const response = await requestHttp(target.url + path, { method, headers, body, signal }).catch(
    (error: unknown) => {
      throw unreachable(target.url, signal.aborted ? 'no answer in time' : causeOf(error));
    },
  );
  if (response.status !== 200) throw refusalFromHttp(target.url, response.status, response.body);
  return response.body;
}

export async function readMetrics(target: Target): Promise<Scrape> {
  const text = await request(target, '/metrics');
  const lines = text.matchAll(/^([^#\s]\S*) (\S+)$/gm);
  const values = new Map(Array.from(lines, ([, name = '', value]) => [name, Number(value)]));
  const residentBytes = values.get('process_resident_memory_bytes');
  if (residentBytes === undefined) throw refusalFromHttp(target.url, 200, '');
  return { atMs: performance.now(), residentBytes, values };
}

/** `busy` takes the place of the event loops' own figures. */
export function workBetween(before: Scrape, after: Scrape, busy?: Record<string, number>): Work {
  const growth = growthBetween(before, after);
  const seconds = (after.atMs - before.atMs) / 1000;
  const cpuSeconds = growth('process_cpu_seconds_total');
  const stages = tabulate(STAGE_NAMES, (stage) => {
    const runs = growth(`boardcast_stage_runs_total{stage="${stage}"}`);
    const totalMs = growth(`boardcast_stage_seconds_total{stage="${stage}"}`) * 1000;
    return { runs, meanMs: totalMs / Math.max(1, runs) };
  });
  const loops = tabulate(
    ACTOR_NAMES,
    (actor) =>
      busy?.[actor] ??
      Math.min(1, growth(`boardcast_busy_seconds_total{actor="${actor}"}`) / seconds),
  );
  const times: Record<string, OwnTime> = {};
  for (const [name, share] of Object.entries({ ...loops, ...busy })) times[name] = { busy: share };
  for (const [name = ''] of labelsOf(after, 'boardcast_thread_running_seconds_total')) {
    const share = (of: string): number =>
      growth(`boardcast_thread_${of}_seconds_total{thread="${name}"}`) / seconds;
    const [working, waiting] = [share('running'), share('waiting')];
    // A thread of the pool that ended earlier keeps its total.
    if (times[name] || working > 0)
      times[name] = { busy: working + waiting, ...times[name], working, waiting };
  }
  return {
    seconds,
    cpuSeconds,
    cores: cpuSeconds / seconds,
    passes: growth('boardcast_snapshot_reads_total'),
    bumpsPerWake: growth('boardcast_bumps_total') / Math.max(1, stages.wake.runs),
    stages,
    busy: loops,
    threadTimes: threadTimesOf(times, cpuSeconds / seconds),
    machineCores: after.values.get('boardcast_cores'),
    calls: callsBetween(before, after),
  };
}

function callsBetween(before: Scrape, after: Scrape): CallFigures[] {
  const growth = growthBetween(before, after);
  const calls = new Map<string, CallFigures>();
  for (const [operation = '', outcome = ''] of labelsOf(after, 'boardcast_calls_total')) {
    const count = growth(`boardcast_calls_total{operation="${operation}",outcome="${outcome}"}`);
    if (count === 0) continue;
    const meanOf = (name: string): number =>
      (growth(`${name}_sum{operation="${operation}"}`) * 1000) /
      growth(`${name}_count{operation="${operation}"}`);
    const means = { meanMs: meanOf(HISTOGRAMS.calls), waitingMeanMs: meanOf(HISTOGRAMS.waits) };
    getOrCreate(calls, operation, (): CallFigures => ({
      operation,
      outcomes: {},
      ...means,
    })).outcomes[outcome] = count;
  }
  return [...calls.values()];
}

/** How much one of the server's histograms has gained, over all its labels. */
export function histogramBetween(
  before: Scrape,
  after: Scrape,
  which: keyof typeof HISTOGRAMS,
): { count: number; percentileMs: (percentile: number) => number } {
  const growth = growthBetween(before, after);
  const upTo = new Map<number, number>();
  for (const name of after.values.keys()) {
    if (!name.startsWith(`${HISTOGRAMS[which]}_bucket`)) continue;
    const boundMs = Number(/le="([^"]*)"/.exec(name)?.[1]?.replace('+Inf', 'Infinity')) * 1000;
    upTo.set(boundMs, (upTo.get(boundMs) ?? 0) + growth(name));
  }
  const count = upTo.get(Infinity) ?? 0;
  // As Prometheus has it: evenly spread within a bucket.
  const percentileMs = (percentile: number): number => {
    const rank = (count * percentile) / 100;
    let [lowMs, below] = [0, 0];
    for (const [boundMs, within] of count > 0 ? upTo : []) {
      if (boundMs === Infinity) return lowMs;
      if (within >= rank) return lowMs + ((boundMs - lowMs) * (rank - below)) / (within - below);
      [lowMs, below] = [boundMs, within];
    }
    return Number.NaN;
  };
  return { count, percentileMs };
}

/** A count that has fallen began again from nothing, with its actor. */
function growthBetween(before: Scrape, after: Scrape): (name: string) => number {
  return (name) => {
    const [from, to] = [before.values.get(name) ?? 0, after.values.get(name) ?? 0];
    return to < from ? to : to - from;
  };
}

/** The values of the labels of each series of a metric. */
function labelsOf({ values }: Scrape, metric: string): string[][] {
  return [...values.keys()]
    .filter((name) => name.startsWith(`${metric}{`))
    .map((name) => Array.from(name.matchAll(/"([^"]*)"/g), ([, value = '']) => value));
}

/** Shares of the time. An event loop that is never idle may be working, or waiting for a core. */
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

function tabulate<Key extends string, Value>(
  keys: readonly Key[],
  valueOf: (key: Key) => Value,
): Record<Key, Value> {
  return Object.fromEntries(keys.map((key) => [key, valueOf(key)])) as Record<Key, Value>;
}
