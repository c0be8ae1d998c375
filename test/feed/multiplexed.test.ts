import { expect, test } from 'vitest';
import { LIMITS } from '../../src/protocol/limits.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();

const append = (board, count, data) =>
  board.call('events/append', {
    agent: 'a',
    events: Array.from({ length: count }, () => ({ kind: 'app.tick', data })),
  });

test.each(['msgpack', 'json'])(
  'a %s subscription says what SSE says, plus sub',
  async (encoding) => {
    const board = projectAt(server);
    const data = JSON.parse('{"toJSON": 1, "constructor": null, "text": "a\\n\\nb é"}');
    await append(board, 2, data);
    const sse = await board.follow({ after: 1 }, { transport: 'sse', path: '/events/stream' });
    const subscription = (await board.multiplex(encoding)).subscribe('é', {
      follow: 'events',
      after: 1,
    });
    const both = () => Promise.all([sse, subscription].map((stream) => stream.next('feed.events')));
    await both();
    await append(board, 3, data);
    await both();
    expect(subscription.messages).toEqual(
      sse.messages.map((message) => ({ ...message, sub: 'é' })),
    );
    expect(sse.messages.at(-1).data.events[0].data).toEqual(data);
  },
);

test('a subscription that is catching up does not starve a live one', async () => {
  const board = projectAt(server);
  for (let round = 0; round < 30; round++) await append(board, 500, 'x'.repeat(1_000));
  const socket = await board.multiplex();
  const live = socket.subscribe('live', { follow: 'events' });
  await live.next('stream.ready');
  const behind = socket.subscribe('behind', { follow: 'events', after: 0 });
  await behind.next('feed.events');
  await socket.call('events/append', { agent: 'a', events: [{ kind: 'app.late' }] });
  const { id } = await live.next('feed.events');
  expect(behind.lastId).not.toBe(id);
  await behind.until(() => behind.lastId === id);
});

test('a refused subscription is named, and the socket carries on', async () => {
  const socket = await projectAt(server).multiplex();
  const ahead = socket.subscribe('ahead', { follow: 'events', after: 7 });
  expect((await ahead.next('stream.error')).data.code).toBe('cursor_ahead');
  for (let at = 0; at < LIMITS.subscriptionsPerConnection; at++) {
    await socket.subscribe(`s${at}`, { follow: 'events' }).next('stream.ready');
  }
  const over = socket.subscribe('over', { follow: 'events' });
  expect((await over.next('stream.error')).data).toMatchObject({
    code: 'busy',
    details: { limit: 64 },
  });
  socket.send({ op: 'unsubscribe', sub: 's0' });
  await socket.subscribe('again', { follow: 'events' }).next('stream.ready');
});
