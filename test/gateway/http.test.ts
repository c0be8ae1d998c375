import { expect, test } from 'vitest';
import { OPERATION_NAMES, OPERATIONS } from '../../src/protocol/operations/index.js';
import { projectAt } from '../support/http.js';
import { rawRequest } from '../support/raw.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();

const agent = 'a';

test('every operation answers over HTTP and on a socket as the table says', async () => {
  const board = projectAt(server);
  const overHttp = (name, input) => board.call(name, input);
  const socket = await projectAt(server).multiplex();
  const onSocket = async (name, input) => (await socket.call(name, input)).result;
  for (const send of [overHttp, onSocket]) {
    const untried = new Set(OPERATION_NAMES.filter((name) => !name.startsWith('tokens/')));
    const call = async (name, input) => {
      const { input: takes, output } = OPERATIONS[name];
      const answer = await send(name, 'agent' in takes.shape ? { agent, ...input } : input);
      expect(output.parse(answer), name).toEqual(answer);
      untried.delete(name);
      return answer;
    };
    const { peer } = await call('peers/attach');
    await call('peers/announce', { intent: 'i', paths: ['x'], name: 'n', peer: peer.id });
    const { claim } = await call('claims/acquire', { agent: 'b', paths: ['x'], intent: 'i' });
    await call('claims/renew', { agent: 'b', claims: [claim.id] });
    await call('claims/check', { files: ['x'] });
    await call('tickets/import', { tickets: [{ key: 'k', title: 't', paths: ['y'] }] });
    await call('tickets/create', { title: 't', body: 'b', fields: { a: 1 } });
    const ticket = (await call('tickets/take')).ticket.id;
    await call('tickets/update', { ticket, progress: 0.5 });
    const begun = (await call('tickets/create', { title: 't', status: 'doing' })).ticket.id;
    const commit = 'a'.repeat(40);
    await call('tickets/record', { ticket: begun, work: { branch: 'b', commit } });
    await call('tickets/settle', { ticket: begun, commit, landedAs: commit });
    await call('offers/take');
    const ask = async () => (await call('reviews/request', { subject: 's', ticket })).review.id;
    await call('reviews/answer', { agent: 'b', review: await ask(), verdict: 'approve' });
    const review = await ask();
    await call('diffs/get', { review });
    await call('reviews/withdraw', { review });
    const landing = (await call('landings/request', { commit })).landing.id;
    const { fence } = (await call('claims/acquire', { locks: ['land:c'] })).claim;
    await call('landings/report', { landing, clone: 'c', fence, state: 'checking' });
    await call('landings/withdraw', { landing });
    const offer = async () => (await call('handovers/publish', { note: 'n', ticket })).handover.id;
    await call('handovers/withdraw', { handover: await offer() });
    await call('handovers/take', { agent: 'b', handover: await offer() });
    await call('events/append', { events: [{ kind: 'app.a', summary: 's', to: 'b' }] });
    await call('messages/send', { text: 't', to: ['b'], ticket, ask: true });
    await call('inbox/list', { for: 'b' });
    await call('inbox/take', { agent: 'b' });
    const graph = 'g';
    await call('graphs/register', { graph });
    await call('graphs/write', { graph, assert: [{ entity: 'e', attribute: 'a', ref: 'f' }] });
    await call('events/commit', { consumer: 'c', offset: 1 });
    await call('graph-events/commit', { graph, consumer: 'c', offset: 1 });
    for (const name of [...untried].filter((each) => /\/(list|get)$/.test(each))) {
      await call(name, 'graph' in OPERATIONS[name].input.shape ? { graph } : {});
    }
    await call('consumers/remove', { consumer: 'c' });
    await call('graph-consumers/remove', { graph, consumer: 'c' });
    await call('tickets/remove', { agent: 'b', ticket });
    for (const name of ['peers/heartbeat', 'peers/withdraw', 'peers/detach', 'claims/release'])
      await call(name);
    await call('projects/remove');
    expect([...untried]).toEqual([]);
  }
});

test('OpenAPI describes every operation, at a route that answers', async () => {
  const { body: document } = await rawRequest(server, '/openapi.json');
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  expect(operations.map(({ operationId }) => operationId.replace('_', '/'))).toEqual(
    OPERATION_NAMES,
  );
  for (const { path, method } of operations) {
    const { body } = await rawRequest(server, `${path}?bogus=1`, { method });
    expect(body.error, path).toMatchObject({ code: 'invalid', details: { field: 'bogus' } });
  }
  const { schema } =
    document.paths['/api/v1/peers/announce'].post.requestBody.content['application/json'];
  expect(schema).toMatchObject({ required: ['agent', 'intent'], additionalProperties: false });
  const parameters = document.paths['/api/v1/tickets'].get.parameters.map(({ name }) => name);
  expect(parameters).toEqual(expect.arrayContaining(['project', 'ready', 'limit', 'after']));
  expect(new Set(JSON.stringify(document).match(/(?<="\$ref":")[^"]*/g))).toEqual(
    new Set(['#/components/schemas/Error']),
  );
});

test.each([
  ['POST /api/v1/peers/attach', '{}', 'agent'],
  ['POST /api/v1/peers/attach', '{"agent":', 'body'],
  ['POST /api/v1/peers/attach', Buffer.from([0xff, 0xfe]), 'body'],
  ['POST /api/v1/peers/attach', '[]', 'input'],
  ['POST /api/v1/peers/attach', '{"agent":"a","__proto__":{}}', '__proto__'],
  ['POST /api/v1/peers/attach', '{"agent":"a\\n"}', 'agent'],
  ['POST /api/v1/peers/announce', '{"agent":"a","intnet":"i"}', 'intnet'],
  ['POST /api/v1/claims/acquire', '{"agent":"a","paths":["a","../b"]}', 'paths[1]'],
  ['POST /api/v1/claims/acquire', '{"agent":"a"}', 'paths'],
  ['POST /api/v1/projects/remove', '{"agent":"a"}', 'project'],
  [
    'POST /api/v1/events/append',
    '{"agent":"a","events":[{"kind":"claim.granted"}]}',
    'events[0].kind',
  ],
  [
    'POST /api/v1/events/append',
    '{"agent":"a","events":[{"kind":"app.a","data":1e999}]}',
    'events[0].data',
  ],
  ['POST /events/commit', '{"consumer":"c","offset":0,"agent":"a"}', 'agent'],
  ['POST /events/commit?graph=g', '{"consumer":"c","offset":0}', 'graph'],
  ['POST /events/graph/commit', '{"consumer":"c","offset":0}', 'graph'],
  ['GET /api/v1/tickets?limit=many', undefined, 'limit'],
  ['GET /api/v1/tickets?status=todo&status=done', undefined, 'status'],
  ['GET /api/v1/tickets?__proto__=1', undefined, '__proto__'],
  ['GET /events?graph=g', undefined, 'graph'],
  ['GET /events/graph?graph=*', undefined, 'graph'],
])('%s with %s is refused by naming %s', async (line, body, field) => {
  const [method, path] = line.split(' ');
  const refused = await rawRequest(server, path, { method, body });
  expect(refused).toMatchObject({
    status: 400,
    body: { error: { code: 'invalid', details: { field } } },
  });
  expect(refused.body.error.message).toContain(field);
});

test.each([
  ['/events', { follow: 'everything' }, 'follow'],
  ['/events', { frames: 'snapshot,patch' }, 'frames'],
  ['/events', { encoding: 'xml' }, 'encoding'],
  ['/events', { follow: 'tickets', after: '1' }, 'after'],
  ['/events', { graph: 'g' }, 'graph'],
  ['/events/stream', { graph: 'g' }, 'graph'],
  ['/events/stream', { lastEventId: 'nonsense' }, 'lastEventId'],
  ['/events/graph/stream', {}, 'graph'],
])('the stream %s with %j is refused before any upgrade', async (path, parameters, field) => {
  for (const transport of ['msgpack', 'sse']) {
    const opening = projectAt(server).follow(parameters, { path, transport });
    await expect(opening).rejects.toMatchObject({ status: 400, details: { field } });
  }
});

test.each([
  { Host: 'evil.example' },
  { Host: 'localhost.evil.example' },
  { Origin: 'https://evil.example' },
  { Origin: 'http://localhost:1' },
  { Origin: 'null' },
])('%j is forbidden on every kind of route', async (headers) => {
  const board = projectAt(server, undefined, headers);
  const body = JSON.stringify({ project: board.project, agent });
  const forbidden = { status: 403, code: 'forbidden' };
  expect(
    (await rawRequest(server, '/api/v1/peers/attach', { method: 'POST', headers, body })).status,
  ).toBe(403);
  expect((await rawRequest(server, '/metrics', { headers })).status).toBe(403);
  await expect(board.follow()).rejects.toMatchObject(forbidden);
  await expect(board.follow({}, { transport: 'sse' })).rejects.toMatchObject(forbidden);
  await expect(board.multiplex()).rejects.toMatchObject(forbidden);
  expect((await projectAt(server, board.project).call('blackboard/get')).blackboard.peers).toEqual(
    [],
  );
});

test('its own page is let in, and an event stream tells a proxy not to buffer', async () => {
  const headers = { Origin: server.url, Host: `localhost:${new URL(server.url).port}` };
  const { response } = await projectAt(server).follow({}, { transport: 'sse', headers });
  expect(response.headers['x-accel-buffering']).toBe('no');
  expect(response.headers['content-type']).toMatch(/^text\/event-stream/);
});

test('an unknown route is not found', async () => {
  for (const path of ['/api/v1/constructor', '/api/v1/peers/attach', '/events/graphs']) {
    expect(await rawRequest(server, path)).toMatchObject({
      status: 404,
      body: { error: { code: 'not_found' } },
    });
  }
});
