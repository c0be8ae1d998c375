// `reconnect` at the full load. The time runs from when the sockets begin to return until each has
// all that was written before.
import { rounded } from '../../src/load/figures.js';
import type { Report } from '../../src/load/report.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { AS_RIVALS_SEND, beside, fullLoad, measureLoad } from '../loads.js';

export default async function* resume(bench: Bench): AsyncIterable<Figure> {
  const load = { ...fullLoad(bench), scenario: 'reconnect', seconds: bench.size(6, 1) } as const;
  const both = await beside(bench, 'ws', { ...load, ...AS_RIVALS_SEND });
  yield ratio(
    `${rounded(load.sockets)} clients resume at once, under ${load.rate} changes/s, until all are live, against ws`,
    both(secondsOf),
    ' s',
    { atMost: 1.3 },
  );
  const value = secondsOf(await measureLoad(bench, load));
  yield { what: 'The same with a snapshot and patches too', value, unit: ' s' };
}

function secondsOf({ resumeMs = Number.NaN }: Report): number {
  return resumeMs / 1000;
}
