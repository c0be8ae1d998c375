// 64 writers append for 4 s, each with one call under way at a time, and one socket follows. Then
// the same on rivals/lmdb.ts.
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { beside, cpuMsPerChange } from '../loads.js';

const WRITERS = 64;

export default async function* appends(bench: Bench): AsyncIterable<Figure> {
  const load = {
    scenario: 'feed',
    readsLate: false,
    encoding: 'json',
    sockets: 1,
    writers: WRITERS,
  } as const;
  const both = await beside(bench, 'lmdb', {
    ...load,
    rate: Infinity,
    seconds: bench.size(4, 0.5),
  });
  yield ratio(
    `Durable appends from ${rounded(WRITERS)} writers, against bare LMDB`,
    both(({ changes, seconds }) => changes.answered / seconds),
    '/s',
    { atLeast: 0.65 },
  );
  yield ratio(
    "The same: the server's CPU for an append",
    both((report) => cpuMsPerChange(report) * 1000),
    ' µs',
  );
}
