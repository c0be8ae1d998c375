import { expect, test } from 'vitest';
import { STAGE_NAMES } from '../../src/contracts/counters.js';
import { compare, parseBaseline, regressionLines } from '../../src/load/baseline.js';
import { histogramBetween, threadTimesOf } from '../../src/load/metrics.js';
import { DEFAULTS } from '../../src/load/plan.js';
import { verdictOfRun } from '../../src/load/report.js';
import { LoadRun } from '../../src/load/run.js';
import { findMax } from '../../src/load/search.js';
import { measureAndJudge, requireSameLoad } from '../../src/load/session.js';
import { breakdownOf } from '../../src/load/stages.js';
import { p99Within, parseThreshold, thresholdMisses } from '../../src/load/thresholds.js';
import { verdictOf } from '../../src/load/verdict.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();

function evidence({
  gateway = [0.1, 0],
  followers = [0.1, 0],
  commits = 0,
  cores = 2,
  stream,
  ...more
}) {
  const side = (name, [working, waiting]) => ({
    cores: working,
    threadTimes: { [name]: { working, waiting, busy: working + waiting } },
  });
  const stages = { commit: { runs: commits, meanMs: 10 } };
  const usual = { project: 'shop', follow: 'blackboard', frames: 'patch', followers: 40, bytes: 1 };
  return {
    server: { ...side('gateway', gateway), seconds: 1, stages, calls: [], machineCores: cores },
    client: side('followers-1', followers),
    sharedCores: 2,
    isSlow: false,
    breakdownMs: { wake: 1 },
    costs: { seconds: 1, streams: [{ ...usual, ...stream }] },
    ...more,
  };
}

const SNAPSHOTS = { frames: 'snapshot,signals', largestBytes: 5e5, bytes: 2e8 };

test.each([
  [{}, 'none', /^No limit was reached/],
  [{ gateway: [0.05, 0.85] }, 'none', /^No limit was reached/],
  [{ gateway: [0.05, 0.85], isSlow: true }, 'machine', /worked 5%.*Other programs/],
  [{ gateway: [0.95, 0.02] }, 'server', /gateway thread worked 95%/],
  [{ gateway: [0.9, 0.1], cores: 1 }, 'machine', /used 0.9 of its 1 core\./],
  [{ gateway: [0.33, 0.67] }, 'machine', /worked 33% .* waited for a core 67%.*Other programs/],
  [{ gateway: [0.6, 0.4], followers: [0.3, 0.2], sharedCores: 1 }, 'machine', /client on another/],
  [{ followers: [0.97, 0] }, 'client', /followers-1 thread worked 97%.*--threads/],
  [{ followers: [0.55, 0.43], breakdownMs: { unseen: 500 } }, 'client', /worked 55%/],
  [{ commits: 95, breakdownMs: { commit: 15, wake: 1 } }, 'disk', /95% of the time/],
  [{ breakdownMs: { network: 300, wake: 3 } }, 'network', /303 ms, 300 pass/],
  [{ stream: { behind: 39, lagMs: 900 } }, 'readers', /39 of the 40 .* shop .* 900 ms/],
  [{ stream: SNAPSHOTS, breakdownMs: { build: 20 } }, 'stream', /shop.*200 MB.*frames=patch/],
  [{ stream: { ...SNAPSHOTS, bytes: 3e6 } }, 'none', /^No limit/],
  [{ lock: { held: 0.7, handingOff: 0.28, longestQueue: 9 } }, 'lock', /held 70%.*9 agents/],
  [{ lock: { held: 0.2, handingOff: 0.1, longestQueue: 2 } }, 'none', /^No limit/],
  [{ skipped: 0.3 }, 'client', /30% of the turns.*--writers/],
  [
    { gateway: [0.3, 0.6], lock: { held: 0.2, handingOff: 0.8, longestQueue: 9 } },
    'machine',
    /^The machine was the limit/,
  ],
  [{ isSlow: true, breakdownMs: { build: 200 } }, 'server', /200 pass while a pass/],
  [{ isSlow: true, breakdownMs: { unseen: 200 } }, 'unknown', /were slow.*unseen by the server/],
  [{ isSlow: true, breakdownMs: {} }, 'unknown', /were slow/],
  [{ server: undefined }, 'unknown', /could not be read/],
])('the verdict on %j is %s', (given, limit, words) => {
  const verdict = verdictOf(evidence(given));
  expect([verdict.limit, verdict.lines[0]]).toEqual([limit, expect.stringMatching(words)]);
});

test.each([
  ['a paused server', { pings: 2_000, calls: 2_000 }, /2,000 ms the server read nothing/],
  ['a paused server, under a lock', { pings: 2_001, silenceMs: 0, lock: {} }, /read nothing/],
  ['a paused client', { late: 2_000, pings: 2_000 }, /this tool itself/],
  ['a stuck write', { calls: 2_000 }, /calls went unanswered/],
  ['a stuck builder', {}, /no frame came/],
  ['a queue that keeps moving', { pings: 2_000, silenceMs: 100 }, /^Some changes/],
  ['sockets that were away', { resumeMs: 2_000 }, /^Some changes/],
  ['a long way', { quickMs: 1_900 }, /^Some changes/],
])('a run tells %s', (_what, { pings = 1, calls = 1, late = 1, quickMs = 1, ...more }, words) => {
  const report = {
    ...evidence({}),
    ...reportOf({ p99: 2_000 }),
    streams: [],
    deliveries: 100,
    silenceMs: 2_000,
    pingMs: { min: 1, max: pings },
    callMs: { max: calls },
    lateMs: { max: late },
    curves: { latencyMs: [quickMs] },
    ...more,
  };
  expect(verdictOfRun(report, server.url).lines[0]).toMatch(words);
});

test.each([
  ['claims', { decide: 194, unseen: 38 }],
  ['lock', { queue: 94, unseen: 138 }],
])('in %s, the time that a call spends in the server is not called unseen', (scenario, legs) => {
  const stages = Object.fromEntries(STAGE_NAMES.map((stage) => [stage, { runs: 0, meanMs: 2 }]));
  const calls = [
    { operation: 'claims/acquire', outcomes: { ok: 9 }, meanMs: 200, waitingMeanMs: 100 },
    { operation: 'claims/release', outcomes: { ok: 9 }, meanMs: 1, waitingMeanMs: NaN },
  ];
  const timed = { latencyMs: { mean: 247 }, lateMs: { mean: 1 }, pingMs: { min: 1, mean: 2 } };
  const server = { stages, calls, seconds: 1, bumpsPerWake: 1 };
  const plan = { ...DEFAULTS, scenario, project: 'shop', sockets: 1 };
  expect(breakdownOf(plan, { ...timed, server })).toMatchObject(legs);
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
  findMax(async (rate) => reportOf(figuresAt(rate)), {
    rate: 100,
    maxP99Ms: 50,
    thresholds: [p99Within(50)],
  });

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
});

test.each([
  ['latencyMs.p99<0.2s', undefined],
  ['latencyMs.p99 < 120ms', 'it was 120 ms'],
  ['server.peakBytes<=1mb', 'it was 2,000,000'],
  ['changes.refused=0', undefined],
  ['lock.held<50%', 'the run has no figure lock, only latencyMs, changes, faults, checks, server'],
  ['server.cores<1', 'it was not measured'],
  ['changes>1', 'name one of its figures: sent, answered, refused, skipped'],
])('the threshold %s', (words, miss) => {
  const report = { ...reportOf({ p99: 120 }), server: { peakBytes: 2e6, cores: NaN } };
  expect(thresholdMisses(report, [parseThreshold(words)])).toEqual(
    miss ? [`Missed the threshold ${words}: ${miss}`] : [],
  );
});

test.each([
  ['p99', /not of the form/],
  ['latency.p99<5', /no figure latency, only latencyMs/],
  ['callMs.p90<5', /needs one of .min/],
  ['callMs.p99<5kb', /takes ms, s or no unit/],
])('the threshold %s is refused', (words, cause) => {
  expect(() => parseThreshold(words)).toThrow(cause);
});

/** Five seconds, whose nth tenth of a second has the median and the tail of `at(n)`. */
function runOf(at, cores = 0.2) {
  const steps = Array.from({ length: 50 }, (_, index) => {
    const [p50, p99 = p50 && 2 * p50] = at(index);
    return { perSecond: 100, p50, p99 };
  });
  const whole = { p50: 1, p99: 2 };
  return {
    ...reportOf({}),
    plan: { rate: 100, durationMs: 5_000 },
    deliveriesPerSecond: 100,
    latencyMs: whole,
    callMs: whole,
    timeline: { deliveries: steps, calls: steps },
    client: { cores },
  };
}

test.each([
  ['a hiccup', runOf((at) => (at < 8 ? [50] : [4])), undefined],
  ['a slower machine', runOf(() => [5.6], 0.26), undefined],
  ['40% more', runOf(() => [5.6]), /at least 40%: change to socket p50/],
  ['a doubling that costs the client too', runOf(() => [8], 0.6), /at least 54%/],
  ['a pause each second', runOf((at) => [4, at % 10 ? 8 : 200]), /change to socket p99/],
  ['next to no changes', runOf((at) => [at ? null : 4]), /^Too few changes/],
])('the gate judges %s', (_what, now, words) => {
  const [first] = regressionLines(
    compare(
      runOf(() => [4]),
      now,
    ),
    0.25,
  );
  expect(first).toEqual(words && expect.stringMatching(words));
});

test('a gate refuses the baseline of another load, or of an interrupted run', () => {
  const baseline = runOf(() => [4]);
  const gate = (plan, goals) => () =>
    requireSameLoad(plan, baseline.plan, { baseline, maxRegression: 0.25, ...goals });
  expect(gate({ project: 'another', threads: 3 })).not.toThrow();
  expect(gate({ sockets: 10 })).toThrow('sockets was 1000 and is 10');
  expect(gate({}, { findsMax: true })).toThrow('is of another load');
  expect(() => parseBaseline(JSON.stringify({ ...baseline, interrupted: true }))).toThrow(
    'interrupted',
  );
});

test('a regression has to happen twice, and a run is its own equal', async ({ onTestFinished }) => {
  const run = new LoadRun({ url: server.url, sockets: 2, writers: 2, threads: 0, slow: 0.5 });
  onTestFinished(() => run.close());
  await run.connect();
  const real = await run.measure({ rate: 400, durationMs: 20 });
  const judged = (...p50s) => {
    const measure = async () => {
      const p50 = p50s.shift();
      return { ...real, timeline: runOf(() => [p50]).timeline };
    };
    const baseline = runOf(() => [4], real.client.cores);
    return measureAndJudge({ plan: run.plan, measure }, baseline.plan, {
      baseline,
      maxRegression: 0.25,
    });
  };
  expect((await judged(8, 8)).page.failures[0]).toMatch(/^Worse than the baseline/);
  const { page, json } = await judged(8, 4);
  expect(page.failures).toEqual([]);
  expect(page.sections.flatMap(({ lines = [] }) => lines).join()).toContain(
    '--slow made nobody lag',
  );

  const again = compare(parseBaseline(JSON.stringify(json)), json);
  expect(again.differences).toEqual([]);
  expect(again.figures.map(({ worseBy }) => worseBy)).toEqual(again.figures.map(() => 0));
});

test.each([
  ['Connecting 10 sockets', /baseline: is not JSON/],
  ['{"plan": {}}', /no proper plan.durationMs/],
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
