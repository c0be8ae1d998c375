// `claims` side by side: on an empty server, and in the folders of 10,000 held claims.
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { sideBySide } from '../loads.js';
import { connect, repeat } from '../support.js';

export default async function* claims(bench: Bench): AsyncIterable<Figure> {
  const held = bench.size(10_000, 200);
  const [full, empty] = [await bench.server(), await bench.server()];
  const socket = await connect(bench, full);
  await repeat(held, 64, (number) =>
    socket.call('claims/acquire', {
      agent: `holder-${number % 200}`,
      paths: [`src/part-${number % 100}/held-${number}.ts`],
    }),
  );
  const load = {
    scenario: 'claims',
    overlap: 0,
    holdMs: 0,
    rate: 50,
    seconds: bench.size(1, 0.3),
  } as const;
  const medians = await sideBySide(bench, [full, empty], load);
  const what = `Claim to frame beside ${rounded(held)} held claims, against none`;
  yield ratio(
    what,
    medians(({ latencyMs }) => latencyMs.p50),
    ' ms',
    { atMost: 1.5 },
  );
}
