import type { FeedSocket } from '../../src/load/feed-socket.js';
import { rounded } from '../../src/load/figures.js';
import type { Bench } from '../bench.js';
import { type Figure, percentile } from '../figures.js';
import { NatsServer } from '../nats-server.js';
import { agent, connect, repeat, sampleEvent, timeMs } from '../support.js';

const WRITERS_PER_SERVER = 16;

export default async function* severalServers(bench: Bench): AsyncIterable<Figure> {
  const nats = await NatsServer.start(bench.folder());
  bench.defer(() => nats.kill());
  const start = async (): Promise<FeedSocket> =>
    connect(bench, await bench.server({ nats: nats.url }));
  const [writer, follower, third] = [await start(), await start(), await start()];

  let onSignal: (kind: string) => void = () => {};
  await follower.subscribe({ follow: 'blackboard', frames: 'patch,signals' }, (message) => {
    if (message.event !== 'blackboard.signals') return;
    for (const { kind } of message.data.signals) onSignal(kind);
  });
  const untilSeenMs = async (kind: string, call: () => Promise<unknown>): Promise<number> => {
    const startMs = performance.now();
    const seen = new Promise<number>((resolve) => {
      onSignal = (its) => its === kind && resolve(performance.now() - startMs);
    });
    return (await Promise.all([seen, call()]))[0];
  };

  const announcesMs: number[] = [];
  const claimsMs: number[] = [];
  const rounds = bench.size(300, 20);
  for (let round = -rounds; round < rounds; round += 1) {
    const input = { agent, intent: `step ${round}`, paths: ['src/a.ts'] };
    announcesMs.push(
      await untilSeenMs('peer.announced', () => writer.call('peers/announce', input)),
    );
    claimsMs.push(await untilSeenMs('claim.granted', () => writer.call('claims/acquire', input)));
    await untilSeenMs('claim.released', () => writer.call('claims/release', { agent }));
  }
  yield latency('Announce', announcesMs.slice(rounds));
  yield latency('Claim', claimsMs.slice(rounds));

  const count = bench.size(2_000, 100);
  const append = (socket: FeedSocket): Promise<void> =>
    repeat(count, WRITERS_PER_SERVER, (number) =>
      socket.call('events/append', { agent, events: [sampleEvent(number)] }),
    );
  const tookMs = await timeMs(() => Promise.all([writer, follower, third].map(append)));
  const what = 'Appends to one project through three servers at once';
  yield { what, value: (3 * count * 1000) / tookMs, unit: '/s' };
}

function latency(what: string, valuesMs: number[]): Figure {
  return {
    what: `${what} to frame on another server, p95`,
    value: percentile(valuesMs, 0.95),
    unit: ' ms',
    detail: `p50 ${rounded(percentile(valuesMs, 0.5))} ms`,
    target: { atMost: 25 },
  };
}
