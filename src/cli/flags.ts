// Flags, and parsers of their values, that several commands share.
import { InvalidArgumentError, Option } from 'commander';
import { defaultDataFolder } from '../hook/identity.js';
import { TIMES } from '../protocol/limits.js';

export function dataOption(): Option {
  return new Option('--data <folder>', 'where the store is').default(
    defaultDataFolder(),
    '$BOARDCAST_DATA, or ~/.boardcast',
  );
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads `90s` or `30d` as milliseconds. A bare number is refused, since its unit is a guess. */
export function durationMs(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)$/.exec(text) ?? [];
  if (text === '0') return 0;
  if (amount === undefined) throw new InvalidArgumentError('Give a unit, as in 90s, 12h or 30d.');
  return Math.round(Number(amount) * (UNIT_MS[unit] ?? 1));
}

export function wholeNumber(least: number, most?: number): (text: string) => number {
  return (text) => {
    const value = /^\d{1,15}$/.test(text) ? Number(text) : Number.NaN;
    if (value >= least && value <= (most ?? value)) return value;
    const range = most === undefined ? `${least} or more` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`It must be a whole number, ${range}.`);
  };
}

/** As `AbortSignal.timeout`, which would abort at once when given 25 days or more. */
export function abortAfter(delayMs: number): AbortSignal {
  const controller = new AbortController();
  const wait = (leftMs: number): void => {
    const stepMs = Math.min(leftMs, TIMES.longestTimerMs);
    setTimeout(
      () => (leftMs > stepMs ? wait(leftMs - stepMs) : controller.abort()),
      stepMs,
    ).unref();
  };
  wait(delayMs);
  return controller.signal;
}
