// The full load for 60 s, and then for 60 s with a tenth of the sockets stalled. What the kernel
// holds is not in the peaks of memory.
import { rounded } from '../../src/load/figures.js';
import type { Report } from '../../src/load/report.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { fullLoad, measureLoad } from '../loads.js';

export default async function* stalled(bench: Bench): AsyncIterable<Figure> {
  // A stalled socket passes its cap of unread bytes about halfway. The run without any is as long,
  // or it would meet less of the machine's noise.
  const seconds = bench.size(60, 2);
  const load = { ...fullLoad(bench), seconds };
  const plain = await measureLoad(bench, load);
  const slow = await measureLoad(bench, { ...load, slow: 0.1 });
  yield ratio(
    `p95 of the rest when 10% of ${rounded(load.sockets)} sockets stall, against none`,
    [slow.latencyMs.p95, plain.latencyMs.p95],
    ' ms',
    { atMost: 1.25 },
  );

  // Either run's memory climbs until the heap's first full collection, which comes after its end.
  const memory = ratio(
    `Peak memory in those ${seconds} s, against none`,
    [peakMegabytes(slow), peakMegabytes(plain)],
    ' MB',
    { atMost: 1.05 },
  );
  yield { ...memory, detail: `${memory.detail}; ${rounded(slow.notices.lagged)} sockets lagged` };
}

function peakMegabytes({ server }: Report): number {
  return Math.max(...(server?.residentBytes ?? [Number.NaN])) / 1e6;
}
