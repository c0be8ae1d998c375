import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import type { Figure } from '../figures.js';
import { measureLoad } from '../loads.js';

export default async function* latency(bench: Bench): AsyncIterable<Figure> {
  const runs = [
    { sockets: 1, rate: 200, atMost: 3 },
    { sockets: bench.size(1_000, 100), rate: 25, atMost: 25 },
  ];
  for (const { sockets, rate, atMost } of runs) {
    const seconds = bench.size(4, 0.5);
    const { latencyMs } = await measureLoad(bench, { sockets, writers: 1, rate, seconds });
    yield {
      what: `Announce to frame on ${sockets === 1 ? 'one socket' : `${rounded(sockets)} sockets`}, p95`,
      value: latencyMs.p95,
      unit: ' ms',
      detail: `p50 ${rounded(latencyMs.p50)} ms`,
      target: { atMost },
    };
  }
}
