import type { Histogram, RecordableHistogram } from 'node:perf_hooks';

export type Percentiles = Record<'p50' | 'p95' | 'p99' | 'max', number>;

/** A histogram holds whole numbers from 1, so it is given microseconds. */
export function recordMs(histogram: RecordableHistogram, durationMs: number): void {
  histogram.record(Math.max(1, Math.round(durationMs * 1000)));
}

/** In milliseconds. Of an empty histogram they are not numbers. */
export function percentilesOf(histogram: Histogram): Percentiles {
  const at = (percentile: number): number =>
    histogram.count === 0 ? Number.NaN : histogram.percentile(percentile) / 1000;
  return { p50: at(50), p95: at(95), p99: at(99), max: at(100) };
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

export function megabytes(bytes: number): string {
  return `${rounded(bytes / 1e6)} MB`;
}
