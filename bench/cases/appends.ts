import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import type { Figure } from '../figures.js';
import { measureLoad } from '../loads.js';

const WRITERS = 64;

export default async function* appends(bench: Bench): AsyncIterable<Figure> {
  const load = { scenario: 'feed', readsLate: false, sockets: 1, writers: WRITERS } as const;
  const { changes, seconds, server } = await measureLoad(bench, {
    ...load,
    rate: Infinity,
    seconds: bench.size(4, 0.5),
  });
  const { runs = 0, meanMs = 0 } = server?.stages.commit ?? {};
  yield {
    what: `Durable appends from ${WRITERS} writers`,
    value: changes.answered / seconds,
    unit: '/s',
    detail: `${rounded(changes.answered / runs)} in a commit of ${rounded(meanMs)} ms`,
    target: { atLeast: 10_000 },
  };
}
