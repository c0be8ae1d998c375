import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { probeOf } from '../probes.js';
import { agent, connect, mediansInTurn, repeat } from '../support.js';

export default async function* claims(bench: Bench): AsyncIterable<Figure> {
  const held = bench.size(10_000, 200);
  const times = await mediansInTurn(bench.size(300, 20), [
    await claimer(bench, held),
    await claimer(bench, 0),
  ]);
  yield ratio(`Claim to frame beside ${rounded(held)} held claims, against none`, times, ' ms', {
    atMost: 1.5,
  });
}

async function claimer(bench: Bench, held: number): Promise<() => Promise<number>> {
  const server = await bench.server();
  const socket = await connect(bench, server);
  const pathOf = (number: number, stem: string): string =>
    `src/part-${number % 100}/${stem}-${number}.ts`;
  await repeat(held, 64, (number) =>
    socket.call('claims/acquire', {
      agent: `holder-${number % 200}`,
      paths: [pathOf(number, 'held')],
    }),
  );
  const stream = { follow: 'blackboard', frames: 'patch,signals' } as const;
  const probe = await probeOf(bench, server, stream, 'blackboard.signals');
  let number = 0;
  return async () => {
    const paths = [pathOf(++number, 'wanted')];
    const acquireMs = await probe(() => socket.call('claims/acquire', { agent, paths }));
    await probe(() => socket.call('claims/release', { agent }));
    return acquireMs;
  };
}
