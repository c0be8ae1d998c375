// One whole `boardcast load`: a measurement or a search, and all that is then made of it.
import { ignore } from '../common/log.js';
import { messageOf } from '../protocol/errors.js';
import { flameOf } from '../report/cpu-profile.js';
import type { ReportPage } from '../report/html.js';
import { compare, type Run } from './baseline.js';
import { percent, rounded } from './figures.js';
import { runCharts } from './charts.js';
import type { Pace } from './pace.js';
import { takeProfile } from './profile.js';
import {
  breaksPromise,
  clientLimit,
  failureLines,
  type Report,
  thresholdMiss,
  verdictOfRun,
} from './report.js';
import type { LoadRun, Tick } from './run.js';
import { findMax, type Search, type Step } from './search.js';
import { comparisonSection, runSections, searchSection } from './summary.js';

export interface Goals {
  maxP99Ms?: number | undefined;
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

const SEARCH_P99_MS = 250;
const LONGEST_PROFILE_MS = 5_000;

export async function measureAndJudge(
  run: LoadRun,
  pace: Pace,
  { maxP99Ms, findsMax, baseline, maxRegression }: Goals,
  { onTick, onStep }: { onTick?: (tick: Tick) => void; onStep?: (step: Step) => void } = {},
): Promise<Outcome> {
  const { token: _token, ...plan } = run.plan;
  const goal = { ...pace, maxP99Ms: maxP99Ms ?? SEARCH_P99_MS };
  const search = findsMax
    ? await findMax((rate) => run.measure({ ...pace, rate }), goal, onStep)
    : undefined;
  const { rate, report } = search
    ? shownStep(search)
    : { ...pace, report: await run.measure(pace, onTick) };

  // A search asks what stopped it, which the step that held can't show.
  const beyond = search?.beyond;
  const verdict = verdictOfRun(beyond?.report ?? report, plan.url);
  if (beyond) verdict.lines[0] = `At ${rounded(beyond.rate)} changes a second: ${verdict.lines[0]}`;
  const figures = {
    plan: { ...plan, rate, durationMs: pace.durationMs },
    ...report,
    clientLimit: clientLimit(report, plan.url) ?? null,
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
  const regressions = (comparison?.figures ?? []).filter(
    ({ isJudged, worseBy }) => isJudged && worseBy > (maxRegression ?? Infinity),
  );
  const misses = [
    search
      ? !search.best && 'No rate was sustained'
      : maxP99Ms !== undefined && thresholdMiss(report, maxP99Ms),
    ...regressions.map(
      ({ name, worseBy }) => `Worse than the baseline by ${percent(worseBy)}: ${name}`,
    ),
  ].filter((line) => typeof line === 'string');
  const failures = [...failureLines(report), ...misses];

  const spread = plan.projects > 1 ? ` in ${rounded(plan.projects)} projects` : '';
  const page = {
    title: `boardcast load: ${plan.scenario}`,
    subtitle: `${rounded(plan.sockets)} sockets and ${rounded(plan.writers)} writers${spread}, ${rounded(rate)} changes a second for ${rounded(pace.durationMs / 1000)} s, at ${plan.url}, ${new Date().toISOString()}`,
    failures,
    verdict: verdict.lines,
    charts: runCharts(report, search),
    sections: [
      ...(search ? [searchSection(search)] : []),
      ...runSections(report, run.plan),
      ...(comparison ? [comparisonSection(comparison)] : []),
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
  await run.repeat({ ...pace, durationMs, signal }).catch(ignore);
  const taken = await profiling;
  if (typeof taken === 'string') return { flames: [], flameNote: `There are none: ${taken}.` };
  return {
    flames: taken.threads.map(({ name, profile }) => flameOf(name, profile)),
    flameNote: `From ${rounded(durationMs / 1000)} s more of the same load, so that sampling skewed no figure above.`,
  };
}

/** A broken promise matters more than a rate. */
function shownStep({ steps, best }: Search): { rate: number; report: Report } {
  const last = steps.at(-1) as Step;
  return best && !breaksPromise(last.report) ? best : last;
}
