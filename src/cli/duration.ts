import { InvalidArgumentError } from 'commander';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads `90s` or `30d` as milliseconds. A bare number is refused, since its unit is a guess. */
export function durationMs(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)$/.exec(text) ?? [];
  if (text === '0') return 0;
  if (amount === undefined) throw new InvalidArgumentError('Give a unit, as in 90s, 12h or 30d.');
  return Math.round(Number(amount) * (UNIT_MS[unit] ?? 1));
}
