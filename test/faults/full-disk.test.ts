import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  cpSync,
  readdirSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { ownActor, temporaryFolder } from '../support/server.js';
import { fixtureFolder } from './fixture.js';
import { allTickets } from './load.js';
import { boardcast, health, serveProcess } from './process.js';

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

const MOUNT = [
  '--map-root-user',
  '--mount',
  'sh',
  '-c',
  'mount -t tmpfs -o size=2m tmpfs "$0" && echo && cat',
];
const canMount = spawnSync('unshare', [...MOUNT, tmpdir()]).status === 0;

/** A file system of 2 MB. It is mounted for one process alone, and reached through that. */
async function smallDisk() {
  const place = temporaryFolder();
  const holder = spawn('unshare', [...MOUNT, place]);
  onTestFinished(() => void holder.stdin.end());
  await once(holder.stdout, 'data');
  const root = `/proc/${holder.pid}/root${place}`;
  const filler = join(root, 'filler');
  return {
    data: join(root, 'data'),
    fill: (spareBytes = 0) => {
      expect(() => appendFileSync(filler, Buffer.alloc(2 ** 22))).toThrow('ENOSPC');
      truncateSync(filler, statSync(filler).size - spareBytes);
    },
    makeRoom: () => rmSync(filler),
  };
}

describe.runIf(canMount)('on a disk that is full', () => {
  const FULL = { code: 6, stderr: expect.stringMatching(/^boardcast: the disk is full.*\n$/) };

  test('a first start, a restore and a backup say so, and leave nothing', async () => {
    const { data, fill } = await smallDisk();
    fill();
    const backup = 'test/fixtures/stored-by-0.2.0/backup.jsonl.gz';
    expect(await boardcast('serve', '--port', '0', '--data', data)).toMatchObject(FULL);
    expect(await boardcast('restore', backup, '--data', data)).toMatchObject(FULL);
    const saved = boardcast('backup', join(data, 'b.gz'), '--data', fixtureFolder());
    expect(await saved).toMatchObject(FULL);
    expect(readdirSync(data)).toEqual(['server.lock']);
  });

  test('a restore that runs out of room halfway says so', async () => {
    const { data, fill } = await smallDisk();
    fill(300 * 1024);
    const backup = join(temporaryFolder(), 'large.gz');
    const large = ['later', ['large'], 'x'.repeat(2 ** 20)];
    const lines = [{ boardcast: 'backup', format: 1 }, large, { records: 1 }];
    writeFileSync(backup, gzipSync(lines.map((line) => `${JSON.stringify(line)}\n`).join('')));
    const { code, stderr } = await boardcast('restore', backup, '--data', data);
    // LMDB has had its own say before.
    expect({ code, stderr: stderr.slice(stderr.lastIndexOf('boardcast: ')) }).toMatchObject(FULL);
    expect(readdirSync(data)).toEqual(['server.lock']);
  });

  test('a restored store is not called damaged', async () => {
    const { data, fill } = await smallDisk();
    cpSync(fixtureFolder(), data, { recursive: true });
    fill();
    expect(await boardcast('serve', '--port', '0', '--data', data)).toMatchObject({
      code: 6,
      stderr: expect.stringContaining('the disk is full'),
    });
  });

  test('a server starts, logs whole entries, and takes `token` and `stop` once there is room', async () => {
    const { data, fill, makeRoom } = await smallDisk();
    await (await ownActor('journal', { data })).stop();
    fill();
    const server = await serveProcess(data, {}, '--log-format', 'json');
    const ticket = { agent: 'ann', title: 'Large', body: 'x'.repeat(50_000) };
    expect((await projectAt(server).refusal('tickets/create', ticket)).status).toBe(503);
    makeRoom();
    expect(await boardcast('token', 'list', '--data', data)).toMatchObject({ code: 0 });
    expect(await boardcast('stop', '--data', data)).toMatchObject({ code: 0 });
    const lines = (await server.ended).stderr.split('\n').filter((line) => line.includes('{'));
    expect(lines.map((line) => JSON.parse(line).message)).toContainEqual(
      expect.stringContaining("the store can't be written: the disk is full"),
    );
  });
});
