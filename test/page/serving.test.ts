import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { RuntimeSampler } from '../../src/builder/runtime-producer.js';
import { Counters } from '../../src/contracts/counters.js';
import { ManualClock } from '../../src/runtime/index.js';
import { metric, projectAt } from '../support/http.js';
import { ownActor } from '../support/server.js';

test('the page ships as a bundle, under a policy that allows nothing inline or foreign', async () => {
  const { url } = await ownActor('gateway');
  const response = await fetch(`${url}/?project=any`);
  const sources = response.headers.get('content-security-policy').match(/(?<= )[^ ;]+(?=;|$)/g);
  expect(new Set(sources)).toEqual(new Set(["'none'", "'self'", "'script'"]));
  const named = (await response.text()).match(/page\/[\w.]+/g);
  const files = await Promise.all(named.map((name) => fetch(`${url}/${name}`)));
  expect(files.map(({ headers }) => headers.get('content-type').split(';')[0])).toEqual([
    'image/svg+xml',
    'text/css',
    'text/javascript',
  ]);
  expect(existsSync('dist/src/page')).toBe(false);
});

test('all followers of the runtime share one sample a second, which reads no source', async () => {
  const gateway = await ownActor('gateway');
  const api = projectAt(gateway);
  const streams = [
    await api.follow({ follow: 'runtime' }),
    await api.follow({ follow: 'runtime', project: 'other' }, { transport: 'sse' }),
    (await api.multiplex()).subscribe('figures', { follow: 'runtime' }),
  ];
  for (const stream of streams) await stream.next('stream.ready');
  const tick = async () => {
    await gateway.clock.advance(1_000);
    return Promise.all(streams.map(async (stream) => (await stream.next('runtime.sample')).data));
  };

  const before = await metric(gateway, 'generations_total');
  await api.call('peers/announce', { agent: 'a', intent: 'work' });
  await api.call('blackboard/get', {});
  const [first, ...others] = await tick();
  const generationsPerSecond = (await metric(gateway, 'generations_total')) - before;
  expect(generationsPerSecond).toBeGreaterThan(0);
  expect(first).toMatchObject({
    generationsPerSecond,
    connections: 3,
    subscriptions: 3,
    lagging: 0,
  });
  expect(others).toEqual([first, first]);

  const reads = await metric(gateway, 'snapshot_reads_total');
  expect((await tick())[0]).toMatchObject({ tsMs: first.tsMs + 1_000, generationsPerSecond: 0 });
  expect(await metric(gateway, 'snapshot_reads_total')).toBe(reads);
});

test('a sample is of the time since the last, and a stuck thread shows as late', () => {
  const [clock, counters] = [new ManualClock(0), new Counters()];
  counters.time('writes', 0, 500);
  const idle = { beats: 0, mailboxDepth: 0, loopDelayMs: 0 };
  const stats = (name) =>
    name === 'journal' ? { beats: 1, mailboxDepth: 7, loopDelayMs: 1.5 } : idle;
  const sampler = new RuntimeSampler({ clock, counters, stats, generation: { count: () => 0 } });
  counters.time('writes', 0, 1);
  counters.time('writes', 0, 4);
  clock.advance(2_000);
  expect(sampler.sample()).toMatchObject({
    passesPerSecond: 1,
    fanOutMs: 2.5,
    actors: { journal: { mailboxDepth: 7, loopDelayMs: 1.5 } },
  });
  clock.advance(1_000);
  expect(sampler.sample()).toMatchObject({
    fanOutMs: 0,
    actors: { journal: { loopDelayMs: 1_000 }, board: { loopDelayMs: 0 } },
  });
});
