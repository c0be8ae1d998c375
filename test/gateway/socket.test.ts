import { decode } from '@msgpack/msgpack';
import { expect, test } from 'vitest';
import { metric, projectAt } from '../support/http.js';
import { ownActor, serverOfFile, temporaryFolder } from '../support/server.js';

const server = serverOfFile();

test('a socket outlives its bad ops, each of which is answered with stream.error', async () => {
  const socket = await projectAt(server).multiplex();
  await socket.subscribe('taken', { follow: 'tickets' }).next('tickets.synced');
  for (const [op, code] of [
    ['{', 'invalid'],
    ['null', 'invalid'],
    [Buffer.from('{}'), 'invalid'],
    ['{"op":"dance"}', 'invalid'],
    ['{"op":"subscribe","follow":"tickets"}', 'invalid'],
    ['{"op":"subscribe","sub":"s","follow":"tickets","extra":1}', 'invalid'],
    ['{"op":"subscribe","sub":"s","follow":"events","graph":"g"}', 'invalid'],
    ['{"op":"subscribe","sub":"s","follow":"graph-events","graph":"g"}', 'not_found'],
    ['{"op":"subscribe","sub":"taken","follow":"tickets"}', 'invalid'],
    ['{"op":"unsubscribe","sub":"never"}', 'not_found'],
    ['{"op":"call","name":"projects/list"}', 'invalid'],
  ]) {
    socket.socket.send(op);
    expect((await socket.next('stream.error')).data, String(op)).toMatchObject({ code });
  }
  expect((await socket.call('constructor')).error.code).toBe('not_found');
  expect((await socket.call('peers/attach')).error.details).toEqual({ field: 'agent' });
  socket.send({ op: 'call', call: 7, name: 'graphs/list' });
  expect(await socket.next('call.result')).toEqual({
    event: 'call.result',
    data: { call: 7, result: { graphs: [] } },
  });
});

test('after an unsubscribe only that subscription is silent, and a close ends them all', async () => {
  const board = projectAt(server);
  const socket = await board.multiplex();
  const [ended, going] = ['ended', 'going'].map((sub) =>
    socket.subscribe(sub, { follow: 'blackboard', frames: 'signals' }),
  );
  await Promise.all([ended.next('stream.ready'), going.next('stream.ready')]);
  socket.subscribe('at-once', { follow: 'events' });
  for (const sub of ['at-once', 'ended']) socket.send({ op: 'unsubscribe', sub });
  await socket.call('reviews/request', { agent: 'a', subject: 's' });
  await going.next('blackboard.signals');
  expect(ended.events).toEqual(['stream.ready']);
  await expect.poll(() => metric(server, 'subscriptions')).toBe(1);
  socket.close();
  await expect.poll(() => metric(server, 'subscriptions')).toBe(0);
  expect(await metric(server, 'connections')).toBe(0);
});

test('keys that mean something to JavaScript stay plain keys, in the store and in each encoding', async () => {
  const keys = ['__proto__', 'constructor', 'toJSON', 'hasOwnProperty', 'then', 'length', 'size'];
  const odd = Object.fromEntries(keys.map((key) => [key, Object.fromEntries([[key, [key]]])]));
  const text = JSON.stringify(odd);
  const data = temporaryFolder();
  const before = await ownActor('gateway', { data });
  const write = (name, input) =>
    projectAt(before, '__proto__').call(name, { agent: 'toJSON', ...input });
  await write('events/append', { events: [{ kind: 'app.odd', data: odd }] });
  await write('tickets/create', { title: 't', fields: odd, requestId: 'constructor' });
  const assert = keys.map((attribute) => ({
    entity: '__proto__',
    attribute,
    value: odd[attribute],
  }));
  await write('graphs/write', { graph: 'root', assert });
  await before.stop();

  const board = projectAt(await ownActor('gateway', { data }), '__proto__');
  const valuesIn = ([appended, created, added]) =>
    [appended.data, created.data.fields, added.data.attributes].map((value) =>
      JSON.stringify(value),
    );
  const [{ tickets }, { entities }] = [
    await board.call('tickets/list'),
    await board.call('entities/list', { graph: 'root' }),
  ];
  expect(JSON.stringify([tickets[0].fields, entities[0].attributes])).toBe(`[${text},${text}]`);
  expect(valuesIn((await board.call('events/list')).events)).toEqual([text, text, text]);
  for (const transport of ['json', 'sse']) {
    const stream = await board.follow({ after: 0 }, { transport, path: '/events/stream' });
    expect(valuesIn((await stream.next('feed.events')).data.events)).toEqual([text, text, text]);
  }

  // This decoder refuses the key __proto__, so it is handed the frame with that word disguised.
  const { socket, send } = await board.multiplex();
  const frames = [];
  socket.removeAllListeners('message').on('message', (frame) => {
    frames.push(
      decode(Buffer.from(frame.toString('latin1').replaceAll('__proto__', '__PROTO__'), 'latin1')),
    );
  });
  send({ op: 'subscribe', sub: 's', follow: 'events', project: board.project, after: 0 });
  await expect.poll(() => frames).toHaveLength(2);
  expect(valuesIn(frames[1].data.events)).toEqual(
    Array(3).fill(text.replaceAll('__proto__', '__PROTO__')),
  );
});
