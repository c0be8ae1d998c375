// `announce` side by side: on an empty server, one with 100,000 events, and one with 1,000 peers.
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { sideBySide } from '../loads.js';
import { connect, repeat, storeEvents } from '../support.js';

/** "No slower", with room for the difference between two equal servers. */
const NO_SLOWER = { atMost: 1.15 };

export default async function* fullBoard(bench: Bench): AsyncIterable<Figure> {
  const events = bench.size(100_000, 5_000);
  const peers = bench.size(1_000, 100);
  const servers = [await bench.server(), await bench.server(), await bench.server()] as const;
  await storeEvents(await connect(bench, servers[1]), events);
  const socket = await connect(bench, servers[2]);
  await repeat(peers, 16, (number) => {
    const paths = [`src/part-${number}`];
    return socket.call('peers/announce', { agent: `peer-${number}`, intent: 'Working', paths });
  });

  const medians = await sideBySide(bench, [...servers], { rate: 100, seconds: bench.size(1, 0.2) });
  const [empty, withEvents, withPeers] = medians(({ latencyMs }) => latencyMs.p50);
  const what = (filling: string): string => `Announce to frame beside ${filling}, against none`;
  yield ratio(what(`${rounded(events)} stored events`), [withEvents, empty], ' ms', NO_SLOWER);
  yield ratio(what(`${rounded(peers)} peers`), [withPeers, empty], ' ms', NO_SLOWER);
}
