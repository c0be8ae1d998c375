import { describe, expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();

describe.each(['msgpack', 'json', 'sse'])('over %s', (transport) => {
  test('an announce, a claim and a review each arrive as a frame', async () => {
    const board = projectAt(server);
    const stream = await board.follow({}, { transport });
    await stream.next('blackboard.snapshot');
    expect(stream.events).toEqual(['stream.ready', 'blackboard.snapshot']);

    await board.call('peers/announce', { agent: 'a@one', intent: 'fix parser', paths: ['./src/'] });
    const announced = (await stream.next('blackboard.snapshot')).data;
    expect(announced.trigger).toBe('change');
    expect(announced.blackboard.peers).toMatchObject([
      { client: 'a', address: 'one', announcements: [{ intent: 'fix parser', paths: ['src'] }] },
    ]);

    const { claim } = await board.call('claims/acquire', { agent: 'b', paths: ['src/a.ts'] });
    const claimed = (await stream.next('blackboard.snapshot')).data.blackboard;
    expect(claimed.claims).toEqual([claim]);
    expect(claimed.overlaps).toMatchObject([
      { agents: ['a@one', 'b'], paths: ['src', 'src/a.ts'] },
    ]);

    const { review } = await board.call('reviews/request', { agent: 'b', subject: 'the fix' });
    const reviewed = (await stream.next('blackboard.snapshot')).data.blackboard;
    expect(reviewed.reviews).toEqual([
      { id: review.id, agent: 'b', subject: 'the fix', createdAtMs: review.createdAtMs },
    ]);

    await stream.until(({ signals }) => signals.length === 3);
    expect(stream.signals.map(({ kind }) => kind)).toEqual([
      'peer.announced',
      'claim.granted',
      'review.requested',
    ]);
  });
});

test.each(['msgpack', 'json'])(
  'one %s socket carries subscriptions and calls',
  async (encoding) => {
    const socket = await projectAt(server).multiplex(encoding);
    const blackboard = socket.subscribe('b', { follow: 'blackboard', frames: 'patch,signals' });
    const tickets = socket.subscribe('t', { follow: 'tickets' });
    await blackboard.next('blackboard.snapshot');
    await tickets.next('tickets.synced');

    const { result } = await socket.call('tickets/create', {
      agent: 'a',
      title: 'x'.repeat(70_000),
    });
    expect((await tickets.next('tickets.record')).data.data).toEqual(result.ticket);
    const { result: attached } = await socket.call('peers/attach', { agent: 'a' });
    expect((await blackboard.next('blackboard.patch')).data.upsert).toEqual({
      peers: [attached.peer],
    });
  },
);
