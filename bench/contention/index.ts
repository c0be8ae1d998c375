// Runs every `*.cases.ts` here. A case is a request and the state beside it (case.ts), and has two
// halves. `cost` is the server's CPU for ten times the request (at most 12x), and beside ten times
// the state or a queue of 499 for 10 (1.5x; a hand-off, 2x). `limit` has both at their limits: a
// claim in another project takes at most 100 ms at p99, and the server stays up under a 256 MB heap
// and starts after a kill. It may refuse. To run one half: npm run bench --
// contention/queue/hand-off-of-a-lock/cost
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
