import fc from 'fast-check';
import { expect, test } from 'vitest';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor, sharedServer, temporaryFolder } from '../support/server.js';
import { offsetsOf } from '../support/views.js';

const server = sharedServer();

const path = '/events/stream';
const append = (board, events) => board.call('events/append', { agent: 'a', events });
const ticks = (count) => Array(count).fill({ kind: 'app.tick' });

async function open(board, transport, parameters) {
  if (transport !== '/feed/ws') return board.follow(parameters, { transport, path });
  const socket = await board.multiplex();
  const { pause, resume, close } = socket;
  return Object.assign(socket.subscribe('s', { follow: 'events', ...parameters }), {
    pause,
    resume,
    close,
  });
}

function checkDelivery(messages, written, kinds) {
  const batches = messages.map(({ data }) => data.events);
  const got = batches.flat().map(({ offset, tx, kind }) => ({ offset, tx, kind }));
  expect(got).toEqual(written.filter(({ kind }) => !kinds || kind !== 'app.b'));
  const transactions = batches.flatMap((events) => [...new Set(events.map(({ tx }) => tx))]);
  expect(transactions).toEqual([...new Set(transactions)]);
}

test('joining, stalling and resuming under a running writer gives each event once', async () => {
  const TRANSACTIONS = 24;
  const transaction = fc.record({
    kinds: fc.array(fc.constantFrom('app.a', 'app.b'), { minLength: 1, maxLength: 3 }),
    // Long ones put a reader far behind, and heavy ones make a stalled reader lag.
    shape: fc.constantFrom('small', 'small', 'long', 'heavy', 'heavy'),
  });
  const reader = fc.record({
    transport: fc.constantFrom('msgpack', 'sse', '/feed/ws'),
    kinds: fc.constantFrom(undefined, 'app.a,app.end'),
    moves: fc.array(
      fc.record({ move: fc.constantFrom('stall', 'stall', 'drop'), writes: fc.nat(14) }),
      { minLength: 1, maxLength: 3 },
    ),
    joinAfter: fc.nat(TRANSACTIONS / 2),
  });
  const exactly = (item, count) => fc.array(item, { minLength: count, maxLength: count });

  const property = fc.asyncProperty(
    exactly(transaction, TRANSACTIONS),
    exactly(reader, 3),
    async (plan, readers) => {
      const board = projectAt(server);
      // The others may or may not be moved to catch-up. This one sleeps through it all, and is.
      const sleeper = await open(board, 'msgpack', {});
      await sleeper.next('stream.ready');
      sleeper.pause();
      const written = [];
      const writes = [];
      for (const { kinds, shape } of [...plan, { kinds: ['app.end'] }]) {
        const events = (shape === 'long' ? Array(100).fill(kinds).flat() : kinds).map(
          (kind, at) => {
            return { kind, data: shape === 'heavy' && at === 0 ? 'x'.repeat(300_000) : undefined };
          },
        );
        const tx = writes.length + 1;
        for (const { kind } of events) written.push({ offset: written.length + 1, tx, kind });
        writes.push((writes.at(-1) ?? Promise.resolve()).then(() => append(board, events)));
      }

      const read = async ({ transport, kinds, moves, joinAfter }) => {
        let turn = joinAfter;
        await writes[turn];
        const messages = [];
        let stream = await open(board, transport, { kinds, after: 0 });
        for (const { move, writes: count } of moves) {
          await stream.until(({ lastId }) => lastId);
          if (move === 'stall') stream.pause();
          await writes[(turn += count)];
          stream.resume();
          if (move === 'stall') continue;
          stream.close();
          messages.push(...stream.all('feed.events'));
          stream = await open(board, transport, { kinds, lastEventId: stream.lastId });
        }
        await stream.until(({ lastId }) => lastId?.endsWith(`:${written.length}`));
        stream.close();

        checkDelivery([...messages, ...stream.all('feed.events')], written, kinds);
      };
      await Promise.all(readers.map(read));
      sleeper.resume();
      await sleeper.until(({ lastId }) => lastId.endsWith(`:${written.length}`));
      expect(sleeper.events).toContain('stream.lagged');
      checkDelivery(sleeper.all('feed.events'), written);
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 3, endOnFailure: true });
});

test.each(['msgpack', 'sse', '/feed/ws'])(
  'each kind of position is honoured over %s',
  async (transport) => {
    const board = projectAt(server);
    for (const _ of upTo(4)) await append(board, ticks(1));
    const { epoch } = (await board.request('POST', '/events/commit', { consumer: 'ci', offset: 2 }))
      .body;
    const starts = [
      [{}, 4],
      [{ after: '1', epoch }, 1],
      [{ consumer: 'ci' }, 2],
      [{ consumer: 'ci', after: 3 }, 3],
      [{ consumer: 'new' }, 0],
      [{ lastEventId: `${epoch}:3`, after: 0, epoch: 'other', consumer: 'ci' }, 3],
    ];
    const streams = await Promise.all(starts.map(([position]) => open(board, transport, position)));
    await Promise.all(streams.map((stream) => stream.next('stream.ready')));
    await append(board, ticks(1));
    for (const [at, [, after]] of starts.entries()) {
      await streams[at].until(({ lastId }) => lastId === `${epoch}:5`);
      expect(streams[at].messages[0]).toMatchObject({
        event: 'stream.ready',
        id: `${epoch}:${Number(after)}`,
      });
      expect(offsetsOf(streams[at])).toEqual(upTo(5, after + 1));
    }
  },
);

test('a pruned, future or foreign position is an error on every route', async () => {
  const gateway = await ownActor('gateway', { retainMs: 1 });
  const board = projectAt(gateway);
  await append(board, ticks(2));
  await gateway.clock.advance(2_000);
  for (const [position, status, code] of [
    [{ after: 1 }, 410, 'cursor_pruned'],
    [{ after: 3 }, 409, 'cursor_ahead'],
    [{ after: 2, epoch: 'other' }, 409, 'cursor_ahead'],
  ]) {
    expect(await board.request('GET', '/events', position)).toMatchObject({
      status,
      body: { error: { code } },
    });
    await expect(open(board, 'sse', position)).rejects.toMatchObject({ status, code });
    await expect(open(board, 'msgpack', position)).rejects.toMatchObject({ status, code });
    expect((await (await open(board, '/feed/ws', position)).next('stream.error')).data.code).toBe(
      code,
    );
  }
  const commit = async (input) =>
    (await board.request('POST', '/events/commit', { consumer: 'c', ...input })).status;
  expect(await commit({ offset: 3 })).toBe(409);
  expect(await commit({ offset: 2, epoch: 'other' })).toBe(409);
  expect((await board.call('consumers/list')).consumers).toEqual([]);
  expect([await commit({ offset: 2 }), await commit({ offset: 0 })]).toEqual([200, 200]);
  expect((await board.request('GET', '/events', { consumer: 'c' })).status).toBe(410);
});

test('an id and a commit are good across a restart', async () => {
  const data = temporaryFolder();
  const before = await ownActor('gateway', { data });
  await append(before, ticks(2));
  const stream = await projectAt(before, 'default').follow({}, { path });
  const { id } = await stream.next('stream.ready');
  await before.call('events/commit', { consumer: 'ci', offset: 2 });
  await before.stop();
  await stream.next('stream.closing');

  const board = projectAt(await ownActor('gateway', { data }), 'default');
  await append(board, ticks(1));
  const headers = { 'Last-Event-ID': id };
  for (const resumed of [
    await board.follow({}, { path, transport: 'sse', headers }),
    await board.follow({ consumer: 'ci' }, { path }),
  ]) {
    expect((await resumed.next('feed.events')).data.events).toMatchObject([{ offset: 3, tx: 2 }]);
  }
});
