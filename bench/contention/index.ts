import { readdirSync } from 'node:fs';
import type { Case as BenchCase } from '../bench.js';
import type { Cases } from './case.js';
import { costs } from './cost.js';
import { atItsLimit } from './limit.js';

const SUFFIX = '.cases.js';

/** Named `contention/FILE/CASE/cost` and `contention/FILE/CASE/limit`. */
export async function contentionCases(): Promise<Record<string, BenchCase>> {
  const found: Record<string, BenchCase> = {};
  const files = readdirSync(new URL('.', import.meta.url)).filter((file) => file.endsWith(SUFFIX));
  for (const file of files) {
    const { default: cases } = (await import(`./${file}`)) as { default: Cases };
    for (const [name, subject] of Object.entries(cases)) {
      const stem = `contention/${file.slice(0, -SUFFIX.length)}/${name}`;
      found[`${stem}/cost`] = (bench) => costs(bench, subject);
      found[`${stem}/limit`] = (bench) => atItsLimit(bench, subject);
    }
  }
  return found;
}
