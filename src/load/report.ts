// What a measurement yields, and whether it passes.
import { availableParallelism } from 'node:os';
import { isLoopback } from '../protocol/routes.js';
import { type Interval, percent, type Percentiles, rounded } from './figures.js';
import type { Faults, Notices } from './followers.js';
import type { Work } from './metrics.js';
import type { Check, LockFigures } from './scenarios/scenario.js';
import { type Verdict, verdictOf } from './verdict.js';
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
  callMs: Percentiles;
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
  server: (Work & { residentBytes: number[] }) | undefined;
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

/** A run that timed nothing misses any threshold, and so does one that spared itself the load. */
export function thresholdMiss(report: Report, maxP99Ms: number): string | undefined {
  const { p99 } = report.latencyMs;
  if (p99 <= maxP99Ms) {
    const share = skippedShare(report);
    if (share === 0) return undefined;
    return `Missed the rate: ${percent(share)} of the turns found no free agent`;
  }
  const measured = Number.isNaN(p99) ? 'no change was timed' : `it was ${rounded(p99)} ms`;
  return `Missed the threshold of ${rounded(maxP99Ms)} ms for p99: ${measured}`;
}

/** Less than a hundredth counts as none. */
function skippedShare({ changes: { sent, skipped } }: Report): number {
  const share = skipped / (sent + skipped);
  return share > 0.01 ? share : 0;
}

export function verdictOfRun(report: Report, url: string): Verdict {
  const isLocal = isLoopback(new URL(url).hostname);
  return verdictOf({
    ...report,
    skipped: skippedShare(report),
    sharedCores: isLocal ? availableParallelism() : undefined,
  });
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
