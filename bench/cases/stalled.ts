import { rounded } from '../../src/cli/load/numbers.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { fullLoad, measureLoad } from '../loads.js';

export default async function* stalled(bench: Bench): AsyncIterable<Figure> {
  // A stalled socket passes its cap of unread bytes about halfway. The run without any is as long,
  // or it would meet less of the machine's noise.
  const seconds = bench.size(60, 2);
  const load = { ...fullLoad(bench), seconds };
  const plain = await measureLoad(bench, load);
  const { latencyMs, server, notices } = await measureLoad(bench, { ...load, slow: 0.1 });
  yield ratio(
    `p95 of the rest when 10% of ${rounded(load.sockets)} sockets stall, against none`,
    [latencyMs.p95, plain.latencyMs.p95],
    ' ms',
    { atMost: 1.25 },
  );

  const megabytes = server?.residentBytes.map((bytes) => bytes / 1e6) ?? [];
  const lastQuarter = megabytes.splice(Math.floor(megabytes.length * 0.75));
  const memory = ratio(
    `Peak memory in the last quarter of those ${seconds} s, against before it`,
    [Math.max(...lastQuarter), Math.max(...megabytes)],
    ' MB',
    { atMost: 1.05 },
  );
  yield { ...memory, detail: `${memory.detail}; ${rounded(notices.lagged)} sockets lagged` };
}
