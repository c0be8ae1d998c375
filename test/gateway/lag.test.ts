import { describe, expect, test } from 'vitest';
import { TicketReducer } from '../../src/domain/tickets/stream.js';
import { upTo } from '../support/calls.js';
import { metric, projectAt } from '../support/http.js';
import { serverOfFile } from '../support/server.js';
import { boardsOf, byId, eventsOf, versionOf } from '../support/views.js';

const server = serverOfFile();

const MIB = 2 ** 20;
const BULK = 'x'.repeat(MIB / 4);

/**
 * Stops one reader, and writes until the server has noticed and a while longer. Another reader
 * must get each write before the next is made, so the stalled one is seen to hold nobody up.
 */
async function stall(open, event, write) {
  const [slow, quick] = [await open(), await open()];
  await Promise.all([slow, quick].map((stream) => stream.next('stream.ready')));
  slow.pause();
  const pausedAtMs = Date.now();
  const laggedBefore = await metric(server, 'lagged_total');
  let writes = 0;
  const writeOnce = async () => {
    expect(++writes).toBeLessThan(200);
    await write(writes);
    await quick.next(event);
  };
  while ((await metric(server, 'lagged_total')) === laggedBefore) await writeOnce();
  const noticedByMs = Date.now();
  for (let more = 0; more < 8; more++) await writeOnce();
  expect(await metric(server, 'unsent_bytes')).toBeLessThan(2 * MIB);
  expect(quick.events).not.toContain('stream.lagged');

  const leastMs = Date.now() - noticedByMs;
  slow.resume();
  const { behindMs } = (await slow.next('stream.lagged')).data;
  expect(leastMs).toBeGreaterThan(0);
  expect(behindMs).toBeGreaterThanOrEqual(leastMs);
  expect(behindMs).toBeLessThanOrEqual(Date.now() - pausedAtMs);
  return { slow, quick, writes };
}

describe.each(['msgpack', 'sse'])('a client that stops reading %s', (transport) => {
  test('gets a snapshot and every signal that it missed', async () => {
    const board = projectAt(server);
    const write = (at) => board.call('peers/announce', { agent: 'a', intent: `${at} ${BULK}` });
    const open = () => board.follow({ frames: 'patch,signals' }, { transport });
    const { slow, quick, writes } = await stall(open, 'blackboard.signals', write);
    await slow.next('blackboard.signals');
    expect(slow.events.slice(-3)).toEqual([
      'stream.lagged',
      'blackboard.snapshot',
      'blackboard.signals',
    ]);
    expect(slow.all('blackboard.patch').length).toBeLessThan(writes - 7);

    await write(0);
    await Promise.all([slow, quick].map((stream) => stream.next('blackboard.signals')));
    const { version, blackboard } = await board.call('blackboard/get');
    expect(versionOf(slow)).toBe(version);
    expect(boardsOf(slow).get(version)).toEqual(blackboard);
    expect(slow.signals).toEqual(quick.signals);
  });

  test('gets a new bootstrap of the tickets, without one that was removed meanwhile', async () => {
    const board = projectAt(server);
    const create = (body) => board.call('tickets/create', { agent: 'a', title: 't', body });
    let previous;
    const write = async () => {
      if (previous) await board.call('tickets/remove', { agent: 'a', ticket: previous.id });
      previous = (await create(BULK)).ticket;
      // The removal would swallow a creation that had not been sent yet.
      await witness.next('tickets.record', ({ data }) => data.id === previous.id);
    };
    const open = () => board.follow({ follow: 'tickets' }, { transport });
    const witness = await open();
    const { slow } = await stall(open, 'tickets.record', write);
    await slow.next('tickets.synced');
    await create('live again');
    await slow.next('tickets.record', ({ data }) => data.body === 'live again');

    const reducer = new TicketReducer();
    for (const message of slow.messages) reducer.apply(message);
    expect(reducer.lostRecords).toBe(false);
    expect(reducer.tickets.sort(byId)).toEqual(
      (await board.call('tickets/list')).tickets.sort(byId),
    );
  });

  test('loses nothing of the feed', async () => {
    const board = projectAt(server);
    const events = [{ kind: 'app.big', data: BULK }, { kind: 'app.small' }];
    const write = () => board.call('events/append', { agent: 'a', events });
    const open = () => board.follow({}, { transport, path: '/events/stream' });
    const { slow, writes } = await stall(open, 'feed.events', write);
    await write();
    await slow.until(({ lastId }) => lastId.endsWith(`:${2 * writes + 2}`));
    expect(eventsOf(slow).map(({ offset }) => offset)).toEqual(upTo(2 * writes + 2));
  });
});

test('a lagging client whose signals are gone gets a resync', async () => {
  const board = projectAt(server);
  const slow = await board.follow({ frames: 'patch,signals' });
  await slow.next('blackboard.snapshot');
  slow.pause();
  const events = Array(2_500).fill({ kind: 'app.note', summary: 'x'.repeat(200) });
  for (let round = 0; round < 7; round++) {
    await board.call('events/append', { agent: 'a', events });
    await board.call('blackboard/get');
  }
  slow.resume();
  await slow.next('blackboard.snapshot');
  expect(slow.events.slice(-3)).toEqual(['stream.lagged', 'stream.resync', 'blackboard.snapshot']);
});

test('a large first snapshot that is read late is no lag', async () => {
  const board = projectAt(server);
  for (const at of upTo(8)) await board.call('peers/announce', { agent: `a${at}`, intent: BULK });
  const socket = await board.multiplex();
  socket.pause();
  const late = socket.subscribe('late', { follow: 'blackboard', frames: 'patch' });
  await expect.poll(() => metric(server, 'subscriptions')).toBe(1);
  await expect.poll(() => metric(server, 'catching_up')).toBe(0);
  await board.call('peers/attach', { agent: 'b' });
  await board.call('blackboard/get');
  socket.resume();
  await late.next('blackboard.patch');
  expect(late.events).toEqual(['stream.ready', 'blackboard.snapshot', 'blackboard.patch']);
});
