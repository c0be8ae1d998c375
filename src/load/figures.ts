import { createHistogram, type Histogram, type RecordableHistogram } from 'node:perf_hooks';

export type Percentiles = Record<'min' | 'mean' | 'p50' | 'p95' | 'p99' | 'max', number>;

/** A histogram holds whole numbers from 1, so it is given microseconds. */
function recordMs(histogram: RecordableHistogram, durationMs: number): void {
  histogram.record(Math.max(1, Math.round(durationMs * 1000)));
}

/** In milliseconds. Of an empty histogram they are not numbers. */
function percentilesOf(histogram: Histogram): Percentiles {
  const inMs = (value: number): number => (histogram.count === 0 ? Number.NaN : value / 1000);
  const at = (percentile: number): number => inMs(histogram.percentile(percentile));
  const [min, mean] = [inMs(histogram.min), inMs(histogram.mean)];
  return { min, mean, p50: at(50), p95: at(95), p99: at(99), max: at(100) };
}

export class Latencies {
  readonly #histogram = createHistogram();

  record(durationMs: number): void {
    recordMs(this.#histogram, durationMs);
  }

  get count(): number {
    return this.#histogram.count;
  }

  get percentiles(): Percentiles {
    return percentilesOf(this.#histogram);
  }
}

/** The percentiles that a report plots. */
export const CURVE = [10, 25, 50, 75, 90, 95, 99, 99.9, 100];

/** One step of a timeline. */
export interface Interval extends Percentiles {
  /** Its end, from the start of the measurement. */
  atSeconds: number;
  perSecond: number;
}

/** All of it can be sent to another thread. */
export interface TimelineData {
  whole: RecordableHistogram;
  steps: { count: number; latencies: RecordableHistogram }[];
}

const STEPS = 50;
const SHORTEST_STEP_MS = 100;
/** Two digits keep a step at about 30 KB. */
const COARSE = { figures: 2, highest: 86_400e6 };

/** Counts and latencies, over a whole measurement and step by step. */
export class Timeline {
  readonly data: TimelineData = { whole: createHistogram(), steps: [] };
  readonly #startMs: number;
  readonly #stepMs: number;

  constructor(startMs: number, durationMs: number) {
    this.#startMs = startMs;
    this.#stepMs = stepMsOf(durationMs);
  }

  count(nowMs: number, count: number): void {
    this.#step((nowMs - this.#startMs) / this.#stepMs).count += count;
  }

  record(nowMs: number, latencyMs: number): void {
    recordMs(this.data.whole, latencyMs);
    recordMs(this.#step((nowMs - this.#startMs) / this.#stepMs).latencies, latencyMs);
  }

  /** Of another that has the same start and duration. */
  add({ whole, steps }: TimelineData): void {
    this.data.whole.add(whole);
    for (const [index, { count, latencies }] of steps.entries()) {
      this.#step(index).count += count;
      this.#step(index).latencies.add(latencies);
    }
  }

  get percentiles(): Percentiles {
    return percentilesOf(this.data.whole);
  }

  get curve(): number[] {
    const { whole } = this.data;
    return CURVE.map((at) => (whole.count === 0 ? Number.NaN : whole.percentile(at) / 1000));
  }

  get intervals(): Interval[] {
    return this.data.steps.map(({ count, latencies }, index) => ({
      atSeconds: ((index + 1) * this.#stepMs) / 1000,
      perSecond: (count * 1000) / this.#stepMs,
      ...percentilesOf(latencies),
    }));
  }

  #step(position: number): TimelineData['steps'][number] {
    const { steps } = this.data;
    const index = Math.max(0, Math.floor(position));
    while (steps.length <= index) steps.push({ count: 0, latencies: createHistogram(COARSE) });
    return steps[index] as TimelineData['steps'][number];
  }
}

export function median(values: number[]): number {
  const sorted = values.toSorted((left, right) => left - right);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** What is read of a step, from this run or from an earlier one's JSON. */
export type StepFigures = Pick<Interval, 'perSecond'> & Record<'p50' | 'p99', number | null>;

/** Joins the steps into so many equal windows. One in which nothing was timed has no percentiles. */
export function windowsOf(
  steps: StepFigures[],
  durationMs: number,
  count: number,
): Record<'perSecond' | 'p50' | 'p99', number>[] {
  const all = Math.floor(durationMs / stepMsOf(durationMs) + 1e-9);
  const length = Math.min(count, all);
  return Array.from({ length }, (_, index) => {
    const [from, to] = [index, index + 1].map((at) => Math.round((at * all) / length)) as [
      number,
      number,
    ];
    const timed = (figure: 'p50' | 'p99'): number[] =>
      steps.slice(from, to).flatMap((step) => step[figure] || []);
    const sum = steps.slice(from, to).reduce((sum, { perSecond }) => sum + perSecond, 0);
    const p99 = Math.max(0, ...timed('p99')) || NaN;
    return { perSecond: sum / (to - from), p50: median(timed('p50')), p99 };
  });
}

function stepMsOf(durationMs: number): number {
  return Math.max(SHORTEST_STEP_MS, durationMs / STEPS);
}

const FEW_DIGITS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });

/** Such as `0.312`, `27.4` or `12,345`. */
export function rounded(value: number): string {
  return (Math.abs(value) < 100 ? FEW_DIGITS : WHOLE).format(value);
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function size(bytes: number): string {
  return bytes < 1e6 ? `${rounded(bytes / 1e3)} KB` : `${rounded(bytes / 1e6)} MB`;
}
