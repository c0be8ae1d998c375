import { expect, test, vi } from 'vitest';
import { BoardcastClient } from '../../src/client/index.js';
import { newProject, ownServer, sharedServer } from '../support/server.js';
import { connectTo } from './connect.js';
import { startRelay } from './relay.js';

const server = sharedServer();

async function setUp() {
  const project = newProject();
  const relay = await startRelay(server.url);
  const writer = new BoardcastClient({ url: server.url, project, agent: 'ann' });
  const connection = connectTo({ url: relay.url, project, agent: 'bob' });
  return { project, relay, writer, connection };
}

async function attachedIn(client: BoardcastClient) {
  const { peers } = (await client.call('blackboard/get', {})).blackboard;
  return peers
    .filter(({ presence }) => presence === 'attached')
    .map(({ announcements }) => announcements.map(({ intent }) => intent).sort());
}

test('followers share one socket, and miss and repeat nothing across a break', async () => {
  const { relay, writer, connection } = await setUp();
  const statuses: string[] = [];
  const kinds: string[] = [];
  connection.onStatus((status) => statuses.push(status));
  const board = connection.followBlackboard({
    onSignals: (signals) => kinds.push(...signals.map(({ kind }) => kind)),
  });
  const tickets = connection.followTickets();
  await expect.poll(() => board.blackboard && tickets.synced).toBe(true);
  expect(relay.connections).toBe(1);

  await writer.call('peers/announce', { intent: 'before' });
  const doomed = await writer.call('tickets/create', { title: 'Doomed' });
  await expect.poll(() => tickets.tickets).toEqual([doomed.ticket]);
  relay.cut();
  await writer.call('claims/acquire', { paths: ['lib'] });
  await writer.call('tickets/remove', { ticket: doomed.ticket.id });
  relay.mend();
  const kept = await writer.call('tickets/create', { title: 'Kept' });
  await writer.call('reviews/request', { subject: 'after' });

  const { signals } = await writer.call('signals/list', {});
  await expect.poll(() => kinds).toEqual(signals.map(({ kind }) => kind));
  await expect.poll(() => tickets.tickets).toEqual([kept.ticket]);
  expect(board.blackboard).toEqual((await writer.call('blackboard/get', {})).blackboard);
  connection.close();
  expect(statuses).toEqual(['live', 'reconnecting', 'live', 'closed']);
});

test('a refused subscription ends alone', async () => {
  const { connection } = await setUp();
  const onError = vi.fn();
  connection.subscribe({ follow: 'blackboard', frames: 'all' }, { onMessage() {}, onError });
  const board = connection.followBlackboard();
  await expect.poll(() => onError.mock.calls[0]?.[0].message).toMatch(/^frames: /);
  await expect.poll(() => board.blackboard?.peers).toEqual([]);
});

test('presence announces again after a reconnect, but not what was withdrawn or refused', async () => {
  const { relay, writer, connection } = await setUp();
  const presence = connection.attach();
  await presence.announce({ intent: 'replaced' });
  await presence.announce({ intent: 'unnamed' });
  await presence.announce({ intent: 'named', name: 'a', paths: ['lib'] });
  await presence.announce({ intent: 'withdrawn', name: 'b' });
  await presence.announce({ intent: 'withdrawn while away', name: 'c' });
  await presence.withdraw('b');
  await expect(presence.announce({ intent: 'refused', paths: ['/etc'] })).rejects.toThrow('paths');
  const firstPeer = presence.peer;

  relay.cut();
  await expect.poll(() => connection.status).toBe('reconnecting');
  await presence.withdraw('c');
  relay.mend();
  await expect.poll(() => attachedIn(writer)).toEqual([['named', 'unnamed']]);
  expect(presence.peer).not.toBe(firstPeer);

  await writer.call('peers/detach', { agent: 'bob' });
  await presence.announce({ intent: 'back' });
  expect(await attachedIn(writer)).toEqual([['back', 'named']]);

  await presence.detach();
  expect(await attachedIn(writer)).toEqual([]);
});

test('on a new server, the follower is told of the resync and presence returns', async () => {
  const { project, relay, connection } = await setUp();
  const onResync = vi.fn();
  const board = connection.followBlackboard({ onResync });
  await connection.attach().announce({ intent: 'still here' });

  const successor = await ownServer();
  relay.target = successor.url;
  relay.cut();
  relay.mend();
  const reader = new BoardcastClient({ url: successor.url, project });
  await expect.poll(() => attachedIn(reader)).toEqual([['still here']]);
  await expect.poll(() => onResync.mock.calls).toHaveLength(1);
  await expect.poll(() => board.blackboard?.peers).toHaveLength(1);
  connection.close();
});
