// The server's CPU for a change with 1,000 sockets and 100 peers, and then with ten times either.
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { cpuMsPerChange, type Load, measureLoad } from '../loads.js';

export default async function* scaling(bench: Bench): AsyncIterable<Figure> {
  // So slow that each change has a pass of its own: batching would flatter the larger run.
  const base = bench.size(
    { sockets: 1_000, writers: 100, rate: 4, seconds: 5 },
    { sockets: 20, writers: 5, rate: 10, seconds: 0.5 },
  );
  const costMs = async (load: Load): Promise<number> =>
    cpuMsPerChange(await measureLoad(bench, load));
  const baseMs = await costMs(base);
  for (const [noun, name] of [
    ['sockets', 'sockets'],
    ['peers', 'writers'],
  ] as const) {
    yield ratio(
      `The server's CPU for a change with ${rounded(base[name] * 10)} ${noun}, against ${rounded(base[name])}`,
      [await costMs({ ...base, [name]: base[name] * 10 }), baseMs],
      ' ms',
      { atMost: 10 },
    );
  }
}
