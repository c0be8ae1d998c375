import { rounded } from '../src/load/figures.js';

export interface Figure {
  what: string;
  value: number;
  /** Follows the number as it stands: `x`, `/s` or ` ms`. */
  unit: string;
  /** What the value was worked out from, such as both sides of a ratio. */
  detail?: string;
  target?: { atMost: number } | { atLeast: number };
}

/** A ratio of two measurements of one run. */
export function ratio(
  what: string,
  [measured, baseline]: readonly [number, number],
  unit: string,
  target?: Figure['target'],
): Figure {
  const detail = `${rounded(measured)}${unit} against ${rounded(baseline)}${unit}`;
  return { what, value: measured / baseline, unit: 'x', detail, target };
}

/** Of values in any order; `share` is from 0 to 1. */
export function percentile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((left, right) => left - right);
  return sorted[Math.max(0, Math.ceil(share * sorted.length) - 1)] ?? Number.NaN;
}

/** A value that could not be measured misses any target. */
export function verdictOf({ value, target }: Figure): 'met' | 'missed' | '' {
  if (!target) return '';
  const isWithin = 'atMost' in target ? value <= target.atMost : value >= target.atLeast;
  return isWithin && Number.isFinite(value) ? 'met' : 'missed';
}

export function measuredText({ value, unit, detail }: Figure): string {
  return `${rounded(value)}${unit}${detail === undefined ? '' : ` (${detail})`}`;
}

export function targetText({ target, unit }: Figure): string {
  if (!target) return '';
  const [words, bound] =
    'atMost' in target ? ['at most', target.atMost] : ['at least', target.atLeast];
  return `${words} ${rounded(bound)}${unit}`;
}

export function markdownTable(results: readonly (readonly [string, Figure])[]): string[] {
  const rows = results.map(([name, figure]) => [
    `\`${name}\``,
    figure.what,
    measuredText(figure),
    targetText(figure),
    verdictOf(figure),
  ]);
  const headings = ['Case', 'Figure', 'Measured', 'Target', 'Result'];
  return [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
}
