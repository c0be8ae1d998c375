import { describe, expect, test } from 'vitest';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor, sharedServer } from '../support/server.js';

const server = sharedServer();

const say = (board, ...summaries) =>
  board.call('events/append', {
    agent: 'a',
    events: summaries.map((summary) => ({ kind: 'app.note', summary })),
  });
const summariesOf = ({ signals }) => signals.map(({ summary }) => summary);
const heard = (stream, summary) => stream.until(() => summariesOf(stream).includes(summary));

const openers = {
  msgpack: (board, parameters) => board.follow(parameters),
  sse: (board, parameters) => board.follow(parameters, { transport: 'sse' }),
  '/feed/ws': async (board, parameters) =>
    (await board.multiplex('json')).subscribe('s', { follow: 'blackboard', ...parameters }),
};

describe.each(Object.entries(openers))('over %s', (_, open) => {
  test('a reconnect repeats nothing and misses nothing', async () => {
    const board = projectAt(server);
    const first = await open(board, {});
    await first.next('blackboard.snapshot');
    await say(board, 'seen');
    const { id, data } = await first.next('blackboard.signals');
    const { epoch } = first.messages[0].data;
    await say(board, ...upTo(250).map(String));

    const positions = [
      { after: data.cursor, epoch },
      { lastEventId: id, after: '0', epoch: 'x' },
    ];
    const resumed = await Promise.all(positions.map((position) => open(board, position)));
    await say(board, 'live');
    for (const stream of resumed) {
      await heard(stream, 'live');
      expect(stream.messages[0]).toMatchObject({ id, data: { epoch, cursor: data.cursor } });
      expect(stream.events.slice(0, 2)).toEqual(['stream.ready', 'blackboard.snapshot']);
      expect(summariesOf(stream)).toEqual([...upTo(250).map(String), 'live']);
    }
  });

  test('the first message gives a position, even in a project that does not exist yet', async () => {
    const board = projectAt(server);
    const ready = await (await open(board, {})).next('stream.ready');
    expect(ready.data).toEqual({
      protocol: 1,
      epoch: expect.any(String),
      cursor: expect.any(String),
      heartbeatMs: 15_000,
    });
    await say(board, 'missed');
    const resumed = await open(board, { lastEventId: ready.id });
    await heard(resumed, 'missed');
    expect(resumed.events).not.toContain('stream.resync');
  });

  test('a position that cannot be served gets a resync and a fresh snapshot', async () => {
    const board = projectAt(server);
    await say(board, 'old');
    const { epoch, cursor } = await board.call('blackboard/get');
    const otherProcess = await (
      await ownActor('builder')
    ).call('blackboard/get', {
      project: board.project,
    });
    const otherProject = await projectAt(server).call('blackboard/get');
    for (const position of [
      { after: '0' },
      { after: otherProcess.cursor, epoch: otherProcess.epoch },
      { after: otherProject.cursor, epoch: otherProject.epoch },
      { after: '2', epoch },
      { after: 'soon', epoch },
      { lastEventId: 'nonsense' },
    ]) {
      const stream = await open(board, position);
      await stream.next('blackboard.snapshot');
      const [ready, resync] = stream.messages;
      expect(stream.events).toEqual(['stream.ready', 'stream.resync', 'blackboard.snapshot']);
      expect(resync.data).toEqual({ reason: expect.any(String), epoch, cursor });
      expect([ready.id, resync.id]).toEqual([`${epoch}:${cursor}`, `${epoch}:${cursor}`]);
    }
  });
});

test.each(['json', 'sse'])('Last-Event-ID overrides the query over %s', async (transport) => {
  const board = projectAt(server);
  await say(board, 'one', 'two');
  const { epoch } = await board.call('blackboard/get');
  const headers = { 'Last-Event-ID': `${epoch}:1` };
  const stream = await board.follow({ after: '0', epoch }, { transport, headers });
  await heard(stream, 'two');
  expect(summariesOf(stream)).toEqual(['two']);
});

test('a write between a read of the board and the connect is not lost', async () => {
  const board = projectAt(server);
  await say(board, 'before');
  const { epoch, cursor } = await board.call('blackboard/get');
  await say(board, 'between');
  const stream = await board.follow({ after: cursor, epoch, frames: 'signals' });
  await heard(stream, 'between');
  expect(summariesOf(stream)).toEqual(['between']);
  expect(stream.events).toEqual(['stream.ready', 'blackboard.signals']);
});

test('the last 10,000 signals can be resumed from, and no more', async () => {
  const board = projectAt(server);
  for (const count of [5_000, 5_001]) await say(board, ...upTo(count).map(String));
  const { epoch } = await board.call('blackboard/get');
  const kept = await board.follow({ after: '1', epoch });
  await kept.until(({ lastId }) => lastId === `${epoch}:10001`);
  expect(kept.signals.map(({ cursor }) => Number(cursor))).toEqual(upTo(10_001, 2));

  const tooOld = await board.follow({ after: '0', epoch });
  expect((await tooOld.next('stream.resync')).data.cursor).toBe('10001');
  const refusal = await board.refusal('signals/list', { after: '0', epoch });
  expect(refusal).toMatchObject({ status: 410, code: 'cursor_pruned' });
});

test('clients that keep reconnecting under running writers hear each signal once', async () => {
  const board = projectAt(server);
  const { epoch } = await board.call('blackboard/get');
  const writing = Promise.all(
    ['a', 'b'].map(async (agent) => {
      for (const at of upTo(40)) {
        await board.call('peers/announce', { agent, intent: `${agent} ${at}` });
        await say(board, `note ${at}`);
      }
    }),
  );
  const hop = async (transport) => {
    const signals = [];
    for (let lastEventId = `${epoch}:0`; signals.length < 160;) {
      const stream = await board.follow({ lastEventId, frames: 'patch,signals' }, { transport });
      await stream.next('blackboard.signals');
      stream.close();
      signals.push(...stream.signals);
      lastEventId = stream.lastId;
    }
    return signals;
  };
  const [overSocket, overEvents] = await Promise.all([hop('msgpack'), hop('sse'), writing]);
  const { signals } = await board.call('signals/list');
  expect(overSocket).toEqual(signals);
  expect(overEvents).toEqual(signals);
});
