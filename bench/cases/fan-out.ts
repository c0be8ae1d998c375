import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { cpuMsPerChange, describe, fullLoad, measureLoad } from '../loads.js';

export default async function* fanOut(bench: Bench): AsyncIterable<Figure> {
  const load = fullLoad(bench);
  const plain = await measureLoad(bench, load);
  yield {
    what: `Change to socket with ${describe(load)}, p95`,
    value: plain.latencyMs.p95,
    unit: ' ms',
    detail: `${rounded(plain.deliveriesPerSecond)} deliveries/s`,
    target: { atMost: 400 },
  };
  yield {
    what: 'Call to answer meanwhile, p95',
    value: plain.callMs.p95,
    unit: ' ms',
    target: { atMost: 50 },
  };

  const sse = await measureLoad(bench, { ...load, transport: 'sse' });
  const target = { atMost: 1.5 };
  yield ratio(
    'The same on SSE, against WebSocket: p95',
    [sse.latencyMs.p95, plain.latencyMs.p95],
    ' ms',
    target,
  );
  yield ratio(
    "The same: the server's CPU for a change",
    [cpuMsPerChange(sse), cpuMsPerChange(plain)],
    ' ms',
    target,
  );
}
