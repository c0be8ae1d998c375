import { rounded } from '../../src/load/figures.js';
import { readMetrics, workBetween } from '../../src/load/metrics.js';
import type { Bench } from '../bench.js';
import type { Figure } from '../figures.js';
import { connect, sampleEvent } from '../support.js';

const WRITERS = 64;

export default async function* appends(bench: Bench): AsyncIterable<Figure> {
  const server = await bench.server();
  const sockets = await Promise.all(Array.from({ length: WRITERS }, () => connect(bench, server)));
  const appendsPerSecond = async (durationMs: number): Promise<number> => {
    const startMs = performance.now();
    let answered = 0;
    await Promise.all(
      sockets.map(async (socket, number) => {
        while (performance.now() < startMs + durationMs) {
          await socket.call('events/append', {
            agent: `writer-${number}`,
            events: [sampleEvent(answered)],
          });
          answered += 1;
        }
      }),
    );
    return (answered * 1000) / (performance.now() - startMs);
  };

  await appendsPerSecond(bench.size(2_000, 200));
  const before = await readMetrics(server);
  const value = await appendsPerSecond(bench.size(4_000, 500));
  const { stages, seconds } = workBetween(before, await readMetrics(server));
  const { runs, meanMs } = stages.commit;
  yield {
    what: `Durable appends from ${WRITERS} writers`,
    value,
    unit: '/s',
    detail: `${rounded((value * seconds) / runs)} in a commit of ${rounded(meanMs)} ms`,
    target: { atLeast: 10_000 },
  };
}
