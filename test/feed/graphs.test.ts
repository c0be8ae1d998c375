import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { ownActor, sharedServer, temporaryFolder } from '../support/server.js';

const server = sharedServer();

const flaky = { entity: 'login.test', attribute: 'flaky', value: true };
const edge = { entity: 'api', attribute: 'dependsOn', ref: 'db' };
const kindsOf = ({ events }) => events.map(({ kind, subject }) => `${kind} ${subject}`);

test('the root graph tells the root log of entities and edges, and of nothing unchanged', async () => {
  const board = projectAt(server);
  const write = (facts) => board.call('graphs/write', { agent: 'a', graph: 'root', ...facts });
  await write({ assert: [flaky, edge] });
  expect(await write({ assert: [flaky, edge], retract: [{ ...edge, ref: 'x' }] })).toEqual({
    offsets: [],
  });
  await write({
    assert: [
      { ...flaky, value: false },
      { ...edge, ref: 'cache' },
    ],
    retract: [edge],
  });

  expect(kindsOf(await board.call('events/list'))).toEqual([
    'entity.added login.test',
    'entity.added api',
    'edge.added api',
    'edge.retracted api',
    'edge.added api',
    'entity.updated login.test',
  ]);
  expect((await board.call('entities/list', { graph: 'root' })).entities).toEqual([
    { id: 'api', attributes: {}, refs: { dependsOn: ['cache'] } },
    { id: 'login.test', attributes: { flaky: false }, refs: {} },
  ]);
});

test('a named graph tells only its own log, once per entity and transaction', async () => {
  const board = projectAt(server);
  const input = { agent: 'a', graph: 'deps', assert: [edge, { ...edge, ref: 'cache' }] };
  expect(await board.refusal('graphs/write', input)).toMatchObject({ status: 404 });
  await board.call('graphs/register', { agent: 'a', graph: 'deps' });
  const stream = await board.follow({ graph: 'deps' }, { path: '/events/graph/stream' });
  await board.call('graphs/write', input);
  await board.call('graphs/write', { agent: 'a', graph: 'deps', retract: [edge] });

  const listed = (await board.request('GET', '/events/graph', { graph: 'deps' })).body;
  expect(kindsOf(listed)).toEqual(['entity.added api', 'entity.updated api']);
  await stream.until(({ lastId }) => lastId === `${listed.epoch}:2`);
  expect((await board.call('events/list')).events).toEqual([]);
});

test('one consumer id has a cursor in each log, and a root commit refuses a graph', async () => {
  const board = projectAt(server);
  await board.call('events/append', { agent: 'a', events: Array(9).fill({ kind: 'app.tick' }) });
  await board.call('graphs/register', { agent: 'a', graph: 'g' });
  const assert = Array.from({ length: 101 }, (_, at) => ({ ...flaky, entity: `e${at}` }));
  await board.call('graphs/write', { agent: 'a', graph: 'g', assert });
  const commit = (path, input) => board.request('POST', path, { consumer: 'ci', ...input });
  const cursors = async () => [
    (await board.call('consumers/list')).consumers[0].offset,
    (await board.call('graph-consumers/list', { graph: 'g' })).consumers[0].offset,
  ];

  await commit('/events/commit', { offset: 5 });
  await commit('/events/graph/commit', { graph: 'g', offset: 100 });
  await commit('/events/graph/commit', { graph: 'g', offset: 101 });
  expect(await cursors()).toEqual([5, 101]);
  const refused = await commit('/events/commit', { graph: 'g', offset: 7 });
  expect(refused).toMatchObject({ status: 400, body: { error: { details: { field: 'graph' } } } });
  expect(await cursors()).toEqual([5, 101]);
});

test('graphs survive a restart, and go with their project', async () => {
  const data = temporaryFolder();
  const restarted = async (journal) => journal.stop().then(() => ownActor('journal', { data }));
  let journal = await ownActor('journal', { data });
  await journal.call('graphs/register', { agent: 'a', graph: 'g' });
  await journal.call('graphs/write', {
    agent: 'a',
    graph: 'g',
    assert: [{ ...edge, attribute: '__proto__' }],
  });
  journal = await restarted(journal);
  const { entities } = await journal.call('entities/list', { graph: 'g' });
  expect(JSON.stringify(entities[0].refs)).toBe('{"__proto__":["db"]}');

  await journal.call('projects/remove', { agent: 'a', project: 'default' });
  journal = await restarted(journal);
  expect((await journal.call('graphs/list')).graphs).toEqual([]);
  await journal.call('graphs/register', { agent: 'a', graph: 'g' });
  expect(await journal.call('graphs/write', { agent: 'a', graph: 'g', assert: [flaky] })).toEqual({
    offsets: [2],
  });
  expect(kindsOf(await journal.call('graph-events/list', { graph: 'g' }))).toEqual([
    'entity.added login.test',
  ]);
});
