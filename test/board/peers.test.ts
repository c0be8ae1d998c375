import { describe, expect, test } from 'vitest';
import { refusalOf, upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor, sharedServer } from '../support/server.js';

const server = sharedServer();

const peersOf = async (board) => (await board.call('blackboard/get')).blackboard.peers;
const rowsOf = async (board) =>
  (await peersOf(board))
    .map(({ agent, presence, announcements }) => {
      return `${agent} ${presence} ${announcements.map(({ name = '-' }) => name).join()}`;
    })
    .sort();

/** Attaches a new peer, and announces under each name. `undefined` is the unnamed announcement. */
async function arrive(board, agent, names) {
  const { id: peer } = (await board.call('peers/attach', { agent })).peer;
  for (const name of names) await board.call('peers/announce', { agent, peer, name, intent: 'i' });
  return () => board.call('peers/detach', { agent, peer });
}
const visit = async (board, agent, names) => (await arrive(board, agent, names))();

describe('departed rows', () => {
  test('36 reconnects of one client push nobody off the board', async () => {
    const board = projectAt(server);
    await board.call('peers/announce', { agent: 'early', intent: 'half done', paths: ['lib'] });
    await board.call('peers/detach', { agent: 'early' });
    let socket;
    for (let round = 0; round <= 36; round++) {
      socket?.close();
      socket = await board.multiplex();
      await socket.call('peers/attach', { agent: 'bot@host' });
      await socket.call('peers/announce', { agent: 'bot@host', name: 'watch', intent: 'watching' });
    }
    await expect.poll(() => rowsOf(board)).toEqual(['bot@host attached watch', 'early departed -']);
    const early = (await peersOf(board)).find(({ agent }) => agent === 'early');
    expect(early.announcements).toMatchObject([{ intent: 'half done', paths: ['lib'] }]);
  });

  test.each([
    ['the same name', 'bot@x', ['a'], 'bot@x', ['a'], false],
    ['the same name, with no address on either', 'bot', ['a'], 'bot', ['a'], false],
    ['two names that are both held again', 'bot', ['a', 'b'], 'bot', ['b', 'a', 'c'], false],
    ['an unnamed announcement too', 'bot', ['a', undefined], 'bot', [undefined, 'a'], true],
    ['another name too', 'bot', ['a', 'b'], 'bot', ['a'], true],
    ['another address', 'bot@x', ['a'], 'bot@y', ['a'], true],
    ['an address where the other has none', 'bot@x', ['a'], 'bot', ['a'], true],
    ['another client', 'bot@x', ['a'], 'cat@x', ['a'], true],
  ])('a row with %s', async (_, oldAgent, oldNames, agent, names, isKept) => {
    const presences = async (board) => (await peersOf(board)).map((row) => row.presence).sort();
    const expected = isKept ? ['attached', 'departed'] : ['attached'];

    const inOrder = projectAt(server);
    await visit(inOrder, oldAgent, oldNames);
    await arrive(inOrder, agent, names);
    expect(await presences(inOrder)).toEqual(expected);

    const closingLate = projectAt(server);
    const leave = await arrive(closingLate, oldAgent, oldNames);
    await arrive(closingLate, agent, names);
    await leave();
    expect(await presences(closingLate)).toEqual(expected);
  });

  test('a row gives way to a newer one that has departed, but not to an older one', async () => {
    const board = projectAt(server);
    const leave = await arrive(board, 'bot', ['a']);
    await visit(board, 'bot', ['a', 'b']);
    expect(await rowsOf(board)).toEqual(['bot attached a', 'bot departed a,b']);
    await leave();
    expect(await rowsOf(board)).toEqual(['bot departed a,b']);
  });

  test('the 33rd departure drops the oldest departure, not the oldest peer', async () => {
    const board = projectAt(server);
    const leave = await arrive(board, 'first', ['a']);
    for (const at of upTo(32)) await visit(board, `agent-${at}`, ['a']);
    expect(await peersOf(board)).toHaveLength(33);
    await leave();
    const agents = (await peersOf(board)).map(({ agent }) => agent);
    expect(agents.sort()).toEqual(['first', ...upTo(32, 2).map((at) => `agent-${at}`)].sort());
  });

  test('a peer without announcements vanishes, and its claims stay', async () => {
    const board = projectAt(server);
    const { claim } = await board.call('claims/acquire', { agent: 'a', paths: ['lib'] });
    await visit(board, 'a', []);
    const { blackboard } = await board.call('blackboard/get');
    expect(blackboard).toMatchObject({ peers: [], claims: [claim] });
  });
});

test('an announcement replaces the one of its name, and a repeat keeps its time', async () => {
  const board = await ownActor('board', { nowMs: 1_000 });
  const announce = async (input) =>
    (await board.call('peers/announce', { agent: 'a', ...input })).peer.announcements;
  await announce({ intent: 'one', paths: ['x', 'y'] });
  await announce({ intent: 'two', name: 'n' });
  await board.clock.advance(5);
  await announce({ intent: 'one', paths: ['y/', './x'] });
  expect(await announce({ intent: 'three', name: 'n' })).toEqual([
    { intent: 'one', paths: ['x', 'y'], tsMs: 1_000 },
    { name: 'n', intent: 'three', paths: [], tsMs: 1_005 },
  ]);
  const { peer } = await board.call('peers/withdraw', { agent: 'a' });
  expect(peer.announcements).toMatchObject([{ name: 'n' }]);
});

test("a call without a peer means the agent's newest, and nobody else's can be named", async () => {
  const board = await ownActor('board');
  const agent = 'a@b@c';
  const older = (await board.call('peers/attach', { agent })).peer;
  const newer = (await board.call('peers/attach', { agent })).peer;
  const announce = (input) => board.call('peers/announce', { agent, intent: 'i', ...input });
  expect(older).toMatchObject({ client: 'a', address: 'b@c', presence: 'attached', idle: false });
  expect((await announce()).peer.id).toBe(newer.id);
  await board.call('peers/detach', { agent });
  expect((await announce()).peer.id).toBe(older.id);
  expect((await refusalOf(announce({ peer: newer.id }))).code).toBe('not_found');
  expect((await refusalOf(announce({ peer: older.id, agent: 'z' }))).code).toBe('not_holder');
});

test('an announcer is told of attached peers and of claims that it meets', async () => {
  const board = projectAt(server);
  const announce = (agent, paths) => board.call('peers/announce', { agent, intent: 'i', paths });
  await announce('here', ['src/*.ts']);
  await announce('gone', ['src']);
  await board.call('peers/detach', { agent: 'gone' });
  await board.call('claims/acquire', { agent: 'holder', paths: ['docs'] });
  await board.call('claims/acquire', { agent: 'me', paths: ['src/a.ts'] });
  const { overlaps } = await announce('me', ['src/a.ts', 'docs/x.md', 'other']);
  expect(overlaps.map(({ agents, paths }) => [...agents, ...paths].join(' ')).sort()).toEqual([
    'here me src/*.ts src/a.ts',
    'holder me docs docs/x.md',
  ]);
  expect((await board.call('blackboard/get')).blackboard.overlaps).toEqual(overlaps);
});

test('in a crowd, an announcer is told of the first hundred others, with all that they hold', async () => {
  const socket = await projectAt(server).multiplex();
  const nameOf = (index) => `a${String(index).padStart(3, '0')}`;
  const announce = (agent, name) =>
    socket.call('peers/announce', { agent, name, intent: 'i', paths: [`src/${name}`] });
  const crowd = upTo(130).map((index) => nameOf((index * 47) % 130));
  for (const name of ['one', 'two']) await Promise.all(crowd.map((agent) => announce(agent, name)));
  const me = nameOf(3);
  const { result } = await socket.call('peers/announce', {
    agent: me,
    intent: 'i',
    paths: ['src'],
  });
  const others = result.overlaps.map(({ agents }) => agents.find((agent) => agent !== me));
  expect(others.sort()).toEqual(
    crowd
      .filter((agent) => agent !== me)
      .sort()
      .slice(0, 100),
  );
  for (const { paths } of result.overlaps) expect(paths).toEqual(['src', 'src/one', 'src/two']);
});

test('a peer departs ten minutes after its last call, unless it has a socket', async () => {
  const gateway = await ownActor('gateway');
  const board = projectAt(gateway);
  const socket = await board.multiplex();
  await socket.call('peers/announce', { agent: 'wired', intent: 'i' });
  await board.call('peers/announce', { agent: 'loose', intent: 'i' });
  await gateway.clock.advance(599_999);
  await socket.next('stream.heartbeat');
  await socket.call('projects/list');
  await board.call('peers/heartbeat', { agent: 'loose' });
  await gateway.clock.advance(599_999);
  expect(await rowsOf(board)).toEqual(['loose attached -', 'wired attached -']);
  await gateway.clock.advance(1);
  expect(await rowsOf(board)).toEqual(['loose departed -', 'wired attached -']);
  socket.close();
  await expect.poll(() => rowsOf(board)).toEqual(['loose departed -', 'wired departed -']);
});
