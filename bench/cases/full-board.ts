import type { FeedSocket } from '../../src/load/feed-socket.js';
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { probeOf } from '../probes.js';
import { agent, connect, mediansInTurn, repeat, storeEvents } from '../support.js';

/** "No slower", with room for the difference between two equal servers. */
const NO_SLOWER = { atMost: 1.15 };

export default async function* fullBoard(bench: Bench): AsyncIterable<Figure> {
  const events = bench.size(100_000, 5_000);
  const peers = bench.size(1_000, 100);
  const addPeers = (socket: FeedSocket): Promise<void> =>
    repeat(peers, 16, (number) => {
      const paths = [`src/part-${number}`];
      return socket.call('peers/announce', { agent: `peer-${number}`, intent: 'Working', paths });
    });

  const [empty, withEvents, withPeers] = await mediansInTurn(bench.size(500, 20), [
    await announcer(bench, async () => {}),
    await announcer(bench, (socket) => storeEvents(socket, events)),
    await announcer(bench, addPeers),
  ]);
  const what = (filling: string): string => `Announce to frame beside ${filling}, against none`;
  yield ratio(what(`${rounded(events)} stored events`), [withEvents, empty], ' ms', NO_SLOWER);
  yield ratio(what(`${rounded(peers)} peers`), [withPeers, empty], ' ms', NO_SLOWER);
}

async function announcer(
  bench: Bench,
  fill: (socket: FeedSocket) => Promise<void>,
): Promise<() => Promise<number>> {
  const server = await bench.server();
  const socket = await connect(bench, server);
  await fill(socket);
  const stream = { follow: 'blackboard', frames: 'patch,signals' } as const;
  const probe = await probeOf(bench, server, stream, 'blackboard.signals');
  let step = 0;
  return () =>
    probe(() =>
      socket.call('peers/announce', { agent, intent: `Step ${++step}`, paths: ['docs'] }),
    );
}
