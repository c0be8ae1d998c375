import { availableParallelism } from 'node:os';
import { isLoopback } from '../common/hosts.js';
import { percent, type Percentiles, rounded } from './figures.js';
import type { Faults, Notices } from './followers.js';
import type { Work } from './metrics.js';
import type { Written } from './writers.js';

export interface Report {
  /** From the first write to the last delivery. */
  seconds: number;
  changes: Pick<Written, 'sent' | 'answered' | 'refused' | 'firstRefusal'>;
  /** One change that reached one socket. Slow sockets don't count. */
  deliveries: number;
  deliveriesPerSecond: number;
  bytesPerDelivery: number;
  /** The percentiles are the sample's, and `max` is of all sockets but the slow ones. */
  latencyMs: Percentiles;
  callMs: Percentiles;
  faults: Faults;
  notices: Notices;
  client: { cores: number; busy: { sockets: number; writers: number } };
  /** `residentBytes` is read before, once a second, and after. */
  server: (Work & { residentBytes: number[] }) | undefined;
}

const SATURATED = 0.9;

const FAULT_WORDS: Record<keyof Faults, string> = {
  missed: 'missed something',
  repeated: 'got something twice',
  behind: 'never got to the end of the stream',
  closed: 'lost the connection',
};
const NOTICE_WORDS: Record<keyof Notices, string> = {
  lagged: 'lagged, and were told so',
  resynced: 'had to resync, and were told so',
  slowClosed: 'stalled until the server closed them',
};

/** What went wrong with the streams. Empty if nothing did. */
export function faultLines({ faults }: Pick<Report, 'faults'>): string[] {
  return countLines(faults, FAULT_WORDS);
}

/** Whether every change was answered, and no stream had a fault. */
export function isSound(report: Report): boolean {
  return faultLines(report).length === 0 && report.changes.answered === report.changes.sent;
}

/** Says so if the figures show the limit of this tool, or of a shared machine, and not the server's. */
export function clientLimit(
  { client, server }: Pick<Report, 'client' | 'server'>,
  url: string,
  cores = availableParallelism(),
): string | undefined {
  const { sockets, writers } = client.busy;
  const isLocal = isLoopback(new URL(url).hostname);
  if (sockets >= SATURATED) {
    const remedy = isLocal ? 'more --threads, or another machine' : 'more --threads or machines';
    return `The client was the limit: a thread of sockets was ${percent(sockets)} busy. Use ${remedy}, or a smaller --sample.`;
  }
  if (writers >= SATURATED) {
    return `The client was the limit: the writers' thread was ${percent(writers)} busy. Share the rate among several runs.`;
  }
  if (!isLocal || client.cores + (server?.cores ?? 0) < SATURATED * cores) return undefined;
  return `The machine was the limit: the client took ${rounded(client.cores)} of its ${cores} cores from the server. Run the client on another.`;
}

export function noticeLines({ notices }: Report): string[] {
  return countLines(notices, NOTICE_WORDS);
}

function countLines<Name extends string>(
  counts: Record<Name, number>,
  words: Record<Name, string>,
): string[] {
  return (Object.keys(words) as Name[])
    .filter((name) => counts[name] > 0)
    .map((name) => `Sockets that ${words[name]}: ${rounded(counts[name])}`);
}
