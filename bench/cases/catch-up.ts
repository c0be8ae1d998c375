// One subscriber reads 200,000 stored events as JSON, again and again for 4 s, beside 200 appends a
// second. The live p95 is held against the 4 s before. Then the same on rivals/lmdb.ts.
import { rounded } from '../../src/load/figures.js';
import type { Target } from '../../src/load/plan.js';
import { StreamClient } from '../../src/load/stream-client.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { connectLoad, measured, rivalFile } from '../loads.js';
import { connect, storeEvents } from '../support.js';

const LIVE_RATE = 200;

export default async function* catchUp(bench: Bench): AsyncIterable<Figure> {
  const stored = bench.size(200_000, 5_000);
  const ours = await measure(bench, stored);
  const floor = await measure(bench, stored, rivalFile('lmdb'));
  yield ratio(
    `Events that one subscriber catches up on, from ${rounded(stored)} behind, against bare LMDB`,
    [ours.perSecond, floor.perSecond],
    '/s',
    { atLeast: 0.65 },
  );
  yield ratio('Live p95 meanwhile, against undisturbed', ours.liveMs, ' ms', { atMost: 2 });
}

async function measure(
  bench: Bench,
  stored: number,
  entry?: URL,
): Promise<{ perSecond: number; liveMs: [number, number] }> {
  const durationMs = bench.size(4_000, 500);
  const server = await bench.server({}, entry);
  await storeEvents(await connect(bench, server), stored);
  const live = {
    scenario: 'feed',
    readsLate: false,
    encoding: 'json',
    project: 'default',
    sockets: 1,
    writers: 1,
  } as const;
  const run = await connectLoad(bench, { url: server.url, ...live });
  const liveP95Ms = async (forMs: number): Promise<number> =>
    (await measured(run, { rate: LIVE_RATE, seconds: forMs / 1000 })).latencyMs.p95;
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
  const [disturbed, perSecond] = await Promise.all([liveP95Ms(durationMs), readAgainAndAgain()]);
  await run.close();
  await server.stop();
  return { perSecond, liveMs: [disturbed, undisturbed] };
}

/** Reads only each page's id. Decoding would hold up the live writer, which shares this thread. */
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
