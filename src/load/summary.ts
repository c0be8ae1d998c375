// A run or a profile in words and tables, which a terminal and a report both show.
import { STAGE_NAMES, STAGES } from '../contracts/counters.js';
import { LIMITS } from '../protocol/limits.js';
import { summarize } from '../report/cpu-profile.js';
import type { Section } from '../report/html.js';
import type { Comparison } from './baseline.js';
import { megabytes, percent, type Percentiles, rounded } from './figures.js';
import type { Work } from './metrics.js';
import { type Plan, rolesOf } from './plan.js';
import type { ServerProfile } from './profile.js';
import { failureLines, noticeLines, type Report } from './report.js';
import { SCENARIOS } from './scenarios/index.js';
import type { Search } from './search.js';

export function runSections(report: Report, plan: Plan): Section[] {
  const { server, client, lock, deliveries } = report;
  const timed = {
    'change to socket': report.latencyMs,
    'call to answer': report.callMs,
    ...(lock && { 'wait for the lock': lock.waitMs, 'hand-off': lock.handOffMs }),
  };
  const peakBytes = server?.residentBytes.reduce((most, bytes) => Math.max(most, bytes)) ?? 0;
  const each =
    server && deliveries > 0
      ? `, ${rounded((server.cpuSeconds * 1e6) / deliveries)} µs a delivery`
      : '';
  return [
    { title: 'Throughput', lines: throughputLines(report, plan) },
    {
      title: 'Latency',
      rows: Object.entries(timed).map(([what, its]) => percentileRow(what, its)),
    },
    ...(server ? [stageSection(server)] : []),
    {
      title: 'Threads',
      rows: [...threadRows(server?.threadTimes), ...threadRows(client.threadTimes, "client's ")],
      lines: [
        server
          ? `Server: ${rounded(server.cores)} cores${each}; ${megabytes(server.residentBytes[0] ?? 0)} at the start, ${megabytes(peakBytes)} at most`
          : 'Server: its /metrics could not be read',
        `Client: ${rounded(client.cores)} cores`,
      ],
    },
    { title: 'Checks', lines: checkLines(report, plan) },
  ];
}

function throughputLines(report: Report, { scenario, slow, sockets, overlap }: Plan): string[] {
  const {
    changes: { answered, conflicts, skipped },
    seconds,
    lock,
    resumeMs,
  } = report;
  return [
    `${rounded(answered - conflicts)} changes made ${rounded(report.deliveries)} deliveries in ${rounded(seconds)} s: ${rounded(report.deliveriesPerSecond)} a second${slow > 0 ? ', slow sockets apart' : ''}`,
    scenario === 'claims' &&
      `Claims that met a holder: ${rounded(conflicts)} of ${rounded(answered)}, with ${percent(overlap)} on paths that overlap`,
    lock && `Hand-offs: ${rounded(lock.handOffs)}, or ${rounded(lock.handOffs / seconds)} a second`,
    lock &&
      `Turns of an agent: ${rounded(lock.fewestTurns)} to ${rounded(lock.mostTurns)}; fairness ${rounded(lock.fairness)}, where 1 is even`,
    resumeMs &&
      `${rounded(sockets)} sockets were cut, and all were live ${rounded(resumeMs)} ms after they began to return`,
    skipped > 0 && `Turns that were skipped, since no agent was free: ${rounded(skipped)}`,
  ].filter((line) => typeof line === 'string');
}

function checkLines(report: Report, plan: Plan): string[] {
  const { faults, checks, notices } = report;
  const { follow } = SCENARIOS[plan.scenario];
  const isWhole = Object.values(faults).every((count) => count === 0);
  const hasBoards = follow === 'tickets' || (follow === 'blackboard' && plan.frames !== 'signals');
  const kept = [
    ...(isWhole && hasBoards ? ['the boards converge'] : []),
    ...checks.filter(({ broken }) => broken === 0).map(({ promise }) => promise),
  ];
  const hasNoLag = plan.slow > 0 && notices.slowLagged + notices.slowClosed === 0;
  return [
    ...failureLines(report),
    ...(isWhole ? ['No socket missed or repeated anything.'] : []),
    ...(kept.length > 0 ? [`Kept: ${kept.join('; ')}.`] : []),
    ...noticeLines(report),
    ...(hasNoLag ? [noLagLine(report, plan)] : []),
  ];
}

function noLagLine({ deliveries, bytesPerDelivery }: Report, plan: Plan): string {
  const readers = rolesOf(plan).filter((role) => role !== 'stalls').length;
  if (readers === plan.sockets) return '--slow made nobody lag: it comes to less than one socket.';
  const sent = megabytes(((deliveries || 0) * (bytesPerDelivery || 0)) / readers);
  return `--slow made nobody lag: a socket was sent about ${sent}, and may leave ${megabytes(LIMITS.liveBytesPerConnection)} unread, or more in the kernel's buffers. Raise --rate or --duration.`;
}

export function profileSections(
  { work, threads, readings }: ServerProfile,
  top: number,
): Section[] {
  const calls = work.calls.map(({ operation, outcomes, meanMs, waitingMeanMs }) => ({
    operation,
    'mean ms': figure(meanMs),
    'if it may wait': figure(waitingMeanMs),
    calls: Object.entries(outcomes)
      .map(([outcome, count]) => `${rounded(count)} ${outcome}`)
      .join(', '),
  }));
  const spots = threads.flatMap(({ name: thread, profile }) =>
    summarize(profile, top).hotSpots.map(({ name, ownMs }) => ({
      thread,
      'own ms': rounded(ownMs),
      function: name,
    })),
  );
  const memory = megabytes(readings.at(-1)?.residentBytes ?? 0);
  return [
    { title: 'Calls', rows: calls },
    stageSection(work),
    {
      title: 'Threads',
      rows: threadRows(work.threadTimes),
      lines: [`Process: ${rounded(work.cores)} cores, ${memory}`],
    },
    { title: 'Costliest functions', rows: spots },
  ].filter(({ rows, lines }: Section) => rows?.length || lines?.length);
}

export function searchSection({ steps, best, beyond, maxP99Ms }: Search): Section {
  const rows = steps.map(({ rate, report, miss }) => ({
    rate: rounded(rate),
    'deliveries/s': rounded(report.deliveriesPerSecond),
    'p99 ms': figure(report.latencyMs.p99),
    result: miss ?? 'Held',
  }));
  const within = `p99 within ${rounded(maxP99Ms)} ms`;
  const found = best
    ? `The highest rate with ${within} was ${rounded(best.rate)} changes a second${beyond ? '' : ', and no higher one was tried'}.`
    : `No rate had ${within}.`;
  return { title: 'Search', rows, lines: [found] };
}

export function comparisonSection({ figures, differences }: Comparison): Section {
  return {
    title: 'Against the baseline',
    rows: figures.map(({ name, before, now, worseBy }) => ({
      figure: name,
      baseline: rounded(before),
      now: rounded(now),
      change: `${percent(Math.abs(worseBy))} ${worseBy > 0 ? 'worse' : 'better'}`.replace(
        /^0% .*/,
        'the same',
      ),
    })),
    lines:
      differences.length > 0 ? [`The baseline was another load: ${differences.join(', ')}.`] : [],
  };
}

function stageSection({ stages, bumpsPerWake }: Work): Section {
  const title = "Where a change's time went";
  if (stages.wake.runs === 0) return { title, lines: ['Nothing was written meanwhile.'] };
  const totalMs = STAGE_NAMES.reduce((sum, stage) => sum + stages[stage].meanMs, 0);
  const rows = STAGE_NAMES.map((stage) => {
    const { runs, meanMs } = stages[stage];
    const [mean, share] = runs > 0 ? [rounded(meanMs), percent(meanMs / totalMs)] : ['', ''];
    return { stage, runs: rounded(runs), 'mean ms': mean, share, while: STAGES[stage] };
  });
  return { title, rows, lines: [`Bumps per wake: ${rounded(bumpsPerWake)}`] };
}

function threadRows(times: Work['threadTimes'] = {}, prefix = ''): Record<string, string>[] {
  return Object.entries(times).map(([name, { working, waiting, isEstimate }]) => {
    const about = isEstimate ? 'about ' : '';
    return {
      thread: prefix + name,
      working: about + percent(working),
      'waiting for a core': about + percent(waiting),
    };
  });
}

function percentileRow(ms: string, { p50, p95, p99, max }: Percentiles): Record<string, string> {
  return { ms, p50: figure(p50), p95: figure(p95), p99: figure(p99), max: figure(max) };
}

function figure(value: number): string {
  return Number.isFinite(value) ? rounded(value) : '';
}
