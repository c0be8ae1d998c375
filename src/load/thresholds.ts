// Bounds on any figure of a run, named by its path in the JSON.
import { invalid } from '../protocol/errors.js';
import { isFields } from '../protocol/json.js';
import { percent, type Percentiles, rounded } from './figures.js';
import { type Report, skippedShare } from './report.js';

const HOLDS = {
  '<': (value: number, bound: number) => value < bound,
  '<=': (value: number, bound: number) => value <= bound,
  '>': (value: number, bound: number) => value > bound,
  '>=': (value: number, bound: number) => value >= bound,
  '=': (value: number, bound: number) => value === bound,
};

export interface Threshold {
  /** As the user wrote it. */
  words: string;
  path: string;
  operator: keyof typeof HOLDS;
  /** In the figure's own unit. */
  bound: number;
}

/** A figure's name tells its unit. */
const UNITS: [name: RegExp, units: Record<string, number>][] = [
  [/Ms\b/, { ms: 1, s: 1_000 }],
  [/seconds$/i, { ms: 0.001, s: 1 }],
  [/bytes/i, { b: 1, kb: 1e3, mb: 1e6, gb: 1e9 }],
  [/./, { '%': 0.01 }],
];

const PERCENTILES = ['min', 'mean', 'p50', 'p95', 'p99', 'max'] satisfies (keyof Percentiles)[];
const TIMED = ['latencyMs', 'callMs', 'lateMs', 'pingMs'] satisfies (keyof Report)[];
const FIGURES = [
  ...TIMED,
  ...([
    'seconds',
    'changes',
    'deliveries',
    'deliveriesPerSecond',
    'bytesPerDelivery',
    'breakdownMs',
    'silenceMs',
    'scenarios',
    'streams',
    'faults',
    'notices',
    'lock',
    'resumeMs',
    'client',
    'server',
  ] satisfies (keyof Report)[]),
];

/** Refuses the usual slips before the run. What lies deeper is known only after it. */
export function parseThreshold(words: string): Threshold {
  const [, path = '', operator, amount, unit = ''] =
    /^ *([\w.-]+) *([<>]=?|=) *(\d*\.?\d+) *([a-z]*|%) *$/i.exec(words) ?? [];
  if (operator === undefined)
    throw invalid('threshold', `${JSON.stringify(words)} is not of the form 'callMs.p99<50ms'`);
  const [figure, part] = path.split('.');
  if (!FIGURES.some((name) => name === figure))
    throw invalid('threshold', `there is no figure ${figure}, only ${FIGURES.join(', ')}`);
  if (TIMED.some((name) => name === figure) && !PERCENTILES.some((name) => name === part))
    throw invalid('threshold', `${figure} needs one of .${PERCENTILES.join(', .')}`);
  const [, units = {}] = UNITS.find(([name]) => name.test(path)) ?? [];
  const factor = unit === '' ? 1 : new Map(Object.entries(units)).get(unit.toLowerCase());
  if (factor === undefined)
    throw invalid(
      'threshold',
      `${path} takes ${Object.keys(units).join(', ')} or no unit, not ${unit}`,
    );
  return {
    words,
    path,
    operator: operator as Threshold['operator'],
    bound: Number(amount) * factor,
  };
}

export function p99Within(bound: number): Threshold {
  return { words: `of ${rounded(bound)} ms for p99`, path: 'latencyMs.p99', operator: '<=', bound };
}

/** A figure that was not measured misses any threshold, and so does a run that spared itself the load. */
export function thresholdMisses(report: Report, thresholds: Threshold[]): string[] {
  const misses = thresholds.flatMap(({ words, path, operator, bound }) => {
    const value = figureAt(report, path);
    if (typeof value === 'number' && HOLDS[operator](value, bound)) return [];
    const unit = /Ms\b/.test(path) ? ' ms' : '';
    return `Missed the threshold ${words}: ${typeof value === 'number' ? `it was ${rounded(value)}${unit}` : value}`;
  });
  const share = skippedShare(report);
  if (share === 0 || thresholds.length === 0) return misses;
  return [...misses, `Missed the rate: ${percent(share)} of the turns found no free agent`];
}

/** Or why there is none. */
function figureAt(report: Report, path: string): number | string {
  let value: unknown = report;
  for (const key of path.split('.')) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) {
      const others = isFields(value) ? `, only ${Object.keys(value).join(', ')}` : '';
      return `the run has no figure ${key}${others}`;
    }
    value = (value as Record<string, unknown>)[key];
  }
  if (isFields(value)) return `name one of its figures: ${Object.keys(value).join(', ')}`;
  return typeof value === 'number' && !Number.isNaN(value) ? value : 'it was not measured';
}
