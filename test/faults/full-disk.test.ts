import { execFileSync, spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { temporaryFolder } from '../support/server.js';
import { allTickets } from './load.js';
import { health, serveProcess } from './process.js';

const hasPrlimit = !spawnSync('prlimit', ['--version']).error;

// A limit on the size of files makes the kernel refuse writes, and needs no right to mount.
test.runIf(hasPrlimit)('a full disk refuses writes, serves reads, and recovers', async () => {
  const server = await serveProcess(temporaryFolder());
  const limit = (bytes) =>
    execFileSync('prlimit', [`--pid=${server.child.pid}`, `--fsize=${bytes}:`]);
  const api = projectAt(server);
  const stream = await api.follow();
  limit(500_000);
  const ticket = (n) => ({
    agent: 'ann',
    title: `t${n}`,
    body: 'x'.repeat(30_000),
    requestId: `${n}`,
  });
  let created = 0;
  let last;
  while ((last = await api.attempt('tickets/create', ticket(created))).status === 200) created += 1;

  const reason = expect.stringContaining("the store can't be written");
  expect(last).toMatchObject({ status: 503, body: { error: { message: reason } } });
  expect(created).toBeGreaterThan(0);
  expect(await allTickets(api)).toHaveLength(created);
  await api.call('peers/announce', { agent: 'ann', intent: 'needs no disk' });
  const sources = { store: { ok: false, reason } };
  expect(await health(server)).toMatchObject({ status: 200, sources });
  const { data } = await stream.next(
    'blackboard.snapshot',
    ({ blackboard }) => !blackboard.complete,
  );
  expect(data.blackboard.sources).toMatchObject(sources);

  limit('unlimited');
  await stream.next('blackboard.snapshot', ({ blackboard }) => blackboard.complete);
  expect((await health(server)).sources).toEqual({ store: { ok: true } });
  await api.call('tickets/create', ticket(created));
  expect(await allTickets(api)).toHaveLength(created + 1);
});
