import type { Histogram, RecordableHistogram } from 'node:perf_hooks';

export type Spread = Record<'p50' | 'p95' | 'p99' | 'max', number>;

/** A histogram holds whole numbers from 1, so it is given microseconds. */
export function recordMs(histogram: RecordableHistogram, durationMs: number): void {
  histogram.record(Math.max(1, Math.round(durationMs * 1000)));
}

/** In milliseconds. Of an empty histogram they are not numbers. */
export function spreadOf(histogram: Histogram): Spread {
  const at = (percentile: number): number =>
    histogram.count === 0 ? Number.NaN : histogram.percentile(percentile) / 1000;
  return { p50: at(50), p95: at(95), p99: at(99), max: at(100) };
}
