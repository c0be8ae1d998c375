// The plots of a run or a profile.
import { STAGE_NAMES } from '../contracts/counters.js';
import type { Chart } from '../report/html.js';
import { CURVE, type Interval } from './figures.js';
import { histogramBetween, type Scrape, type Work } from './metrics.js';
import type { ServerProfile } from './profile.js';
import type { Report } from './report.js';
import type { Search } from './search.js';
import { type Leg, LEGS } from './stages.js';

export function runCharts(
  { timeline, curves, server, breakdownMs }: Report,
  search?: Search,
): Chart[] {
  const { deliveries, calls } = timeline;
  const x = (deliveries.length > calls.length ? deliveries : calls).map((it) => it.atSeconds);
  const over = (
    name: string,
    steps: Interval[],
    figure: keyof Interval,
  ): Chart['series'][number] => ({
    name,
    values: x.map((_, index) => steps[index]?.[figure]),
  });
  return [
    ...(search ? [searchChart(search)] : []),
    overTime('Latency over time', 'From when a change was due until a socket had it.', 'ms', x, [
      over('p50', deliveries, 'p50'),
      over('p99', deliveries, 'p99'),
      over('p99 of the answer', calls, 'p99'),
    ]),
    stageChart(
      (Object.keys(LEGS) as Leg[]).flatMap((leg) =>
        leg in breakdownMs ? [[leg, breakdownMs[leg] ?? 0] as const] : [],
      ),
      'In the order of its way. They add up to the mean latency.',
    ),
    byPercentile('That share of the changes took no longer.', [
      { name: 'change to socket', values: curves.latencyMs },
      { name: 'call to answer', values: curves.callMs },
    ]),
    overTime('Throughput', 'One delivery is one change on one socket.', '/s', x, [
      over('deliveries', deliveries, 'perSecond'),
    ]),
    overTime('Answered changes', 'A dip is a stall; a level below --rate is a limit.', '/s', x, [
      over('changes', calls, 'perSecond'),
    ]),
    ...(server ? [threadChart(server)] : []),
  ];
}

/** From the server's own histograms, so as coarse as their buckets. */
export function profileCharts({ readings, work }: ServerProfile): Chart[] {
  const [first, last] = [readings[0], readings.at(-1)] as [Scrape, Scrape];
  const steps = readings
    .slice(1)
    .map((after, index) => [readings[index] as Scrape, after] as const);
  const x = steps.map(([, after]) => (after.atMs - first.atMs) / 1000);
  const kinds = (
    [
      ['changes', 'change to last socket'],
      ['calls', 'calls'],
      ['waits', 'calls that may wait'],
    ] as const
  ).filter(([which]) => which !== 'waits' || histogramBetween(first, last, which).count > 0);
  const over = (
    figure: (gain: ReturnType<typeof histogramBetween>, seconds: number) => number,
    among = kinds,
  ): Chart['series'] =>
    among.map(([which, name]) => ({
      name,
      values: steps.map(([before, after]) =>
        figure(histogramBetween(before, after, which), (after.atMs - before.atMs) / 1000),
      ),
    }));
  const waiters = steps.map(([, { values }]) => values.get('boardcast_claim_waiters'));
  return [
    overTime(
      'Latency over time',
      "The p99 of each step, estimated from the server's histograms.",
      'ms',
      x,
      over((gain) => gain.percentileMs(99)),
    ),
    byPercentile(
      "Estimated from the server's histograms.",
      kinds.map(([which, name]) => ({
        name,
        values: CURVE.map(histogramBetween(first, last, which).percentileMs),
      })),
    ),
    overTime(
      'Throughput',
      'Calls that the server answered.',
      '/s',
      x,
      over(({ count }, seconds) => count / seconds, kinds.slice(1)),
    ),
    ...(waiters.some(Boolean)
      ? [
          overTime(
            'Queued claims',
            'Requests that wait for a lock or a path, in all projects.',
            '',
            x,
            [{ name: 'waiters', values: waiters }],
          ),
        ]
      : []),
    stageChart(
      STAGE_NAMES.map((stage) => [stage, work.stages[stage].meanMs]),
      'The mean of each stage, in the order in which a change passes them.',
    ),
    threadChart(work),
  ];
}

function stageChart(stages: (readonly [string, number])[], caption: string): Chart {
  return {
    title: "A change's time by stage",
    caption,
    xLabel: 'stage',
    x: stages.map(([stage]) => stage),
    unit: 'ms',
    series: [{ name: 'mean', values: stages.map(([, meanMs]) => meanMs) }],
    isBars: true,
  };
}

function threadChart({ threadTimes }: Work): Chart {
  const threads = Object.values(threadTimes);
  return {
    title: "The server's threads",
    caption: 'Waiting calls for more cores, and working for faster code.',
    xLabel: 'thread',
    x: Object.keys(threadTimes),
    unit: '%',
    series: [
      { name: 'working', values: threads.map(({ working }) => working * 100) },
      { name: 'waiting for a core', values: threads.map(({ waiting }) => waiting * 100) },
    ],
    isBars: true,
  };
}

function searchChart({ steps, maxP99Ms }: Search): Chart {
  const sorted = steps.toSorted((left, right) => left.rate - right.rate);
  return {
    title: 'Latency against rate',
    caption: 'Each step of the search. The other plots are of the highest rate that held.',
    xLabel: 'changes a second',
    x: sorted.map(({ rate }) => rate),
    unit: 'ms',
    series: [
      { name: 'p99', values: sorted.map(({ report }) => report.latencyMs.p99) },
      { name: 'threshold', values: sorted.map(() => maxP99Ms) },
    ],
  };
}

function overTime(
  title: string,
  caption: string,
  unit: string,
  x: number[],
  series: Chart['series'],
): Chart {
  return { title, caption, xLabel: 'seconds', x, unit, series };
}

function byPercentile(caption: string, series: Chart['series']): Chart {
  const x = CURVE.map((at) => (at === 100 ? 'max' : `p${at}`));
  return { title: 'Latency by percentile', caption, xLabel: 'percentile', x, unit: 'ms', series };
}
