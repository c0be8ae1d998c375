import { expect, test } from 'vitest';
import { upTo } from '../support/calls.js';
import { metric, projectAt } from '../support/http.js';
import { ownActor, serverOfFile } from '../support/server.js';

const server = serverOfFile({ refreshMs: 3_600_000 });

test('a change is read once for one connection or 500', async () => {
  const board = projectAt(server);
  const readsForTenChanges = async (streams) => {
    await Promise.all(streams.map((stream) => stream.next('blackboard.snapshot')));
    const before = await metric(server, 'snapshot_reads_total');
    for (const at of upTo(10)) {
      await board.call('peers/announce', { agent: 'a', intent: `step ${at}` });
      await Promise.all(streams.map((stream) => stream.next('blackboard.signals')));
    }
    return (await metric(server, 'snapshot_reads_total')) - before;
  };
  const connect = (at) =>
    board.follow(
      { frames: at % 2 ? 'patch,signals' : 'snapshot,signals' },
      { transport: ['msgpack', 'json', 'sse'][at % 3] },
    );
  expect(await readsForTenChanges([await connect(0)])).toBe(10);
  expect(await readsForTenChanges(await Promise.all(upTo(499).map(connect)))).toBe(10);
  expect(await metric(server, 'connections')).toBe(500);
});

test('a change that says nothing new sends nothing', async () => {
  const board = projectAt(server);
  const announcement = { agent: 'a', intent: 'same', paths: ['x'] };
  await board.call('peers/announce', announcement);
  const streams = [await board.follow(), await board.follow({ frames: 'patch,signals' })];
  await Promise.all(streams.map((stream) => stream.next('blackboard.snapshot')));

  await board.call('peers/announce', announcement);
  await board.call('peers/heartbeat', { agent: 'a' });
  await board.call('peers/withdraw', { agent: 'a', name: 'never-announced' });
  await board.call('claims/release', { agent: 'a' });
  await board.call('events/append', { agent: 'a', events: [{ kind: 'app.silent' }] });
  await projectAt(server).call('peers/announce', { agent: 'b', intent: 'another project' });
  await board.call('events/append', { agent: 'a', events: [{ kind: 'app.end', summary: 'end' }] });
  for (const stream of streams) {
    await stream.next('blackboard.signals');
    expect(stream.events).toEqual(['stream.ready', 'blackboard.snapshot', 'blackboard.signals']);
    expect(stream.signals).toMatchObject([{ summary: 'end' }]);
  }
});

test('a push says change, and a peer turning idle is found by the refresh', async () => {
  const gateway = await ownActor('gateway', { refreshMs: 3_000, idleMs: 5_000 });
  const board = projectAt(gateway);
  const stream = await board.follow({ frames: 'patch' });
  expect((await stream.next('blackboard.snapshot')).data.trigger).toBe('connect');
  const nextPatch = async () => {
    const { trigger, upsert } = (await stream.next('blackboard.patch')).data;
    return [trigger, upsert.peers[0].idle];
  };

  await board.call('peers/announce', { agent: 'a', intent: 'i' });
  expect(await nextPatch()).toEqual(['change', false]);
  await gateway.clock.advance(3_000);
  await board.call('peers/heartbeat', { agent: 'a' });
  await gateway.clock.advance(3_000);
  expect(await nextPatch()).toEqual(['refresh', true]);
  await board.call('peers/announce', { agent: 'a', intent: 'i' });
  expect(await nextPatch()).toEqual(['change', false]);
  expect(stream.signals).toEqual([]);
});

test('nothing is read for a project that nobody follows', async () => {
  const gateway = await ownActor('gateway');
  await gateway.call('peers/announce', { agent: 'a', intent: 'i' });
  await gateway.call('blackboard/get');
  const reads = await metric(gateway, 'snapshot_reads_total');
  await gateway.clock.advance(120_000);
  expect(await metric(gateway, 'snapshot_reads_total')).toBe(reads);
  expect((await gateway.call('blackboard/get')).blackboard.peers[0].idle).toBe(true);
});

test('a heartbeat follows 15 s of silence on every transport, with no id and no read', async () => {
  const gateway = await ownActor('gateway', { nowMs: 0 });
  const board = projectAt(gateway);
  const socket = await board.multiplex();
  socket.subscribe('s', { follow: 'blackboard' });
  const streams = [await board.follow(), await board.follow({}, { transport: 'sse' }), socket];
  const allHear = (event) => Promise.all(streams.map((stream) => stream.next(event)));
  await allHear('blackboard.snapshot');
  await gateway.clock.advance(10_000);
  await board.call('peers/announce', { agent: 'a', intent: 'i' });
  await allHear('blackboard.signals');

  const reads = await metric(gateway, 'snapshot_reads_total');
  await gateway.clock.advance(15_000);
  const heartbeat = { event: 'stream.heartbeat', data: { tsMs: 25_000 } };
  expect(await allHear('stream.heartbeat')).toEqual([heartbeat, heartbeat, heartbeat]);
  expect(await metric(gateway, 'snapshot_reads_total')).toBe(reads);
});
