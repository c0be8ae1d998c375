import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import type { Figure } from '../figures.js';
import { fullLoad, openLoad, requireSound } from '../loads.js';

export default async function* resume(bench: Bench): AsyncIterable<Figure> {
  const { sockets, writers, rate } = fullLoad(bench);
  const { run } = await openLoad(bench, { sockets, writers });
  await run.warmUp({ rate, durationMs: 500 });
  const resumed = await run.resumeAll({ rate, durationMs: 1_000 });
  requireSound(resumed);
  if (resumed.notices.resynced > 0)
    throw new Error('some sockets had to resync, and did not resume');
  yield {
    what: `${rounded(sockets)} clients resume at once, ${rate} signals behind, until all are live`,
    value: resumed.liveMs / 1000,
    unit: ' s',
    target: { atMost: 5 },
  };
  yield {
    what: 'Clients that shared one read',
    value: sockets / (resumed.server?.passes ?? Number.NaN),
    unit: '',
  };
}
