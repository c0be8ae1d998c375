import { breaksPromise, failureLines, type Report } from './report.js';
import { type Threshold, thresholdMisses } from './thresholds.js';

export interface Step {
  rate: number;
  report: Report;
  /** Why the rate was not sustained. */
  miss: string | undefined;
}

export interface Search {
  maxP99Ms: number;
  steps: Step[];
  /** The highest rate that was sustained, and the lowest that was not. */
  best: Step | undefined;
  beyond: Step | undefined;
}

export const RATES = { least: 1, most: 1_000_000 };
/** The search ends when the two are this close. */
const PRECISION = 1.1;

/** Doubles the rate until it misses, or halves it until it holds, and then closes in. */
export async function findMax(
  measure: (rate: number) => Promise<Report>,
  {
    rate,
    maxP99Ms,
    thresholds,
    signal,
  }: Pick<Search, 'maxP99Ms'> & { rate: number; thresholds: Threshold[]; signal?: AbortSignal },
  onStep?: (step: Step) => void,
): Promise<Search> {
  const search: Search = { maxP99Ms, steps: [], best: undefined, beyond: undefined };
  const missOf = (report: Report): string | undefined =>
    failureLines(report)[0] ?? thresholdMisses(report, thresholds)[0];
  for (let next: number | undefined = rate; next !== undefined; next = nextRate(search)) {
    let report = await measure(next);
    // One hiccup would cap the whole search, so a miss has to happen twice.
    if (missOf(report) && failureLines(report).length === 0 && !signal?.aborted)
      report = await measure(next);
    // A step that was cut short proves nothing, unless it broke a promise.
    if (signal?.aborted && search.steps.length > 0 && !breaksPromise(report)) break;
    const step = { rate: next, report, miss: missOf(report) };
    search.steps.push(step);
    search[step.miss ? 'beyond' : 'best'] = step;
    onStep?.(step);
    // A socket that has been lost, or a broken promise, would be held against every later step.
    if (signal?.aborted || breaksPromise(report) || report.faults.closed > 0) break;
  }
  return search;
}

function nextRate({ best, beyond }: Search): number | undefined {
  const [low, high] = [best?.rate ?? 0, beyond?.rate ?? Infinity];
  if (high <= low * PRECISION) return undefined;
  const wanted = !beyond ? low * 2 : !best ? high / 2 : Math.sqrt(low * high);
  const rate = Math.min(RATES.most, Math.max(RATES.least, Math.round(wanted)));
  return rate > low && rate < high ? rate : undefined;
}
