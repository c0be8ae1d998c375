// 1,000,000 events are stored, and are in the page cache. The time runs from the start of the
// process to its first answered write, after SIGKILL and after a clean stop.
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import type { Figure } from '../figures.js';
import { agent, connect, sampleEvent, storeEvents } from '../support.js';

export default async function* restart(bench: Bench): AsyncIterable<Figure> {
  const count = bench.size(1_000_000, 10_000);
  const data = bench.folder();
  let server = await bench.server({ data });
  await storeEvents(await connect(bench, server), count);

  for (const [how, end] of [
    ['a crash', 'kill'],
    ['a clean stop', 'stop'],
  ] as const) {
    await server[end]();
    const startMs = performance.now();
    server = await bench.server({ data });
    const socket = await connect(bench, server);
    const { offsets } = await socket.call('events/append', { agent, events: [sampleEvent(0)] });
    if (Math.min(...offsets) <= count) throw new Error('events were lost in the restart');
    yield {
      what: `Start to first write after ${how}, ${rounded(count)} events stored`,
      value: (performance.now() - startMs) / 1000,
      unit: ' s',
      target: { atMost: 2 },
    };
  }
}
