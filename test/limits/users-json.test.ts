import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Decoder } from '@msgpack/msgpack';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import {
  isSameJson,
  membersOf,
  objectOf,
  parse,
  sortedJson,
  stringify,
} from '../../src/common/json-text.js';
import { describeWithNats, sharedNats } from '../mesh/nats.js';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const agent = 'a';
/** 110 KB as text. One copy of it as objects takes 120 MB, which is more than the whole heap. */
const heavy = { v: Array(10_000).fill({ 1000: 0 }) };
const HEAP = '--max-old-space-size=80';
const built = (path) => new URL(`../../dist/${path}`, import.meta.url).href;

function node(words) {
  const env = { PATH: process.env.PATH, NODE_OPTIONS: HEAP };
  const child = spawn(process.execPath, words, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  let trouble = '';
  child.stderr.on('data', (text) => (trouble += text));
  const ended = once(child, 'close').then(([code]) => ({ code, trouble }));
  return { child, ended, trouble: () => trouble };
}

const program = (text) => node(['--input-type=module', '-e', text]);
const command = (...words) => node([fileURLToPath(built('boardcast.cjs')), ...words]).ended;

async function smallServer(options) {
  const { child, ended, trouble } = program(`
    const { startServer } = await import('${built('src/index.js')}');
    const { url, close } = await startServer(${JSON.stringify({ port: 0, memoryMb: 16, ...options })});
    process.on('SIGTERM', close);
    console.log(url);`);
  const url = String((await once(child.stdout, 'data'))[0]).trim();
  return { url, trouble, stop: (signal) => (child.kill(signal), ended) };
}

/** It is the numeric key that makes a copy so large, so this process reads it under another name. */
function readLightly() {
  const decoder = new Decoder({ mapKeyConverter: (key) => (key === '1000' ? 'light' : key) });
  const [decode, fromJson] = [decoder.decode.bind(decoder), JSON.parse.bind(JSON)];
  vi.spyOn(Decoder.prototype, 'decode').mockImplementation(decode);
  vi.spyOn(JSON, 'parse').mockImplementation((text, reviver) =>
    fromJson(lightened(String(text)), reviver),
  );
  onTestFinished(() => void vi.restoreAllMocks());
}

const lightened = (json) => json.replaceAll('{"1000":', '{"light":');
const COPY = lightened(JSON.stringify(heavy));

/** As text, since a deep comparison of so many objects takes seconds. */
const copiesIn = (value) => JSON.stringify(value).split(COPY).length - 1;

async function writeEverywhere({ call }) {
  const { ticket } = await call('tickets/create', { agent, title: 't', fields: heavy });
  await call('tickets/update', { agent, ticket: ticket.id, progress: heavy });
  await call('events/append', { agent, events: [{ kind: 'app.x', summary: 's', data: heavy }] });
  const fact = { entity: 'e', attribute: 'a', value: heavy };
  await call('graphs/write', { agent, graph: 'root', assert: [fact] });
}

async function expectAllOn(board) {
  expect(copiesIn(await board.call('tickets/list'))).toBe(2);
  expect(copiesIn(await board.call('entities/list', { graph: 'root', entity: 'e' }))).toBe(1);
  expect(copiesIn(await board.call('events/list'))).toBe(5);
}

async function follow(board, transport) {
  const events = await board.follow({ after: 0 }, { path: '/events/stream', transport });
  const tickets = await board.follow({ follow: 'tickets' }, { transport });
  await tickets.next('tickets.synced');
  return () =>
    Promise.all([
      events.until(({ messages }) => copiesIn(messages) === 5),
      tickets.until(({ messages }) => messages.some((message) => copiesIn(message) === 2)),
    ]);
}

test("users' JSON passes every way through a server whose heap could not hold one copy", async () => {
  readLightly();
  const data = temporaryFolder();
  const first = await smallServer({ data });
  let board = projectAt(first, 'p');
  const followAll = () => Promise.all(['msgpack', 'json', 'sse'].map((it) => follow(board, it)));
  const live = await followAll();
  await writeEverywhere(board);
  for (const seen of live) await seen();
  await expectAllOn(board);

  const other = projectAt(first, 'q');
  const again = { agent, requestId: 'r', title: 't', fields: heavy, assignee: 'nobody' };
  for (const encoding of ['json', 'msgpack']) {
    const { result } = await (await other.multiplex(encoding)).call('tickets/create', again);
    expect(copiesIn(result)).toBe(1);
  }
  for (const fields of [heavy, { 1000: 0 }]) {
    await other.call('tickets/import', { agent, tickets: [{ key: 'k', title: 't', fields }] });
  }
  const numbered = upTo(2_900).flatMap((at) => [
    { entity: `e${at}`, attribute: '1000', value: 0 },
    { entity: `f${at}`, attribute: '1000', ref: 'e' },
  ]);
  await other.call('graphs/register', { agent, graph: 'g' });
  await other.call('graphs/write', { agent, graph: 'g', assert: numbered });
  const input = { project: 'q', agent, title: 't', fields: heavy };
  const params = { name: 'tickets_create', arguments: input };
  const tool = await fetch(`${first.url}/mcp`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', Accept: 'application/json, text/event-stream' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params }),
  });
  expect(await tool.text()).toContain('(10000 in all)');

  // So many more that a replay is the pool's.
  await board.call('events/append', { agent, events: Array(600).fill({ kind: 'app.y' }) });
  const backup = join(temporaryFolder(), 'backup');
  expect(await command('backup', backup, '--url', first.url)).toMatchObject({ code: 0 });
  expect(await first.stop('SIGTERM')).toEqual({ code: 0, trouble: '' });

  const restored = join(temporaryFolder(), 'restored');
  expect(await command('restore', backup, '--data', restored)).toMatchObject({ code: 0 });
  expect(await command('verify', '--data', restored)).toMatchObject({ code: 0 });
  const second = await smallServer({ data: restored });
  board = projectAt(second, 'p');
  await expectAllOn(board);
  for (const seen of await followAll()) await seen();
  expect(copiesIn(await projectAt(second, 'q').call('tickets/create', again))).toBe(1);
  expect(second.trouble()).toBe('');
});

describeWithNats("users' JSON on NATS", () => {
  const nats = sharedNats();

  test('it reaches the followers and the state of another server', async () => {
    readLightly();
    const shared = nats.newBoard();
    const joined = () => smallServer({ data: temporaryFolder(), nats: shared });
    const [writer, reader] = await Promise.all([joined(), joined()]);
    const seen = await follow(projectAt(reader, 'p'), 'msgpack');
    await writeEverywhere(projectAt(writer, 'p'));
    await seen();
    await expectAllOn(projectAt(reader, 'p'));
    expect(writer.trouble() + reader.trouble()).toBe('');
  });
});

test("users' JSON passes through an actor of a test", async () => {
  const { ended } = program(`
    const { startActor } = await import('${built('src/testing/index.js')}');
    const journal = await startActor('journal', { thread: true });
    const fields = { v: Array(10_000).fill({ 1000: 0 }) };
    const { ticket } = await journal.call('tickets/create', { agent: 'a', title: 't', fields });
    await journal.stop();
    process.exitCode = ticket.fields.v.length === 10_000 ? 0 : 1;`);
  expect(await ended).toEqual({ code: 0, trouble: '' });
});

test("users' JSON counts against the limit of memory by its bytes", async () => {
  const journal = await ownActor('journal', { memoryMb: 2 });
  const create = () => journal.call('tickets/create', { agent, title: 't', fields: heavy });
  for (const _ of upTo(16)) await create();
  await expect(create().then(create)).rejects.toMatchObject({ code: 'busy' });
});

const key = fc.constantFrom(
  '0',
  '9',
  '10',
  '01',
  '4294967294',
  '4294967295',
  '__proto__',
  'toJSON',
  'fields',
  'a',
  '$&',
);
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 1.5, '', '"$&\\', '€'),
    fc.array(tie('value'), { maxLength: 3 }),
    tie('object'),
  ),
  object: fc.array(fc.tuple(key, tie('value')), { maxLength: 4 }).map(Object.fromEntries),
}));

/** The released digests were made of this. */
function withSortedKeys(value) {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (typeof value !== 'object' || value === null) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((each) => [each, withSortedKeys(value[each])]));
}

test('text is written, merged, compared and digested just as objects are', () => {
  const holds = (fields, progress) => {
    const json = JSON.stringify({ fields, progress });
    const row = parse<Record<string, Record<string, unknown>>>(json);
    expect([stringify(row), JSON.stringify(row)]).toEqual([json, json]);
    expect(sortedJson(row)).toBe(JSON.stringify(withSortedKeys({ fields, progress })));
    const merged = objectOf(new Map([...membersOf(row.fields), ...membersOf(row.progress)]));
    expect(stringify(merged)).toBe(JSON.stringify({ ...fields, ...progress }));
    expect(
      isSameJson(
        row.fields,
        parse<Record<string, Record<string, unknown>>>(sortedJson(row)).fields,
      ),
    ).toBe(true);
    expect(isSameJson(row.fields, row.progress)).toBe(sortedJson(fields) === sortedJson(progress));
  };
  fc.assert(fc.property(object, object, holds), { seed: 1, numRuns: 300 });
});
