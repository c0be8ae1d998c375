// One whole `boardcast load`: a measurement or a search, and all that is then made of it.
import { ignore } from '../common/log.js';
import { invalid, messageOf } from '../protocol/errors.js';
import { flameOf } from '../report/cpu-profile.js';
import type { ReportPage } from '../report/html.js';
import { compare, differencesFrom, regressionLines, type Run } from './baseline.js';
import { runCharts } from './charts.js';
import { rounded } from './figures.js';
import type { Pace } from './pace.js';
import type { Plan } from './plan.js';
import { takeProfile } from './profile.js';
import { breaksPromise, failureLines, type Report, verdictOfRun } from './report.js';
import type { LoadRun, Tick } from './run.js';
import { findMax, type Search, type Step } from './search.js';
import { comparisonSection, describe, runSections, searchSection } from './summary.js';
import { p99Within, type Threshold, thresholdMisses } from './thresholds.js';

export interface Goals {
  maxP99Ms?: number | undefined;
  thresholds?: Threshold[];
  findsMax?: boolean | undefined;
  baseline?: Run | undefined;
  /** The share by which a figure may be worse than the baseline's. */
  maxRegression?: number | undefined;
}

export interface Outcome {
  /** Of the measurement that is shown. */
  rate: number;
  json: object;
  page: Omit<ReportPage, 'flames' | 'flameNote'>;
  /** The failures that no section names. */
  misses: string[];
}

interface Listeners {
  onTick?: (tick: Tick) => void;
  onStep?: (step: Step) => void;
  /** The run was worse than the baseline, and is measured once more. */
  onDoubt?: () => void;
}

const SEARCH_P99_MS = 250;
const LONGEST_PROFILE_MS = 5_000;

/** A gate on another load would pass or fail for no reason, so it is refused before the run. */
export function requireSameLoad(plan: Partial<Plan>, pace: Pace, goals: Goals): void {
  const { baseline, maxRegression, findsMax, maxP99Ms = SEARCH_P99_MS } = goals;
  if (!baseline || maxRegression === undefined) return;
  const differences = differencesFrom(
    baseline,
    { ...plan, ...pace },
    findsMax ? maxP99Ms : undefined,
  );
  if (differences.length > 0)
    throw invalid('baseline', `is of another load: ${differences.join(', ')}`);
}

export async function measureAndJudge(
  run: LoadRun,
  pace: Pace,
  {
    findsMax,
    maxP99Ms = findsMax ? SEARCH_P99_MS : undefined,
    baseline,
    maxRegression,
    ...goals
  }: Goals,
  { onTick, onStep, onDoubt }: Listeners = {},
): Promise<Outcome> {
  const { token: _token, ...plan } = run.plan;
  const { durationMs, ramp, signal } = pace;
  const thresholds = [
    ...(maxP99Ms === undefined ? [] : [p99Within(maxP99Ms)]),
    ...(goals.thresholds ?? []),
  ];
  const goal = { ...pace, thresholds, maxP99Ms: maxP99Ms ?? SEARCH_P99_MS };
  const search = findsMax
    ? await findMax((rate) => run.measure({ ...pace, rate }), goal, onStep)
    : undefined;
  const regressionsOf = (now: Run): string[] =>
    baseline && maxRegression !== undefined
      ? regressionLines(compare(baseline, now), maxRegression)
      : [];
  const measure = async (): Promise<Report> => {
    const first = await run.measure(pace, onTick);
    // As in a search, a miss has to happen twice. But sockets that have joined can't join again.
    const isDoubtful =
      failureLines(first).length + thresholdMisses(first, thresholds).length === 0 &&
      regressionsOf({ ...first, plan: { durationMs } }).length > 0;
    if (!isDoubtful || plan.firstSockets || signal?.aborted) return first;
    onDoubt?.();
    return run.measure(pace, onTick);
  };
  const { rate, report } = search ? shownStep(search) : { ...pace, report: await measure() };
  const interrupted = signal?.aborted === true;

  // A search asks what stopped it, which the step that held can't show.
  const beyond = search?.beyond;
  const judged = beyond?.report ?? report;
  const onLatency = thresholds.filter(({ path }) => path.startsWith('latencyMs.'));
  const verdict = verdictOfRun(judged, plan.url, thresholdMisses(judged, onLatency).length > 0);
  if (beyond) verdict.lines[0] = `At ${rounded(beyond.rate)} changes a second: ${verdict.lines[0]}`;
  const figures = {
    plan: { ...plan, rate, ramp, durationMs },
    ...report,
    interrupted,
    verdict,
    search: search && {
      maxRate: search.best?.rate ?? 0,
      maxP99Ms: search.maxP99Ms,
      steps: search.steps.map(
        ({ rate, miss = null, report: { latencyMs, deliveriesPerSecond } }) => ({
          rate,
          miss,
          latencyMs,
          deliveriesPerSecond,
        }),
      ),
    },
  };
  const comparison = baseline && compare(baseline, figures);
  const misses = search ? [] : thresholdMisses(report, thresholds);
  if (search && !search.best) misses.push('No rate was sustained');
  misses.push(...regressionsOf(figures));
  if (interrupted && (thresholds.length > 0 || maxRegression !== undefined))
    misses.splice(0, Infinity, 'The run was interrupted, so it has not passed');
  const failures = [...failureLines(report), ...misses];

  const page = {
    title: `boardcast load: ${plan.scenario}`,
    subtitle: `${describe(plan, { ...pace, rate })}, at ${plan.url}, ${new Date().toISOString()}`,
    failures,
    verdict: verdict.lines,
    charts: runCharts(report, search),
    sections: [
      ...(search ? [searchSection(search)] : []),
      ...runSections(report, run.plan, pace),
      ...(comparison ? [comparisonSection(comparison, maxRegression)] : []),
    ],
  };
  return { rate, json: { ...figures, comparison, failures }, page, misses };
}

/** Sampling slows the server, so it gets a few more seconds of the same load to itself. */
export async function flamesUnder(
  run: LoadRun,
  pace: Pace,
): Promise<Pick<ReportPage, 'flames' | 'flameNote'>> {
  if (pace.signal?.aborted)
    return { flames: [], flameNote: 'There are none: the run was interrupted.' };
  const durationMs = Math.min(pace.durationMs, LONGEST_PROFILE_MS);
  const ending = new AbortController();
  const signal = AbortSignal.any([ending.signal, ...(pace.signal ? [pace.signal] : [])]);
  const profiling = takeProfile(run.plan, durationMs).catch((error: unknown) => {
    ending.abort();
    return messageOf(error);
  });
  await run.repeat({ rate: pace.rate, durationMs, signal }).catch(ignore);
  const taken = await profiling;
  if (typeof taken === 'string') return { flames: [], flameNote: `There are none: ${taken}.` };
  return {
    flames: taken.threads.map(({ name, profile }) => flameOf(name, profile)),
    flameNote: `From ${rounded(durationMs / 1000)} s more at ${rounded(pace.rate)} changes a second, so that sampling skewed no figure above.`,
  };
}

/** A broken promise matters more than a rate. */
function shownStep({ steps, best }: Search): { rate: number; report: Report } {
  const last = steps.at(-1) as Step;
  return best && !breaksPromise(last.report) ? best : last;
}
