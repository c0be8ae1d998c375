import { expect, test } from 'vitest';
import { compare, parseBaseline } from '../../src/load/baseline.js';
import { histogramBetween } from '../../src/load/metrics.js';
import { DEFAULTS } from '../../src/load/plan.js';
import { thresholdMiss } from '../../src/load/report.js';
import { LoadRun } from '../../src/load/run.js';
import { findMax } from '../../src/load/search.js';
import { measureAndJudge } from '../../src/load/session.js';
import { threadTimesOf, verdictOf } from '../../src/load/verdict.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();

function evidence({ gateway = [0.1, 0], followers = [0.1, 0], commits = 0, busy, ...more }) {
  const side = (name, [working, waiting]) => ({
    cores: working,
    threadTimes: {
      [name]: { working, waiting, busy: (name === 'gateway' && busy) || working + waiting },
    },
  });
  const stages = { commit: { runs: commits, meanMs: 10 } };
  return {
    server: { ...side('gateway', gateway), seconds: 1, stages, calls: [] },
    client: side('followers-1', followers),
    sharedCores: 2,
    ...more,
  };
}

test.each([
  [{}, 'none', /^No limit was reached/],
  [{ gateway: [0.95, 0.02] }, 'server', /gateway thread worked 95%/],
  [{ gateway: [0.33, 0.67] }, 'machine', /worked 33% .* waited for a core 67%.*Other programs/],
  [{ gateway: [0.6, 0.4], followers: [0.3, 0.2], sharedCores: 1 }, 'machine', /client on another/],
  [{ followers: [0.97, 0] }, 'client', /followers-1 thread worked 97%.*--threads/],
  [{ commits: 95 }, 'disk', /95% of the time/],
  [{ busy: 1 }, 'server', /worked 10%.*blocked/],
  [{ lock: { held: 0.7, handingOff: 0.28, longestQueue: 9 } }, 'lock', /held 70%.*9 agents/],
  [{ lock: { held: 0.2, handingOff: 0.1, longestQueue: 2 } }, 'none', /^No limit/],
  [{ skipped: 0.3 }, 'client', /30% of the turns.*--writers/],
  [
    { gateway: [0.1, 0.6], lock: { held: 0.2, handingOff: 0.8 } },
    'machine',
    /^The machine was the limit/,
  ],
  [{ server: undefined }, 'unknown', /could not be read/],
])('the verdict on %j is %s', (given, limit, words) => {
  const verdict = verdictOf(evidence(given));
  expect([verdict.limit, verdict.lines[0]]).toEqual([limit, expect.stringMatching(words)]);
});

test("where the system doesn't time threads, none is said to have worked longer than its process", () => {
  const { gateway } = threadTimesOf({ gateway: { busy: 1 }, builder: { busy: 0.1 } }, 0.33);
  expect(gateway).toMatchObject({
    working: expect.closeTo(0.3),
    waiting: expect.closeTo(0.7),
    isEstimate: true,
  });
});

const reportOf = ({ p99 = 1, skipped = 0, missed = 0 }) => ({
  latencyMs: { p99 },
  changes: { sent: 100, answered: 100, refused: 0, skipped },
  faults: { missed, repeated: 0, diverged: 0, closed: 0 },
  checks: [],
});
const searched = (figuresAt) =>
  findMax(async (rate) => reportOf(figuresAt(rate)), { rate: 100, maxP99Ms: 50 });

test.each([1, 7, 99, 100, 730, 999_999])(
  'the search finds a limit of %i to a tenth',
  async (limit) => {
    const { best, steps } = await searched((rate) => ({ p99: rate <= limit ? 50 : 51 }));
    expect(best.rate).toBeLessThanOrEqual(limit);
    expect(best.rate * 1.1).toBeGreaterThanOrEqual(limit);
    expect(steps.length).toBeLessThan(20);
  },
);

test('the search ends at its bounds, at skipped turns and at a broken promise', async () => {
  expect((await searched(() => ({}))).best.rate).toBe(1_000_000);
  expect((await searched(() => ({ p99: NaN }))).best).toBeUndefined();
  expect((await searched((rate) => ({ skipped: rate > 100 ? 5 : 0 }))).best.rate).toBe(100);
  expect((await searched((rate) => ({ missed: rate > 100 ? 1 : 0 }))).steps).toHaveLength(2);
  expect(thresholdMiss(reportOf({ p99: NaN }), 50)).toMatch(/no change was timed/);
});

/** With no more than the first release printed. */
const EARLIER = {
  plan: { sockets: 2, writers: 1, rate: 400 },
  changes: { answered: 10 },
  deliveriesPerSecond: 1,
  latencyMs: { p50: 0.001, p99: 1e6 },
  callMs: { p50: null, p99: null },
};

test('a run is held against an earlier one, and told that --slow made nobody lag', async ({
  onTestFinished,
}) => {
  const run = new LoadRun({ url: server.url, sockets: 2, writers: 2, threads: 0, slow: 0.5 });
  onTestFinished(() => run.close());
  await run.connect();
  const goals = { baseline: parseBaseline(JSON.stringify(EARLIER)), maxRegression: 0.2 };
  const { page, json } = await measureAndJudge(run, { rate: 400, durationMs: 20 }, goals);
  expect(page.failures).toEqual([expect.stringMatching(/^Worse than the baseline .* p50/)]);
  const lines = page.sections.flatMap(({ lines = [] }) => lines).join('\n');
  expect(lines).toContain('The baseline was another load: writers was 1.');
  expect(lines).toContain('--slow made nobody lag');

  const again = compare(parseBaseline(JSON.stringify(json)), {
    ...json,
    plan: { ...DEFAULTS, ...json.plan },
  });
  expect(again.differences).toEqual([]);
  expect(again.figures.map(({ worseBy }) => worseBy)).toEqual(again.figures.map(() => 0));
});

test.each([
  ['Connecting 10 sockets', /baseline: is not JSON/],
  ['{"plan": {}}', /no proper changes/],
])('the baseline %s is refused', (text, words) => {
  expect(() => parseBaseline(text)).toThrow(words);
});

test("a percentile is read from what a histogram's buckets have gained", () => {
  const reading = (...counts) => ({
    values: new Map(
      ['0.01', '0.02', '+Inf'].map((le, index) => [
        `boardcast_change_to_socket_seconds_bucket{le="${le}"}`,
        counts[index],
      ]),
    ),
  });
  const { count, percentileMs } = histogramBetween(reading(5, 5, 5), reading(5, 14, 15), 'changes');
  expect([count, percentileMs(45), percentileMs(100)]).toEqual([10, 15, 20]);
});
