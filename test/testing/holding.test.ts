import { describe, expect, test } from 'vitest';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor } from '../support/server.js';

const agent = 'a';
const review = (id) => ({ upsert: { reviews: [{ id, agent, subject: 's' }] } });
const patches = { follow: 'blackboard', frames: 'patch,signals' };

describe.each([false, true])('with thread: %s', (thread) => {
  test('a scripted builder posts what it is told, and starts afresh after a crash', async () => {
    const builder = await ownActor('builder', { scripted: true, thread, nowMs: 5 });
    await builder.play({ ...review('r1'), events: [{ kind: 'app.old' }] });
    const [board, feed] = [
      await builder.follow(patches),
      await builder.follow({ follow: 'events', after: 0 }),
    ];
    expect((await board.next('blackboard.snapshot')).data.blackboard.reviews).toHaveLength(1);
    expect((await feed.next('feed.events')).data.events).toEqual([
      { offset: 1, tx: 1, tsMs: 5, kind: 'app.old' },
    ]);

    await builder.play({ remove: { reviews: ['r1'] }, signals: [{ kind: 'k', summary: 'said' }] });
    expect((await board.next('blackboard.patch')).data.remove).toEqual({ reviews: ['r1'] });
    expect((await board.next('blackboard.signals')).data.signals).toEqual([
      { cursor: '1', tsMs: 5, kind: 'k', summary: 'said' },
    ]);

    await builder.crash();
    await board.next('stream.resync');
    await builder.play({ ...review('r2'), events: [{ kind: 'app.new' }] });
    expect((await feed.next('feed.events')).data.events).toMatchObject([{ offset: 2 }]);
    expect((await builder.call('blackboard/get')).blackboard.reviews).toMatchObject([{ id: 'r2' }]);
  });

  test('a journal can be crashed again and again, and keeps what it answered', async () => {
    const journal = await ownActor('journal', { thread });
    for (const at of upTo(thread ? 1 : 2)) {
      await journal.call('tickets/create', { agent, title: `t${at}` });
      await journal.crash();
    }
    expect((await journal.call('tickets/list')).tickets).toHaveLength(thread ? 1 : 2);
  });
});

test('while the sockets are busy, reads go on, and the writes share the next pass', async () => {
  const builder = await ownActor('builder');
  const stream = await builder.follow(patches);
  const announce = (intent) => builder.call('peers/announce', { agent, intent });
  const release = builder.holdFrames();
  await announce('first');
  await stream.next('blackboard.signals');

  for (const intent of ['second', 'third']) {
    await announce(intent);
    const { blackboard } = await builder.call('blackboard/get');
    expect(blackboard.peers[0].announcements[0].intent).toBe(intent);
    expect((await builder.call('signals/list')).signals.at(-1).summary).toBe(intent);
  }
  release();
  expect((await stream.next('blackboard.signals')).data.signals).toHaveLength(2);
  expect(await builder.counts()).toEqual({ generations: 3, wakes: 2 });
  const versions = stream.messages.flatMap(({ data }) =>
    'base' in data ? [[data.base, data.version]] : [],
  );
  expect(versions).toEqual([
    [0, 1],
    [1, 2],
    [2, 3],
  ]);
});

test('a feed that outruns its tail is sent whole, from the store', async () => {
  const builder = await ownActor('builder');
  const feed = await builder.follow({ follow: 'events' });
  const release = builder.holdFrames();
  const events = [{ kind: 'app.big', data: 'x'.repeat(800_000) }];
  for (const _ of upTo(14)) await builder.call('events/append', { agent, events });
  release();
  for (const offset of upTo(14))
    expect((await feed.next('feed.events')).data.events[0].offset).toBe(offset);
});

test('a scripted monitor finds the news in peers, and loses its epoch in a crash', async () => {
  const monitor = await ownActor('monitor', { scripted: true });
  const announcements = [{ intent: 'parse', paths: [], tsMs: 1 }];
  await monitor.play({ upsert: { peers: [{ id: 'p', agent, announcements }] } });
  const { epoch, signals } = await monitor.call('signals/list');
  expect(signals).toMatchObject([{ kind: 'peer.announced', summary: 'parse' }]);
  await monitor.crash();
  expect((await refusalOf(monitor.call('signals/list', { epoch, after: '1' }))).code).toBe(
    'cursor_pruned',
  );
  await expect(monitor.call('claims/list')).rejects.toThrow('the journal is scripted');
});

test('the same seed and calls give the same ids and epochs', async () => {
  const story = async (seed) => {
    const monitor = await ownActor('monitor', { seed, nowMs: 1_000 });
    return [
      await monitor.call('claims/acquire', { agent, paths: ['x'] }),
      await monitor.call('blackboard/get'),
      await monitor.call('events/list'),
    ];
  };
  const first = await story(1);
  expect(await story(1)).toEqual(first);
  expect((await story(2))[0].claim.id).not.toBe(first[0].claim.id);
});
