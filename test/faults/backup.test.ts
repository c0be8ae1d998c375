import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  closeSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  watch,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { inspect } from '../../src/store/inspection.js';
import { LmdbTables } from '../../src/store/lmdb-tables.js';
import { CARRIED_TOKENS } from '../../src/domain/tokens/restore.js';
import { restore } from '../../src/store/backup.js';
import { projectAt } from '../support/http.js';
import { ownActor, ownServer, temporaryFolder } from '../support/server.js';
import { calls, expectFixtureAnswers, fixtureFolder, nowMs } from './fixture.js';
import { keepDoing } from './load.js';
import { boardcast, launch } from './process.js';

const newFile = () => join(temporaryFolder(), 'board.jsonl.gz');

async function backupOf(folder) {
  const backupFile = newFile();
  await inspect({ folder, extent: 'whole', backupFile });
  return backupFile;
}

test('a backup under load is one instant of the store, and its restore has a new epoch', async () => {
  const data = temporaryFolder();
  const server = await ownServer({ data });
  const api = projectAt(server);
  let acknowledged = 0;
  const create = async (n) => {
    const tickets = ['a', 'b'].map((half) => ({ key: `${n}${half}`, title: half }));
    await api.call('tickets/import', { agent: 'ann', tickets });
    acknowledged += 2;
  };
  const load = keepDoing([create]);
  await expect.poll(() => acknowledged).toBeGreaterThan(20);
  const before = acknowledged;
  const file = newFile();
  const [saved, verified] = await Promise.all([
    boardcast('backup', file, '--url', server.url),
    boardcast('verify', '--data', data),
  ]);
  await load.stop();
  expect([saved, verified]).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(data).filter((name) => name.startsWith('scratch'))).toEqual([]);
  await expect(restore(file, data, true, CARRIED_TOKENS)).rejects.toThrow(
    'another server is using',
  );
  const elsewhere = await api.request('POST', '/backup', { project: undefined, file });
  expect(elsewhere.status).toBe(400);

  const restored = join(temporaryFolder(), 'new');
  expect(await boardcast('restore', file, '--data', restored)).toMatchObject({ code: 0 });
  const journal = await ownActor('journal', { data: restored });
  const ofProject = { project: api.project, limit: 10_000 };
  const { tickets } = await journal.call('tickets/list', ofProject);
  const { events } = await journal.call('events/list', ofProject);
  expect(tickets.length).toBeGreaterThanOrEqual(before);
  expect([tickets.length % 2, events.length]).toEqual([0, tickets.length]);
  const { epoch } = await api.call('events/list', { limit: 1 });
  const resumed = journal.call('events/list', { ...ofProject, epoch, after: 2 });
  await expect(resumed).rejects.toMatchObject({ code: 'cursor_ahead' });
});

test('one backup can follow another at once, and a store with a gap gives none', async () => {
  const data = temporaryFolder();
  const server = await ownServer({ data });
  const api = projectAt(server);
  await api.call('events/append', { agent: 'ann', events: [{ kind: 'app.a' }, { kind: 'app.b' }] });
  const backUp = async () => {
    const response = await fetch(`${server.url}/backup`, { method: 'POST' });
    return { status: response.status, text: await response.text() };
  };
  for (let times = 0; times < 10; times += 1) expect((await backUp()).status).toBe(200);

  const tables = new LmdbTables(data, 'write');
  await tables.write([{ table: 'events', key: [api.project, 1] }]).finally(() => tables.close());
  expect(await backUp()).toMatchObject({
    status: 503,
    text: expect.stringMatching(/event 1 of .* is missing/),
  });
});

test('a stopped store comes back whole, with the tables of a later build', async () => {
  const folder = fixtureFolder();
  const tables = new LmdbTables(folder, 'write');
  tables.create('later');
  await tables.write([{ table: 'later', key: ['1', 1], value: { ['__proto__']: 'text' } }]);
  await tables.close();
  const file = newFile();
  expect(await boardcast('backup', file, '--data', folder)).toMatchObject({ code: 0 });
  const again = await boardcast('backup', file, '--data', folder);
  expect(again).toMatchObject({ code: 3, stderr: expect.stringContaining('--force') });

  const data = temporaryFolder();
  await restore(file, data, false, CARRIED_TOKENS);
  const [original, copy] = [file, await backupOf(data)].map((path) =>
    gunzipSync(readFileSync(path))
      .toString()
      .replace(/^(\{"boardcast"|\["meta",\["epoch"\]).*$/gm, ''),
  );
  expect(copy).toBe(original);
  expect(copy).toContain('["later",["1",1],{"__proto__":"text"}]');
  const { epoch } = calls.find(({ name }) => name === 'events/list').answer;
  const journal = await ownActor('journal', { data, nowMs });
  await expectFixtureAnswers(journal, { epoch: expect.not.stringContaining(epoch) });
});

test('restore replaces a store only when told to, only with a sound one, and keeps it', async () => {
  const file = await backupOf(fixtureFolder());
  const backup = readFileSync(file);
  const text = gunzipSync(backup).toString();
  const data = fixtureFolder((bytes) => bytes.subarray(0, 9_000));
  const old = readFileSync(join(data, 'data.mdb'));
  await expect(restore(file, data, false, CARRIED_TOKENS)).rejects.toThrow('--replace');

  for (const [bytes, words] of [
    [Buffer.alloc(0), /cut short|not a Boardcast backup/],
    [old, 'is not a Boardcast backup'],
    [gzipSync('{}\n'), 'is not a Boardcast backup'],
    [backup.subarray(0, -100), 'is cut short'],
    [Buffer.from(backup).fill(7, 900, 910), 'is damaged'],
    [gzipSync(text.replace(/\{"records".*\n/, '')), 'is cut short'],
    [gzipSync(text.replace('"format":1', '"format":3')), 'has format 3'],
    [gzipSync(text.replace('["events",["shop",5]', '["events",["shop",0]')), 'event 5 of shop'],
  ]) {
    const bad = newFile();
    writeFileSync(bad, bytes);
    await expect(restore(bad, data, true, CARRIED_TOKENS)).rejects.toThrow(words);
  }
  // LMDB makes its lock file for any reader, and the store's tokens have been read.
  expect(readdirSync(data).sort()).toEqual(['data.mdb', 'format.json', 'lock.mdb', 'server.lock']);

  const { aside } = await restore(file, data, true, CARRIED_TOKENS);
  expect(readFileSync(join(aside, 'data.mdb')).equals(old)).toBe(true);
  expect((await inspect({ folder: data, extent: 'whole' })).damage).toEqual([]);
});

/** Sends the signal when the command has made a file of that name, and gives what is left. */
async function interrupted(words, folder, name, signal) {
  const { child, ended } = launch(words);
  const watcher = watch(
    folder,
    (_, made) => name.test(made) && !child.killed && child.kill(signal),
  );
  const outcome = await ended.finally(() => watcher.close());
  return { signal: outcome.signal, left: readdirSync(folder) };
}

test('a backup of a folder that is interrupted leaves nothing', async () => {
  const [data, folder] = [fixtureFolder(), temporaryFolder()];
  const tables = new LmdbTables(data, 'write');
  tables.create('later');
  // So that writing it and reading it back outlast the signal's way.
  const value = 'x'.repeat(2 ** 20);
  await tables.write(Array.from({ length: 30 }, (_, n) => ({ table: 'later', key: [n], value })));
  await tables.close();
  const words = ['backup', join(folder, 'b.gz'), '--data', data];
  expect(await interrupted(words, folder, /partial/, 'SIGINT')).toEqual({
    signal: 'SIGINT',
    left: [],
  });
});

test('a download that is interrupted leaves nothing', async () => {
  const stalling = createServer((_, response) => response.write('half')).listen(0, '127.0.0.1');
  onTestFinished(() => void stalling.close());
  await once(stalling, 'listening');
  const folder = temporaryFolder();
  const words = [
    'backup',
    join(folder, 'b.gz'),
    '--url',
    `http://127.0.0.1:${stalling.address().port}`,
  ];
  expect(await interrupted(words, folder, /partial/, 'SIGTERM')).toEqual({
    signal: 'SIGTERM',
    left: [],
  });
});

test('a restore that is interrupted leaves nothing', async () => {
  const [pipe, data] = [newFile(), temporaryFolder()];
  execFileSync('mkfifo', [pipe]);
  const silent = openSync(pipe, 'r+');
  onTestFinished(() => closeSync(silent));
  expect(await interrupted(['restore', pipe, '--data', data], data, /scratch/, 'SIGHUP')).toEqual({
    signal: 'SIGHUP',
    left: ['server.lock'],
  });
});
