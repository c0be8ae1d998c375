// One writer announces for 4 s: 200 times a second to one socket, and 25 times to 1,000. Then the
// same on rivals/ws.ts.
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { AS_RIVALS_SEND, beside } from '../loads.js';

export default async function* latency(bench: Bench): AsyncIterable<Figure> {
  // One socket shows little but the way through the actors, and the rival has a single thread.
  const runs = [
    { sockets: 1, rate: 200, atMost: 2 },
    { sockets: bench.size(1_000, 100), rate: 25, atMost: 1.3 },
  ];
  for (const { sockets, rate, atMost } of runs) {
    const load = { ...AS_RIVALS_SEND, sockets, writers: 1, rate, seconds: bench.size(4, 0.5) };
    const both = await beside(bench, 'ws', load);
    yield ratio(
      `Announce to frame on ${sockets === 1 ? 'one socket' : `${rounded(sockets)} sockets`}, p95, against ws`,
      both(({ latencyMs }) => latencyMs.p95),
      ' ms',
      { atMost },
    );
  }
}
