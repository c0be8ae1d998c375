import { rounded } from '../../src/load/figures.js';
import { keepPace } from '../../src/load/pace.js';
import type { Target } from '../../src/load/plan.js';
import { StreamClient } from '../../src/load/stream-client.js';
import { stopwatchMs } from '../../src/runtime/index.js';
import type { Bench } from '../bench.js';
import { type Figure, percentile, ratio } from '../figures.js';
import { agent, connect, storeEvents } from '../support.js';

const LIVE_RATE = 200;

export default async function* catchUp(bench: Bench): AsyncIterable<Figure> {
  const stored = bench.size(200_000, 5_000);
  const durationMs = bench.size(4_000, 500);
  const server = await bench.server();
  await storeEvents(await connect(bench, server), stored);
  const liveP95Ms = await liveWriter(bench, server);
  await readFromStart(bench, server, stored);
  await liveP95Ms(durationMs / 2);
  const undisturbed = await liveP95Ms(durationMs);

  const startMs = performance.now();
  const readAgainAndAgain = async (): Promise<number> => {
    let events = 0;
    while (performance.now() < startMs + durationMs)
      events += await readFromStart(bench, server, stored);
    return (events * 1000) / (performance.now() - startMs);
  };
  const [disturbed, value] = await Promise.all([liveP95Ms(durationMs), readAgainAndAgain()]);
  yield {
    what: `Events that one subscriber catches up on, from ${rounded(stored)} behind`,
    value,
    unit: '/s',
    target: { atLeast: 100_000 },
  };
  yield ratio('Live p95 meanwhile, against undisturbed', [disturbed, undisturbed], ' ms', {
    atMost: 2,
  });
}

/** Appends at a steady rate for a time, and returns the p95 from call to frame on another socket. */
async function liveWriter(
  bench: Bench,
  server: Target,
): Promise<(durationMs: number) => Promise<number>> {
  const [writer, follower] = [await connect(bench, server), await connect(bench, server)];
  const arrivals = new Map<unknown, (latencyMs: number) => void>();
  await follower.subscribe({ follow: 'events' }, (message) => {
    if (message.event !== 'feed.events') return;
    for (const { data } of message.data.events) {
      const { index, stampMs } = data as { index: number; stampMs: number };
      arrivals.get(index)?.(stopwatchMs() - stampMs);
    }
  });
  return async (durationMs) => {
    const latencies: Promise<number>[] = [];
    await keepPace({ rate: LIVE_RATE, durationMs }, (stampMs, index) => {
      const events = [{ kind: 'app.live', data: { index, stampMs } }];
      latencies.push(
        new Promise((resolve) => {
          arrivals.set(index, resolve);
          writer.call('events/append', { agent, events }).catch(() => resolve(Infinity));
        }),
      );
    });
    return percentile(await Promise.all(latencies), 0.95);
  };
}

/** Reads only each page's id. Decoding would hold up the live follower, which shares this thread. */
async function readFromStart(bench: Bench, { url }: Target, through: number): Promise<number> {
  let finish: (offset: number) => void;
  const finished = new Promise<number>((resolve) => (finish = resolve));
  const path = '/events/stream?after=0&encoding=json';
  const stream = new StreamClient({ url, path, transport: 'ws' }, (payload) => {
    const head = payload.toString('latin1', 0, 100);
    const offset = Number(/^\{"event":"feed\.events","id":"[^"]*?(\d+)"/.exec(head)?.[1]);
    if (offset >= through) finish(offset);
  });
  bench.defer(() => stream.close());
  await stream.opened;
  return finished.finally(() => stream.close());
}
