import { describe, expect, test } from 'vitest';
import { upTo } from '../support/calls.js';
import { metric, projectAt } from '../support/http.js';
import { ownActor, ownServer, sharedServer } from '../support/server.js';
import { offsetsOf } from '../support/views.js';

const server = sharedServer();

const append = (board, count, kind = 'app.tick') =>
  board.call('events/append', {
    agent: 'a',
    events: Array.from({ length: count }, () => ({ kind })),
  });

describe.each(['msgpack', 'sse'])('over %s', (transport) => {
  test('a subscriber catches up from far behind and then is live', async () => {
    const board = projectAt(server);
    for (let round = 0; round < 8; round++) await append(board, 1_000);
    const stream = await board.follow({ after: 0 }, { transport, path: '/events/stream' });
    await stream.until(() => offsetsOf(stream).length === 8_000);
    await append(board, 2);
    await stream.until(() => offsetsOf(stream).length === 8_002);
    expect(offsetsOf(stream)).toEqual(upTo(8_002));
  });
});

test('a page ends between transactions, and says where to go on', async () => {
  const board = projectAt(server);
  await append(board, 3);
  await append(board, 3, 'app.other');
  await append(board, 3);
  const page = async (query) => {
    const { events, lastOffset, lag } = (await board.request('GET', '/events', query)).body;
    return [events.map(({ offset }) => offset), lastOffset, lag];
  };
  expect(await page({ limit: 4 })).toEqual([[1, 2, 3], 3, 6]);
  expect(await page({ limit: 1 })).toEqual([[1, 2, 3], 3, 6]);
  expect(await page({ kinds: 'app.o*' })).toEqual([[4, 5, 6], 9, 0]);
  await board.request('POST', '/events/commit', { consumer_id: 'ci', offset: 6 });
  expect(await page({ consumer: 'ci' })).toEqual([[7, 8, 9], 9, 0]);
});

test('a commit costs no read of the store, for one live subscriber or a thousand', async () => {
  const own = await ownServer();
  const board = projectAt(own);
  const filters = [undefined, 'app.*', 'app.tick,claim.*', 'ticket.*'];
  const readsForTenCommits = async (subscriptions) => {
    const before = await metric(own, 'feed_reads_total');
    for (let commit = 0; commit < 10; commit++) {
      const { offsets } = await append(board, 2);
      await subscriptions[0].until((first) => offsetsOf(first).includes(offsets[1]));
    }
    return (await metric(own, 'feed_reads_total')) - before;
  };
  const subscribe = async (count) => {
    const sockets = await Promise.all(upTo(Math.ceil(count / 50)).map(() => board.multiplex()));
    const all = upTo(count - 1, 0).map((at) =>
      sockets[at % sockets.length].subscribe(`s${at}`, {
        follow: 'events',
        kinds: filters[at % 4],
      }),
    );
    await Promise.all(all.map((subscription) => subscription.next('stream.ready')));
    return all;
  };

  expect(await readsForTenCommits(await subscribe(1))).toBe(0);
  const crowd = await subscribe(999);
  expect(await metric(own, 'feed_reads_total')).toBe(0);
  expect(await readsForTenCommits(crowd)).toBe(0);
  await crowd[998].until((last) => offsetsOf(last).length === 20);
});

test('a filter that hides events sends a bookmark', async () => {
  const gateway = await ownActor('gateway');
  const board = projectAt(gateway);
  const stream = await board.follow({ kinds: 'claim.*' }, { path: '/events/stream' });
  const { epoch } = (await stream.next('stream.ready')).data;
  await append(board, 5);
  await gateway.clock.advance(1_000);
  expect(await stream.next('feed.events')).toMatchObject({
    id: `${epoch}:5`,
    data: { events: [] },
  });
});

test('old events are pruned only through the lowest commit', async () => {
  const journal = await ownActor('journal', { retainMs: 10_000 });
  const oldest = async () => (await journal.call('events/list')).events[0]?.offset;
  for (let round = 0; round < 3; round++) await append(journal, 2);
  await journal.call('events/commit', { consumer: 'slow', offset: 3 });
  await journal.clock.advance(9_000);
  expect(await oldest()).toBe(1);
  await journal.clock.advance(20_000);
  await journal.clock.advance(20_000);
  expect(await oldest()).toBe(3);
  await expect(journal.call('events/list', { after: 1 })).rejects.toMatchObject({ status: 410 });
  await journal.call('consumers/remove', { agent: 'a', consumer: 'slow' });
  await journal.clock.advance(20_000);
  expect(await oldest()).toBeUndefined();
  expect(await append(journal, 1)).toEqual({ offsets: [7] });
});
