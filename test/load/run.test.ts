import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { LoadRun } from '../../src/load/run.js';
import { sharedServer, temporaryFolder } from '../support/server.js';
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
