import { once } from 'node:events';
import { expect, test } from 'vitest';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { rawRequest } from '../support/raw.js';
import { serverOfFile } from '../support/server.js';

const server = serverOfFile();

const MIB = 2 ** 20;
const agent = 'a';
const ofBytes = (bytes) => 'é'.repeat(bytes >> 1) + 'x'.repeat(bytes % 2);
const names = (count) => upTo(count).map((at) => `f${at}`);
const nested = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));
const alternatives = (count) => `{${names(count).join()}}`;

test.each([
  [
    'levels of nesting',
    32,
    'tickets/create',
    (size) => ({ agent, title: 't', fields: { a: nested(size - 2) } }),
  ],
  ['bytes in an agent', 200, 'peers/attach', (size) => ({ agent: ofBytes(size) })],
  [
    'bytes in a project',
    200,
    'tickets/create',
    (size) => ({ agent, title: 't', project: ofBytes(size) }),
  ],
  ['bytes in a graph', 200, 'graphs/register', (size) => ({ agent, graph: ofBytes(size) })],
  ['bytes in a consumer', 200, 'events/commit', (size) => ({ offset: 0, consumer: ofBytes(size) })],
  ['bytes in a lock', 200, 'claims/acquire', (size) => ({ agent, locks: [ofBytes(size)] })],
  ['paths in a claim', 1_000, 'claims/acquire', (size) => ({ agent, paths: names(size) })],
  [
    'paths and files in a claim',
    1_000,
    'claims/acquire',
    (size) => ({ agent, paths: ['p'], files: names(size - 1) }),
  ],
  ['files in a check', 20_000, 'claims/check', (size) => ({ agent, files: names(size) })],
  ['bytes in a path', 1_024, 'claims/acquire', (size) => ({ agent, paths: [ofBytes(size)] })],
  [
    'alternatives in a path',
    64,
    'claims/acquire',
    (size) => ({ agent, paths: [alternatives(size)] }),
  ],
  [
    'seconds of waiting',
    45,
    'claims/acquire',
    (waitSeconds) => ({ agent, paths: ['p'], waitSeconds }),
  ],
  ['events in a page', 10_000, 'events/list', (limit) => ({ limit })],
])(
  '%s: %i are taken, and one more is refused by naming the limit',
  async (_, limit, name, inputOf) => {
    const board = projectAt(server);
    const refusal = await board.refusal(name, inputOf(limit + 1));
    expect(refusal).toMatchObject({ status: 400, message: expect.stringContaining(String(limit)) });
    expect((await board.attempt(name, inputOf(limit))).status).toBe(200);
  },
);

test('the name of a subscription has 200 bytes, and no control character', async () => {
  const socket = await projectAt(server).multiplex();
  const subscribe = (sub) => socket.subscribe(sub, { follow: 'tickets' });
  await subscribe(ofBytes(200)).next('stream.ready');
  expect((await subscribe(ofBytes(201)).next('stream.error')).data.message).toContain('200 bytes');
  expect((await subscribe('a\tb').next('stream.error')).data.message).toContain('control');
});

test('a request body has 1 MiB', async () => {
  const post = (bytes) =>
    rawRequest(server, '/api/v1/claims/check', {
      method: 'POST',
      body: '{"agent":"a","files":[]}'.padEnd(bytes),
    });
  expect(await post(MIB + 1)).toMatchObject({
    status: 413,
    body: { error: { code: 'too_large', details: { limit: MIB } } },
  });
  expect(await post(MIB)).toEqual({ status: 200, body: { blocked: [] } });
});

test('an inbound frame has 1 MiB', async () => {
  const stream = await projectAt(server).multiplex();
  const send = (bytes) =>
    stream.socket.send('{"op":"call","call":0,"name":"graphs/list"}'.padEnd(bytes));
  send(MIB);
  await stream.next('call.result');
  send(MIB + 1);
  const [code] = await once(stream.socket, 'close');
  expect(code).toBe(1009);
});

test('a transaction has 900 KiB', async () => {
  const board = projectAt(server);
  const input = (bytes) => ({ agent, events: [{ kind: 'app.big', data: 'x'.repeat(bytes) }] });
  const limit = 900 * 1024;
  const { message } = await board.refusal('events/append', input(limit));
  const largest = limit - (Number(/\d+/.exec(message)[0]) - limit);
  expect(largest).toBeGreaterThan(limit - 300);
  expect(await board.refusal('events/append', input(largest + 1))).toMatchObject({
    status: 413,
    details: { limit },
  });
  expect(await board.call('events/append', input(largest))).toEqual({ offsets: [1] });
});
