// Resident memory after 3 s of rest, with no socket and then with 10,000. No collection is forced.
import { setTimeout as sleep } from 'node:timers/promises';
import { rounded } from '../../src/load/figures.js';
import { readMetrics } from '../../src/load/metrics.js';
import type { Bench } from '../bench.js';
import type { Figure } from '../figures.js';
import { connectLoad } from '../loads.js';

export default async function* memory(bench: Bench): AsyncIterable<Figure> {
  const sockets = bench.size(10_000, 500);
  const server = await bench.server();
  const restingBytes = async (): Promise<number> => {
    await sleep(bench.size(3_000, 200));
    return (await readMetrics(server)).residentBytes;
  };

  const emptyBytes = await restingBytes();
  yield {
    what: 'Resident memory with no socket',
    value: emptyBytes / 1e6,
    unit: ' MB',
    target: { atMost: 150 },
  };
  await connectLoad(bench, { url: server.url, sockets, writers: 1 });
  yield {
    what: `More for each of ${rounded(sockets)} idle sockets`,
    value: ((await restingBytes()) - emptyBytes) / sockets / 1e3,
    unit: ' KB',
    target: { atMost: 9 },
  };
}
