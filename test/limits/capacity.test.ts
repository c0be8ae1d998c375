import { Writable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { Roster } from '../../src/board/roster.js';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { InboundQueue } from '../../src/gateway/access/inbound-queue.js';
import { Connections } from '../../src/gateway/fan-out/connections.js';
import { FanOut } from '../../src/gateway/fan-out/fan-out.js';
import { Wire } from '../../src/gateway/fan-out/framing.js';
import { SocketWriter } from '../../src/gateway/fan-out/socket-writer.js';
import { ManualClock } from '../../src/runtime/index.js';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor } from '../support/server.js';

const MIB = 2 ** 20;
const agent = 'a';
const stuckSocket = () => new Writable({ write() {} });
const newConnections = () => new Connections(new ManualClock(0), 15_000);

test('20,000 connections', () => {
  const [connections, grant] = [newConnections(), fullGrant()];
  const transport = { encoding: 'sse', socket: stuckSocket() };
  const open = upTo(20_000).map(
    () => (connections.requireRoom(grant), connections.add(transport, grant)),
  );
  expect(() => connections.requireRoom(grant)).toThrow('the limit of 20000 connections');
  connections.delete(open[0]);
  expect(() => connections.requireRoom(grant)).not.toThrow();
});

test('100,000 subscriptions in all', () => {
  const fanOut = new FanOut({ follow: () => {} }, new ManualClock(0));
  const opening = { topic: { follow: 'tickets', project: 'p' } };
  const grant = fullGrant();
  let connection;
  for (const _ of upTo(100_000)) {
    fanOut.requireRoom(grant);
    fanOut.subscribe(
      (connection = { transport: { encoding: 'sse' }, subscriptions: [], grant }),
      opening,
    );
  }
  expect(() => fanOut.requireRoom(grant)).toThrow('the limit of 100000 subscriptions');
  fanOut.unsubscribe(connection.subscriptions[0]);
  expect(() => fanOut.requireRoom(grant)).not.toThrow();
});

test('1 MiB of unsent live bytes for one connection, whatever else it was sent', () => {
  const writer = new SocketWriter(stuckSocket(), newConnections().plumbing.unsent, true);
  writer.queue(new Uint8Array(2 * MIB));
  writer.queueLive(new Wire([new Uint8Array(MIB)], 0));
  writer.flush();
  expect(writer.isLagging).toBe(false);
  writer.queueLive(new Wire([new Uint8Array(1)], 0));
  expect(writer.isLagging).toBe(true);
});

test('512 MiB of distinct unsent bytes, past which the longest stuck is dropped', () => {
  const { unsent } = newConnections().plumbing;
  const sockets = upTo(4).map(stuckSocket);
  const [own, shared, last] = [256 * MIB, 256 * MIB, 1].map((byteLength) => ({
    buffer: { byteLength },
  }));
  for (const [at, chunk] of [own, shared, shared].entries()) unsent.hold(sockets[at], [chunk]);
  expect([unsent.bytes, sockets[0].destroyed]).toEqual([512 * MIB, false]);
  unsent.hold(sockets[3], [last]);
  expect(sockets.map(({ destroyed }) => destroyed)).toEqual([true, false, false, false]);
  expect(unsent.bytes).toBe(256 * MIB + 1);
});

test('20,000 peers in one project', () => {
  const roster = new Roster({ onRow() {}, onBytes() {}, monotonic: () => 0 });
  const members = upTo(20_000).map((at) => roster.attach(`p${at}`, `a${at}`, 0));
  expect(() => roster.attach('over', agent, 0)).toThrow('the limit of 20000 peers');
  roster.depart(members[0], 0);
  expect(roster.attach('fits', agent, 0).row.id).toBe('fits');
});

test.each([
  ['board', 'peers/attach', {}],
  ['journal', 'reviews/request', { subject: 's' }],
])('1,000 projects on the %s', async (name, operation, input) => {
  const actor = await ownActor(name);
  const write = (project) => actor.call(operation, { project, agent, ...input });
  await Promise.all(upTo(1_000).map((at) => write(`p${at}`)));
  expect(await refusalOf(write('over'))).toMatchObject({ status: 429, details: { limit: 1_000 } });
  await write('p1');
});

test('a socket with 4,096 unanswered calls is not read until one is answered', async () => {
  const connections = newConnections();
  const connection = connections.add({ encoding: 'json', socket: stuckSocket() }, fullGrant());
  const reader = { pause: vi.fn(), resume: vi.fn() };
  const answers = [];
  const handler = { perform: () => new Promise((resolve) => answers.push(resolve)) };
  const budget = { spend() {}, hasRoomFor: () => true, atTurnEnd: setImmediate };
  const inbound = new InboundQueue(
    connection,
    reader,
    { clock: new ManualClock(0), budget },
    handler,
  );
  const frame = { data: Buffer.from('{}'), isBinary: false };
  for (const _ of upTo(4_096)) inbound.receive(frame);
  expect(reader.pause).not.toHaveBeenCalled();
  inbound.receive(frame);
  expect([answers.length, reader.pause.mock.calls.length]).toEqual([4_096, 1]);
  answers[0]();
  await expect.poll(() => reader.resume).toHaveBeenCalled();
  expect(answers).toHaveLength(4_097);
});
