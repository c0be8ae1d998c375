// A run or a profile in words and tables, which a terminal and a report both show.
import { type Costs, STAGE_NAMES, STAGES } from '../contracts/counters.js';
import { LIMITS } from '../protocol/limits.js';
import { summarize } from '../report/cpu-profile.js';
import type { Section } from '../report/html.js';
import type { Comparison } from './baseline.js';
import { percent, type Percentiles, rounded, size, windowsOf } from './figures.js';
import type { Work } from './metrics.js';
import type { Pace } from './pace.js';
import { hasScenario, type Plan, rolesOf, streamsOf } from './plan.js';
import type { ServerProfile } from './profile.js';
import { failureLines, noticeLines, type Report } from './report.js';
import type { Search } from './search.js';
import { type Leg, LEGS } from './stages.js';
import { coresOf, nameOfStream, remedyFor } from './verdict.js';

const RAMP_ROWS = 10;
const STREAM_ROWS = 20;

export function describe(
  { firstSockets, sockets, writers, projects }: Plan,
  { rate, ramp = [rate], durationMs }: Pace,
): string {
  const range = (values: (number | undefined)[]): string =>
    values.flatMap((value) => (value === undefined ? [] : rounded(value))).join(' to ');
  const spread = projects > 1 ? ` in ${rounded(projects)} projects` : '';
  return `${range([firstSockets, sockets])} sockets and ${rounded(writers)} writers${spread}, ${range(ramp)} changes a second for ${rounded(durationMs / 1000)} s`;
}

export function runSections(report: Report, plan: Plan, pace: Pace): Section[] {
  const { server, client, lock, deliveries } = report;
  const scenarios = Object.entries(report.scenarios);
  const isOwn = scenarios.length > 1 || plan.script !== undefined;
  const timed = [
    ['change to socket', report.latencyMs] as const,
    [plan.script ? 'turn' : 'call to answer', report.callMs] as const,
    ...(scenarios.length > 1 ? scenarios : []).map(
      ([name, { turns, callMs }]) => [`${name}: ${rounded(turns)} turns`, callMs] as const,
    ),
    ...Object.entries(lock ? { 'wait for the lock': lock.waitMs, 'hand-off': lock.handOffMs } : {}),
  ];
  const each =
    server && deliveries > 0
      ? `, ${rounded((server.cpuSeconds * 1e6) / deliveries)} µs a delivery`
      : '';
  const untimed = 'No change was timed to the sockets. For that, make stamp() its intent.';
  return withContent([
    { title: 'Throughput', lines: throughputLines(report, plan) },
    {
      title: 'Latency',
      rows: timed.map(([what, its]) => percentileRow(what, its)),
      lines: plan.script && deliveries === 0 ? [untimed] : [],
    },
    (pace.ramp || plan.firstSockets) && rampSection(report, plan, pace),
    breakdownSection(report),
    isOwn && server && callSection(server),
    report.streams.length > 1 && streamSection(report),
    {
      title: 'Threads',
      rows: [...threadRows(server?.threadTimes), ...threadRows(client.threadTimes, "client's ")],
      lines: [
        server
          ? `CPU: ${coresOf(server)}${each}; the client used ${rounded(client.cores)}`
          : `CPU: the client used ${rounded(client.cores)} cores; the server's /metrics could not be read`,
        ...(server
          ? [
              `The server's memory: ${size(server.residentBytes[0] ?? 0)} at the start, ${size(server.peakBytes)} at most`,
            ]
          : []),
      ],
    },
    { title: 'Checks', lines: checkLines(report, plan) },
  ]);
}

function rampSection({ timeline }: Report, plan: Plan, { durationMs }: Pace): Section {
  const { sockets, firstSockets = sockets } = plan;
  const calls = windowsOf(timeline.calls, durationMs, RAMP_ROWS);
  const rows = windowsOf(timeline.deliveries, durationMs, RAMP_ROWS).map((window, index) => {
    const progress = (index + 1) / calls.length;
    return {
      'until s': rounded((progress * durationMs) / 1000),
      'sockets due': rounded(Math.round(firstSockets + (sockets - firstSockets) * progress)),
      'answers/s': figure(calls[index]?.perSecond ?? 0),
      'deliveries/s': figure(window.perSecond),
      'p50 ms': figure(window.p50),
      'p99 ms': figure(window.p99),
    };
  });
  return { title: 'Along the ramp', rows };
}

function breakdownSection({ breakdownMs, latencyMs: { mean }, server }: Report): Section {
  const title = "Where a change's time went";
  if (Number.isNaN(mean)) return { title };
  const row = (stage: string, timeMs: number, words: string): Record<string, string> => ({
    stage,
    'mean ms': timeMs.toFixed(mean < 100 ? 2 : 0),
    share: percent(timeMs / mean),
    while: words,
  });
  const rows = (Object.keys(LEGS) as Leg[])
    .filter((leg) => leg in breakdownMs)
    .map((leg) => row(leg, breakdownMs[leg] ?? 0, LEGS[leg]));
  return {
    title,
    rows: [...rows, row('in all', mean, 'from when it was due until a socket has it')],
    lines: server ? [`Writes that shared a pass: ${rounded(server.bumpsPerWake)}`] : [],
  };
}

function streamSection({ streams, seconds }: Pick<Costs, 'streams' | 'seconds'>): Section {
  const rows = streams.slice(0, STREAM_ROWS).map((stream) => ({
    project: stream.project,
    stream: `${nameOfStream(stream)}, ${stream.encoding}`,
    followers: rounded(stream.followers),
    'sent a second': size(stream.bytes / seconds),
    largest: size(stream.largestBytes),
    behind: stream.behind ? rounded(stream.behind) : '',
    'lag ms': stream.behind ? rounded(stream.lagMs) : '',
  }));
  const [costliest] = streams;
  const remedy = costliest?.bytes && remedyFor(costliest);
  return {
    title: 'Costliest streams',
    rows,
    lines: remedy ? [`For the first to cost less, ${remedy}.`] : [],
  };
}

function callSection({ calls }: Work): Section {
  const rows = calls.map(({ operation, outcomes, meanMs, waitingMeanMs }) => ({
    operation,
    'mean ms': figure(meanMs),
    'if it may wait': figure(waitingMeanMs),
    calls: Object.entries(outcomes)
      .map(([outcome, count]) => `${rounded(count)} ${outcome}`)
      .join(', '),
  }));
  return { title: 'Calls, as the server timed them', rows };
}

function withContent(sections: (Section | false | 0 | undefined)[]): Section[] {
  return sections.filter((it): it is Section => !!it && !!(it.rows?.length || it.lines?.length));
}

function throughputLines(report: Report, plan: Plan): string[] {
  const { slow, sockets, overlap } = plan;
  const {
    changes: { answered, conflicts, skipped },
    seconds,
    lock,
    resumeMs,
  } = report;
  return [
    `${rounded(answered - conflicts)} changes made ${rounded(report.deliveries)} deliveries in ${rounded(seconds)} s: ${rounded(report.deliveriesPerSecond)} a second${slow > 0 ? ', slow sockets apart' : ''}`,
    hasScenario(plan, 'claims') &&
      `Claims that met a holder: ${rounded(conflicts)} of ${rounded(report.scenarios.claims?.turns ?? 0)}, with ${percent(overlap)} on paths that overlap`,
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
  const isWhole = Object.values(faults).every((count) => count === 0);
  const hasBoards = streamsOf(plan).some(
    ({ follow }) => follow === 'tickets' || (follow === 'blackboard' && plan.frames !== 'signals'),
  );
  const kept = [
    ...(isWhole && hasBoards ? ['the boards converge'] : []),
    ...checks.filter(({ broken }) => broken === 0).map(({ promise }) => promise),
  ];
  const hasNoLag = plan.slow > 0 && notices.slowLagged + notices.slowClosed === 0;
  return [
    ...failureLines(report),
    ...(isWhole ? ['No socket missed or repeated anything.'] : []),
    ...(kept.length > 0 ? [`Kept: ${[...new Set(kept)].join('; ')}.`] : []),
    ...noticeLines(report),
    ...(hasNoLag ? [noLagLine(report, plan)] : []),
  ];
}

function noLagLine({ deliveries, bytesPerDelivery }: Report, plan: Plan): string {
  const readers = rolesOf(plan).filter((role) => role !== 'stalls').length;
  if (readers === plan.sockets) return '--slow made nobody lag: it comes to less than one socket.';
  const sent = size(((deliveries || 0) * (bytesPerDelivery || 0)) / readers);
  return `--slow made nobody lag: a socket was sent about ${sent}, and may leave ${size(LIMITS.liveBytesPerConnection)} unread, or more in the kernel's buffers. Raise --rate or --duration.`;
}

export function profileSections(
  { work, threads, readings, costs }: ServerProfile,
  top: number,
): Section[] {
  const projects = costs.projects.map(({ project, calls, callMs, followers, bytes }) => ({
    project,
    'calls a second': rounded(calls / costs.seconds),
    'ms in calls': rounded(callMs),
    followers: rounded(followers),
    'sent a second': size(bytes / costs.seconds),
  }));
  const spots = threads.flatMap(({ name: thread, profile }) =>
    summarize(profile, top).hotSpots.map(({ name, ownMs }) => ({
      thread,
      'own ms': rounded(ownMs),
      function: name,
    })),
  );
  const memory = size(readings.at(-1)?.residentBytes ?? 0);
  return withContent([
    callSection(work),
    { title: 'Costliest projects', rows: projects },
    streamSection(costs),
    stageSection(work),
    {
      title: 'Threads',
      rows: threadRows(work.threadTimes),
      lines: [`In all, ${coresOf(work)}, and ${memory}`],
    },
    { title: 'Costliest functions', rows: spots },
  ]);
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

export function comparisonSection({ figures, differences }: Comparison, limit = Infinity): Section {
  const change = (worseBy: number): string =>
    Number.isFinite(worseBy) ? `${worseBy > 0 ? '+' : ''}${percent(worseBy)}` : '';
  const isUnsure = figures.some(
    ({ worseBy, range }) => range && worseBy > limit && range[0] <= limit,
  );
  return {
    title: 'Against the baseline',
    rows: figures.map(({ name, before, now, worseBy, range }) => ({
      figure: name,
      baseline: figure(before),
      now: figure(now),
      'worse by': change(worseBy),
      'given the noise': range?.every(Number.isFinite) ? range.map(change).join(' to ') : '',
    })),
    lines: [
      isUnsure && 'A figure is past the limit, but within the noise. A longer run would tell more.',
      differences.length > 0 && `The baseline was another load: ${differences.join(', ')}.`,
    ].filter((line) => line !== false),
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
  return { title, rows, lines: [`Writes that shared a pass: ${rounded(bumpsPerWake)}`] };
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

function percentileRow(
  ms: string,
  { mean, p50, p95, p99, max }: Percentiles,
): Record<string, string> {
  return {
    ms,
    mean: figure(mean),
    p50: figure(p50),
    p95: figure(p95),
    p99: figure(p99),
    max: figure(max),
  };
}

function figure(value: number): string {
  return Number.isFinite(value) ? rounded(value) : '';
}
