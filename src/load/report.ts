// What a measurement yields, and whether it passes.
import { availableParallelism } from 'node:os';
import type { StreamCost } from '../contracts/counters.js';
import { isLoopback } from '../protocol/routes.js';
import { type Interval, type Percentiles, rounded } from './figures.js';
import type { Faults, Notices } from './followers.js';
import type { Work } from './metrics.js';
import type { Check, LockFigures } from './scenarios/scenario.js';
import type { Breakdown } from './stages.js';
import { SLOW_MS, type Stall, STALL_MS, type Verdict, verdictOf } from './verdict.js';
import type { Changes } from './writers.js';

export interface Report {
  /** From the first write to the last delivery. */
  seconds: number;
  changes: Changes;
  /** One change that reached one socket. Slow sockets don't count. */
  deliveries: number;
  deliveriesPerSecond: number;
  bytesPerDelivery: number;
  /** The percentiles are the sample's, and `max` is of all sockets but the slow ones. */
  latencyMs: Percentiles;
  /** Of the mean latency. */
  breakdownMs: Breakdown;
  callMs: Percentiles;
  /** From when a turn was due until it was sent. */
  lateMs: Percentiles;
  /** Round trips that the server only has to read. */
  pingMs: Percentiles;
  /** The longest time in which a change was on its way, and none arrived. */
  silenceMs: number;
  scenarios: Record<string, { turns: number; callMs: Percentiles }>;
  streams: StreamCost[];
  curves: Record<'percentiles' | 'latencyMs' | 'callMs', number[]>;
  timeline: Record<'deliveries' | 'calls', Interval[]>;
  faults: Faults;
  notices: Notices;
  checks: Check[];
  lock: LockFigures | undefined;
  /** From when the cut sockets began to come back until all were live. */
  resumeMs: number | undefined;
  client: Pick<Work, 'cores' | 'threadTimes'> & { busy: { sockets: number; writers: number } };
  /** `residentBytes` is read before, once a second, and after. */
  server: (Work & { residentBytes: number[]; peakBytes: number }) | undefined;
}

const FAULT_WORDS: Record<keyof Faults, string> = {
  missed: 'missed something',
  repeated: 'got something twice',
  behind: 'never got to the end of the stream',
  closed: 'lost the connection',
  diverged: "ended with a board that is not the server's",
};
const NOTICE_WORDS = {
  lagged: 'lagged, and were told so',
  resynced: 'had to resync, and were told so',
  slowClosed: 'stalled until the server closed them',
  retried: 'could not connect at once, and tried again',
};

/** All that fails a run, whatever its thresholds. Empty if nothing does. */
export function failureLines({ faults, checks, changes }: Report): string[] {
  const { sent, answered, refused, firstRefusal } = changes;
  const unanswered = sent - answered - refused;
  return [
    refused > 0 && `Calls that failed: ${rounded(refused)}, the first because ${firstRefusal}`,
    unanswered > 0 && `Calls that were never answered: ${rounded(unanswered)}`,
    ...countLines(faults, FAULT_WORDS),
    ...checks.map(
      ({ promise, broken }) => broken > 0 && `Broken promise, ${promise}: ${rounded(broken)}`,
    ),
  ].filter((line) => line !== false);
}

/** Whether the server did something wrong, which being overloaded does not excuse. */
export function breaksPromise({ faults, checks }: Report): boolean {
  return (
    faults.missed + faults.repeated + faults.diverged > 0 || checks.some(({ broken }) => broken > 0)
  );
}

export function noticeLines({ notices }: Report): string[] {
  return countLines(notices, NOTICE_WORDS);
}

/** Less than a hundredth counts as none. */
export function skippedShare({ changes: { sent, skipped } }: Report): number {
  const share = skipped / (sent + skipped);
  return share > 0.01 ? share : 0;
}

export function verdictOfRun(report: Report, url: string, hasMissed = false): Verdict {
  return verdictOf({
    ...report,
    sharedCores: isLoopback(new URL(url).hostname) ? availableParallelism() : undefined,
    isSlow: hasMissed || report.latencyMs.p99 >= SLOW_MS || report.callMs.p99 >= SLOW_MS,
    stall: stallOf(report),
    costs: report,
    skipped: skippedShare(report),
  });
}

/** A silence counts if it is far longer than a quick change takes, and long enough to show in p99. */
function stallOf(report: Report): Stall | undefined {
  const { silenceMs, pingMs, lateMs, callMs, latencyMs, curves, lock, deliveries } = report;
  const pingsMs = pingMs.max - pingMs.min || 0;
  // A held lock, sockets that are away and a script without stamps are silent too. Then the pings tell.
  const isTimed = !lock && report.resumeMs === undefined && deliveries > 0;
  if (isTimed && silenceMs < 4 * (curves.latencyMs[0] ?? 0)) return undefined;
  const ms = isTimed ? silenceMs : Math.max(pingsMs, lateMs.max || 0);
  if (ms < STALL_MS || (ms < 4 * STALL_MS && latencyMs.p99 < ms / 4)) return undefined;
  const suspects = [
    ['client', lateMs.max],
    ['server', pingsMs],
    ['calls', callMs.max],
  ] as const;
  return { ms, of: suspects.find(([, itsMs]) => itsMs >= ms / 2)?.[0] ?? 'streams' };
}

/** Says so if the figures show the limit of this tool, or of a machine, and not the server's. */
export function clientLimit(report: Report, url: string): string | undefined {
  const { limit, lines } = verdictOfRun(report, url);
  return limit === 'client' || limit === 'machine' ? lines[0] : undefined;
}

function countLines<Name extends string>(
  counts: NoInfer<Record<Name, number>>,
  words: Record<Name, string>,
): string[] {
  return (Object.keys(words) as Name[])
    .filter((name) => counts[name] > 0)
    .map((name) => `Sockets that ${words[name]}: ${rounded(counts[name])}`);
}
