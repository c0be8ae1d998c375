import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { inspect } from '../../src/store/inspection.js';
import { startServer } from '../../src/index.js';
import { LmdbTables } from '../../src/store/lmdb-tables.js';
import { openStore } from '../../src/store/open.js';
import { verifyStore } from '../../src/store/verify.js';
import { ownActor, temporaryFolder } from '../support/server.js';
import { expectFixtureAnswers, fixtureFolder, nowMs } from './fixture.js';
import { boardcast } from './process.js';

const PAGE_BYTES = 4096;
const page = (bytes, number) => bytes.subarray(number * PAGE_BYTES, (number + 1) * PAGE_BYTES);
const refusalToOpen = (folder) => expect(openStore(folder, Math.random)).rejects;

async function contentOf(folder, writes = []) {
  const tables = new LmdbTables(folder, 'write');
  if (writes.length > 0) await tables.write(writes);
  const records = [...tables.counts().keys()].map((table) => [...tables.scan(table, [])]);
  await tables.close();
  return records;
}

test('a store of format 1 opens whole', async () => {
  const actor = await ownActor('builder', { data: fixtureFolder(), nowMs });
  await expectFixtureAnswers(actor);
  expect((await actor.call('projects/list')).projects).toEqual([{ id: 'blog' }, { id: 'shop' }]);
  const { blackboard } = await actor.call('blackboard/get', { project: 'shop' });
  expect(blackboard.waiting).toMatchObject([{ agent: 'bob@laptop', paths: ['docs/a.md'] }]);
  const pruned = actor.call('events/list', { project: 'shop', after: 1 });
  await expect(pruned).rejects.toMatchObject({ code: 'cursor_pruned' });
  await actor.call('tickets/create', { project: 'shop', agent: 'ann', title: 'One more' });
});

test('a store is closed to the builds of its old format only once it has been opened', async () => {
  const data = fixtureFolder();
  const formatOf = (text) => JSON.parse(text.toString().split('\n')[0]).format;
  const backupFile = join(temporaryFolder(), 'backup.gz');
  await inspect({ folder: data, extent: 'whole', backupFile });
  expect(formatOf(gunzipSync(readFileSync(backupFile)))).toBe(1);
  expect(formatOf(readFileSync(join(data, 'format.json')))).toBe(1);
  await ownActor('journal', { data, nowMs });
  expect(formatOf(readFileSync(join(data, 'format.json')))).toBe(2);
});

test('a store of an unknown format is refused untouched', async () => {
  const data = fixtureFolder();
  writeFileSync(join(data, 'format.json'), '{ "format": 3 }');
  const files = () =>
    readdirSync(data).map((name) => [name, readFileSync(join(data, name), 'hex')]);
  const before = files();
  await expect(startServer({ port: 0, data })).rejects.toThrow(
    'has format 3, and this build reads up to 2',
  );
  expect(files()).toEqual(before);
});

test('the server refuses a truncated store in words, and verify names the same damage', async () => {
  const data = fixtureFolder((bytes) => bytes.subarray(0, bytes.length / 2));
  const served = await boardcast('serve', '--port', '0', '--data', data);
  expect(served).toMatchObject({ code: 6, stdout: '' });
  expect(served.stderr).toMatch(
    /^boardcast: the store in .* is damaged: data.mdb is cut short.*\n$/,
  );
  const verified = await boardcast('verify', '--data', data);
  expect(verified).toMatchObject({ code: 1, stdout: expect.stringContaining('is cut short') });
});

test.each([
  ['missing', () => undefined, 'data.mdb is missing'],
  ['empty', () => Buffer.alloc(0), 'cut short, at 0 bytes'],
  ['zeroed', (bytes) => bytes.fill(0), 'a header page of data.mdb is zeroed'],
  [
    'changed in one letter',
    (bytes) => Buffer.from(bytes.toString('latin1').replaceAll('Imported', 'Exported'), 'latin1'),
    'in events fails its checksum',
  ],
])('a data file that is %s is refused, and left as it is', async (_how, change, words) => {
  let damaged;
  const folder = fixtureFolder((bytes) => (damaged = change(bytes)));
  await refusalToOpen(folder).toThrow(words);
  if (damaged) expect(readFileSync(join(folder, 'data.mdb')).equals(damaged)).toBe(true);
  else expect(readdirSync(folder)).toEqual(['format.json']);
});

test('a data file without its mark is neither taken for a new store nor lost', async () => {
  const [zeroed, whole] = [fixtureFolder((bytes) => bytes.fill(0)), fixtureFolder()];
  for (const folder of [zeroed, whole]) rmSync(join(folder, 'format.json'));
  await refusalToOpen(zeroed).toThrow('is damaged');
  await expectFixtureAnswers(await ownActor('journal', { data: whole, nowMs }));
});

test('whichever page is zeroed, garbled or cut off, that is named or nothing is lost', async () => {
  const whole = await contentOf(fixtureFolder());
  const pages = readFileSync(join(fixtureFolder(), 'data.mdb')).length / PAGE_BYTES;
  const outcomes = new Set();
  for (let number = 0; number < pages; number += 1) {
    for (const change of [
      (bytes) => (page(bytes, number).fill(0), bytes),
      (bytes) => (page(bytes, number).fill('garbage!', 24), bytes),
      (bytes) => bytes.subarray(0, number * PAGE_BYTES),
    ]) {
      const folder = fixtureFolder(change);
      const { damage } = await verifyStore(folder, 'start');
      outcomes.add(damage.length > 0);
      if (damage.length === 0) expect(await contentOf(folder)).toEqual(whole);
    }
  }
  expect(outcomes).toEqual(new Set([true, false]));
});

test('verify names damage in several places at once', async () => {
  const folder = fixtureFolder();
  await contentOf(folder, [
    { table: 'events', key: ['shop', 5] },
    { table: 'graph_rows', key: ['shop', 'modules', 'entities', 'cart'] },
  ]);
  expect((await verifyStore(folder, 'whole')).damage).toEqual([
    'event 5 of shop is missing',
    'rows of shop/modules/entities are missing',
  ]);
});

test('a start leaves the history of a large store to verify', async () => {
  const folder = fixtureFolder();
  await contentOf(folder, [{ table: 'events', key: ['shop', 5] }]);
  truncateSync(join(folder, 'data.mdb'), 17 * 2 ** 20);
  expect((await verifyStore(folder, 'start')).damage).toEqual([]);
  expect((await verifyStore(folder, 'whole')).damage).toEqual(['event 5 of shop is missing']);
});

test('a rebuild from NATS that was cut short may start again, but is not called sound', async () => {
  const folder = fixtureFolder();
  await contentOf(folder, [
    { table: 'stream', key: ['position'], value: { sequence: 9, isPartial: true } },
    { table: 'events', key: ['shop', 5] },
  ]);
  expect((await verifyStore(folder, 'start')).damage).toEqual([]);
  expect((await verifyStore(folder, 'whole')).damage[0]).toContain('half rebuilt');
});

test('verify does not take a folder without a store for a sound one', async () => {
  const { code, stderr } = await boardcast('verify', '--data', temporaryFolder());
  expect({ code, stderr }).toEqual({
    code: 4,
    stderr: expect.stringContaining('there is no store'),
  });
});
