import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { failureLines } from '../../src/load/report.js';
import { LoadRun } from '../../src/load/run.js';
import { issue } from '../access/guarded.js';
import { ownActor, sharedServer, temporaryFolder } from '../support/server.js';
import { faultyServer } from './faulty-server.js';

const server = sharedServer();
const NO_FAULTS = { missed: 0, repeated: 0, behind: 0, closed: 0, diverged: 0 };
const TEN_CHANGES = { rate: 200, durationMs: 50 };
const PLAIN = { frames: 'signals', encoding: 'json', sample: 1 };

async function connected(wishes) {
  const run = new LoadRun({ sockets: 10, writers: 2, sample: 2, threads: 0, ...wishes });
  onTestFinished(() => run.close());
  await run.connect();
  return run;
}

test('on SSE, over two threads, slow sockets are checked and not counted', async () => {
  const run = await connected({ url: server.url, transport: 'sse', threads: 2, slow: 0.2 });
  await run.warmUp(TEN_CHANGES);
  const report = await run.measure(TEN_CHANGES);
  expect(report).toMatchObject({ deliveries: 80, faults: NO_FAULTS, changes: { answered: 10 } });
});

test('a change counts once, however many snapshots show it', async () => {
  const run = await connected({ url: server.url, frames: 'snapshot', writers: 3 });
  for (let round = 0; round < 2; round += 1) {
    const report = await run.measure({ rate: 1, durationMs: 1 });
    expect(report).toMatchObject({ deliveries: 10, faults: NO_FAULTS });
  }
});

test('a mix on a filled board shares out turns and sockets, and its stages add up', async () => {
  const run = await connected({
    url: server.url,
    scenario: 'announce=60,feed=20,tickets=20',
    writers: 10,
    fill: { claims: 30, tickets: 3 },
    payloadBytes: 2_000,
    readsLate: false,
  });
  const report = await run.measure(TEN_CHANGES);
  expect(failureLines(report)).toEqual([]);
  expect(Object.values(report.scenarios).map(({ turns }) => turns)).toEqual([6, 2, 2]);
  const followers = Object.fromEntries(report.streams.map((it) => [it.follow, it.followers]));
  expect(followers).toEqual({ blackboard: 5, events: 3, tickets: 2 });
  for (const { largestBytes } of report.streams) expect(largestBytes).toBeGreaterThan(2_000);
  const sumMs = Object.values(report.breakdownMs).reduce((sum, timeMs) => sum + timeMs);
  expect(sumMs).toBeCloseTo(report.latencyMs.mean);
  const board = await fetch(`${server.url}/api/v1/claims?project=${run.plan.project}`);
  expect((await board.json()).claims).toHaveLength(30);
});

test('on a ramp, sockets join as it goes, and the turns are the area under the rate', async () => {
  const run = await connected({ url: server.url, firstSockets: 2 });
  const report = await run.measure({ rate: 400, ramp: [0, 400], durationMs: 100 });
  expect(report).toMatchObject({ changes: { answered: 20 }, faults: NO_FAULTS, checks: [] });
  expect(report.streams[0].followers).toBe(10);
  expect(report.deliveries).toBeGreaterThanOrEqual(2 * 20);
  expect(report.deliveries).toBeLessThan(10 * 20);
});

test('a token that is held to some names writes under those', async () => {
  const gateway = await ownActor('gateway');
  const { secret: token } = await issue(gateway, { role: 'write', agents: ['ci@*'] });
  const run = await connected({ url: gateway.url, token });
  expect(run.wroteAs).toMatch(/^ci@writer-/);
});

test('sockets that a full listener turns away try again', async () => {
  let toRefuse = 0;
  const listener = createServer((client) => {
    client.once('data', (request) => {
      if (String(request).startsWith('GET /events') && toRefuse-- > 0)
        return client.resetAndDestroy();
      const upstream = connect(new URL(server.url).port, '127.0.0.1');
      upstream.write(request);
      pipeline(client, upstream, client, () => {});
    });
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => void listener.close());
  const url = `http://127.0.0.1:${listener.address().port}`;
  const run = await connected({ url, scenario: 'reconnect' });
  toRefuse = 4;
  const report = await run.measure(TEN_CHANGES);
  expect([failureLines(report), report.notices.retried > 0]).toEqual([[], true]);
});

test('a gap, a repeat or a lost connection is reported on every socket that had it', async () => {
  const { url } = await faultyServer({
    copies({ follower, cursor, socket }) {
      if (cursor !== 4) return 1;
      if (follower === 9) socket.terminate();
      return { 0: 0, 1: 0, 2: 0, 5: 2, 6: 2 }[follower] ?? 1;
    },
  });
  const { faults } = await (await connected({ url, ...PLAIN })).measure(TEN_CHANGES);
  expect(faults).toEqual({ missed: 3, repeated: 2, behind: 0, closed: 1, diverged: 0 });
});

test('a load thread that dies fails the run, and hangs nothing', async () => {
  const workerFile = join(temporaryFolder(), 'dying.cjs');
  const dieOnceConnected = `const { connect } = net.Socket.prototype;
    net.Socket.prototype.connect = function (...given) { setImmediate(process.exit); return connect.apply(this, given); };`;
  const real = JSON.stringify(resolve('dist/workers/load.cjs'));
  writeFileSync(
    workerFile,
    `const net = require('node:net'); ${dieOnceConnected} require(${real});`,
  );
  const rival = { path: '/events?follow=blackboard', workerFile };
  await expect(connected({ url: server.url, threads: 1, rival })).rejects.toThrow(
    /not running|died/,
  );
});

test('writers wait for no answer, and every socket answers a ping', async () => {
  const { url, pongs } = await faultyServer({ holdUntil: 10 });
  const report = await (await connected({ url, ...PLAIN })).measure(TEN_CHANGES);
  expect(report).toMatchObject({ deliveries: 100, faults: NO_FAULTS, server: undefined });
  await expect.poll(() => pongs).toEqual(Array(10).fill('there?'));
});
