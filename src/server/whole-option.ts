import { invalid } from '../protocol/errors.js';

export function wholeOption(name: string, value: unknown, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) {
    return value;
  }
  throw invalid(name, `must be a whole number from ${least} to ${most}`);
}
