import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import type { Figure } from '../figures.js';
import { fullLoad, measureLoad } from '../loads.js';

export default async function* resume(bench: Bench): AsyncIterable<Figure> {
  const load = { ...fullLoad(bench), scenario: 'reconnect', seconds: bench.size(6, 1) } as const;
  const { resumeMs = Number.NaN } = await measureLoad(bench, load);
  yield {
    what: `${rounded(load.sockets)} clients resume at once, under ${load.rate} changes/s, until all are live`,
    value: resumeMs / 1000,
    unit: ' s',
    target: { atMost: 5 },
  };
}
