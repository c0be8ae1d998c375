// The full load for 8 s: with signals alone, on Boardcast and on rivals/ws.ts; then with patches
// too, on WebSocket and on SSE.
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import {
  AS_RIVALS_SEND,
  beside,
  cpuMsPerChange,
  describe,
  fullLoad,
  measureLoad,
} from '../loads.js';

export default async function* fanOut(bench: Bench): AsyncIterable<Figure> {
  const load = fullLoad(bench);
  const both = await beside(bench, 'ws', { ...load, ...AS_RIVALS_SEND });
  yield ratio(
    `Change to socket with ${describe(load)}, p95, against ws`,
    both(({ latencyMs }) => latencyMs.p95),
    ' ms',
    { atMost: 1.3 },
  );
  // The rival answers on the spot, and Boardcast's gateway asks another thread: two turns for one.
  yield ratio(
    'Call to answer meanwhile, p95, against ws',
    both(({ callMs }) => callMs.p95),
    ' ms',
    { atMost: 2 },
  );

  const plain = await measureLoad(bench, load);
  yield {
    what: 'Change to socket with patches too, p95',
    value: plain.latencyMs.p95,
    unit: ' ms',
    detail: `${rounded(plain.deliveriesPerSecond)} deliveries/s; calls ${rounded(plain.callMs.p95)} ms`,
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
