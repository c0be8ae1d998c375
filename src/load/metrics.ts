import { requestHttp } from '#transport';
import { headersOf } from '../client/http.js';
import { causeOf, refusalFromHttp, unreachable } from '../client/refusal.js';
import { ACTOR_NAMES, type ActorName } from '../contracts/actors.js';
import { type Stage, STAGE_NAMES } from '../contracts/counters.js';
import type { Target } from './plan.js';

/** One scrape of `/metrics`. */
export interface Reading {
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
  /** The share of the time in which each actor's thread was working. */
  busy: Record<ActorName, number>;
}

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

export async function readMetrics(target: Target): Promise<Reading> {
  const text = await request(target, '/metrics');
  const lines = text.matchAll(/^([^#\s]\S*) (\S+)$/gm);
  const values = new Map(Array.from(lines, ([, name = '', value]) => [name, Number(value)]));
  const residentBytes = values.get('process_resident_memory_bytes');
  if (residentBytes === undefined) throw refusalFromHttp(target.url, 200, '');
  return { atMs: performance.now(), residentBytes, values };
}

export function workBetween(before: Reading, after: Reading): Work {
  const growth = (name: string): number =>
    (after.values.get(name) ?? 0) - (before.values.get(name) ?? 0);
  const seconds = (after.atMs - before.atMs) / 1000;
  const cpuSeconds = growth('process_cpu_seconds_total');
  const stages = tabulate(STAGE_NAMES, (stage) => {
    const runs = growth(`boardcast_stage_runs_total{stage="${stage}"}`);
    const totalMs = growth(`boardcast_stage_seconds_total{stage="${stage}"}`) * 1000;
    return { runs, meanMs: totalMs / Math.max(1, runs) };
  });
  return {
    seconds,
    cpuSeconds,
    cores: cpuSeconds / seconds,
    passes: growth('boardcast_snapshot_reads_total'),
    bumpsPerWake: growth('boardcast_bumps_total') / Math.max(1, stages.wake.runs),
    stages,
    busy: tabulate(ACTOR_NAMES, (actor) =>
      Math.min(1, growth(`boardcast_busy_seconds_total{actor="${actor}"}`) / seconds),
    ),
  };
}

function tabulate<Key extends string, Value>(
  keys: readonly Key[],
  valueOf: (key: Key) => Value,
): Record<Key, Value> {
  return Object.fromEntries(keys.map((key) => [key, valueOf(key)])) as Record<Key, Value>;
}
