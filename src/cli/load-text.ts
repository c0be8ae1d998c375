import { ACTOR_NAMES } from '../contracts/actors.js';
import { STAGE_NAMES, STAGES } from '../contracts/counters.js';
import { megabytes, percent, type Percentiles, rounded } from '../load/figures.js';
import type { Work } from '../load/metrics.js';
import type { Plan } from '../load/plan.js';
import { clientLimit, faultLines, noticeLines, type Report } from '../load/report.js';
import { table } from './table.js';

/** Where a change's time went. */
export function workLines({ stages, bumpsPerWake, busy }: Work): string[] {
  const threads = ACTOR_NAMES.map((actor) => `${actor} ${percent(busy[actor])}`).join(', ');
  if (stages.wake.runs === 0) return ['Nothing was written meanwhile.', `Busy: ${threads}`];
  const totalMs = STAGE_NAMES.reduce((sum, stage) => sum + stages[stage].meanMs, 0);
  const rows = STAGE_NAMES.map((stage) => ({ stage, ...stages[stage] }));
  return [
    ...table(rows, {
      stage: ({ stage }) => stage,
      runs: ({ runs }) => rounded(runs),
      'mean ms': ({ runs, meanMs }) => (runs > 0 ? rounded(meanMs) : ''),
      share: ({ runs, meanMs }) => (runs > 0 ? percent(meanMs / totalMs) : ''),
      while: ({ stage }) => STAGES[stage],
    }),
    '',
    `Bumps per wake: ${rounded(bumpsPerWake)}`,
    `Busy: ${threads}`,
  ];
}

export function reportLines(report: Report, { url, slow }: Plan): string[] {
  const { changes, server, client } = report;
  const unanswered = changes.sent - changes.answered - changes.refused;
  const spreads = [
    { what: 'change to socket', ...report.latencyMs },
    { what: 'call to answer', ...report.callMs },
  ];
  const column = (name: keyof Percentiles) => (spread: Percentiles) =>
    Number.isNaN(spread[name]) ? '' : rounded(spread[name]);
  const faults = faultLines(report);
  const limit = clientLimit(report, url);
  return [
    `${rounded(changes.answered)} changes made ${rounded(report.deliveries)} deliveries in ${rounded(report.seconds)} s: ${rounded(report.deliveriesPerSecond)} a second${slow > 0 ? ', slow sockets apart' : ''}`,
    '',
    ...table(spreads, {
      ms: ({ what }) => what,
      p50: column('p50'),
      p95: column('p95'),
      p99: column('p99'),
      max: column('max'),
    }),
    '',
    ...(server
      ? [...workLines(server), '', serverLine(server, report)]
      : ['Server: its /metrics could not be read']),
    `Client: ${rounded(client.cores)} cores, its busiest thread ${percent(Math.max(...Object.values(client.busy)))} busy`,
    '',
    ...(changes.refused > 0
      ? [
          `Calls that failed: ${rounded(changes.refused)}, the first because ${changes.firstRefusal}`,
        ]
      : []),
    ...(unanswered > 0 ? [`Calls that were never answered: ${rounded(unanswered)}`] : []),
    ...(faults.length > 0 ? faults : ['No socket missed or repeated anything.']),
    ...noticeLines(report),
    ...(limit ? [limit] : []),
  ];
}

function serverLine(
  { cores, cpuSeconds, residentBytes }: NonNullable<Report['server']>,
  { deliveries }: Report,
): string {
  const each = deliveries > 0 ? `, ${rounded((cpuSeconds * 1e6) / deliveries)} µs a delivery` : '';
  const peakBytes = residentBytes.reduce((most, bytes) => Math.max(most, bytes));
  return `Server: ${rounded(cores)} cores${each}; ${megabytes(residentBytes[0] ?? 0)} at the start, ${megabytes(peakBytes)} at most`;
}
