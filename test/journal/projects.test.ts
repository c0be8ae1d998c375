import { describe, expect, test } from 'vitest';
import { digestOf } from '../../src/contracts/operations.js';
import { openStore } from '../../src/store/open.js';
import { verifyStore } from '../../src/store/verify.js';
import { refusalOf, upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor, temporaryFolder } from '../support/server.js';
import { boardsOf, recordsOf, ticketsOf, versionOf } from '../support/views.js';

const agent = 'a';
const projectsOf = async (actor) =>
  (await actor.call('projects/list')).projects.map(({ id }) => id);
const kindsOf = async (board) => (await board.call('signals/list')).signals.map(({ kind }) => kind);

async function fill(board) {
  await board.call('peers/announce', { agent, intent: 'i', paths: ['x'] });
  await board.call('claims/acquire', { agent, paths: ['x'], locks: ['l'] });
  await board.call('reviews/request', { agent, subject: 's' });
  await board.call('handovers/publish', { agent, note: 'n' });
  await board.call('events/commit', { consumer: 'ci', offset: 1 });
  return (await board.call('tickets/create', { agent, title: 't', requestId: 'r' })).ticket;
}

test('a project is made by its first write, not by a read or a refusal', async () => {
  const gateway = await ownActor('gateway');
  const board = projectAt(gateway, 'new');
  await (await board.follow()).next('blackboard.snapshot');
  await board.call('events/list');
  await board.call('claims/check', { agent, files: ['x'] });
  await board.refusal('tickets/update', { agent, ticket: 'none' });
  await board.refusal('peers/announce', { agent, intent: 'i', paths: ['/etc'] });
  await board.call('projects/remove', { agent });
  expect(await projectsOf(gateway)).toEqual([]);
  await board.call('peers/attach', { agent });
  await gateway.call('tickets/create', { agent, title: 't' });
  expect(await projectsOf(gateway)).toEqual(['default', 'new']);
});

test('removing a project empties it for its followers and for good, and no other', async () => {
  const data = temporaryFolder();
  const gateway = await ownActor('gateway', { data });
  const [board, neighbour] = [projectAt(gateway, 'p'), projectAt(gateway, 'pp')];
  const [removed, kept] = [await fill(board), await fill(neighbour)];
  await gateway.clock.advance(2_000);
  const patches = await board.follow({ frames: 'patch' });
  const tickets = await board.follow({ follow: 'tickets' });
  const feed = await board.follow({}, { path: '/events/stream' });
  await Promise.all([patches, tickets, feed].map((stream) => stream.next('stream.ready')));

  await board.call('projects/remove', { agent });
  await gateway.clock.advance(15);
  const { version, blackboard } = await board.call('blackboard/get');
  expect(blackboard).toMatchObject({ peers: [], claims: [], reviews: [], handovers: [] });
  await patches.until(() => versionOf(patches) === version);
  expect(boardsOf(patches).get(version)).toEqual(blackboard);
  await tickets.next('tickets.record', ({ kind }) => kind === 'ticket-removed');
  expect(ticketsOf(recordsOf(tickets))).toEqual([]);
  expect((await feed.next('feed.events')).data.events).toMatchObject([{ kind: 'project.removed' }]);
  expect(await kindsOf(board)).toEqual(['project.removed']);

  await gateway.stop();
  const restarted = await ownActor('gateway', { data });
  const again = projectAt(restarted, 'p');
  expect(await projectsOf(restarted)).toEqual(['pp']);
  expect((await restarted.call('tickets/list', { project: 'pp' })).tickets).toEqual([kept]);
  expect((await again.call('consumers/list')).consumers).toEqual([]);
  expect((await fill(again)).id).not.toBe(removed.id);
  expect((await again.call('events/list')).events.map(({ offset }) => offset)).toEqual([
    5, 6, 7, 8, 9,
  ]);
});

test('of a removed project only its last offset outlasts the retention', async () => {
  const data = temporaryFolder();
  const builder = await ownActor('builder', { data, retainMs: 600_000 });
  await builder.call('tickets/create', { agent, title: 't' });
  await builder.call('projects/remove', { project: 'default', agent });
  await builder.clock.advance(60_000);
  expect((await builder.call('events/list')).events).toMatchObject([{ kind: 'project.removed' }]);
  await builder.clock.advance(600_000);
  await builder.stop();
  const { damage, records } = await verifyStore(data, 'whole');
  expect(damage).toEqual([]);
  expect(Object.keys(records).filter((table) => records[table] > 0)).toEqual([
    'floors',
    'heads',
    'meta',
  ]);

  const restarted = await ownActor('journal', { data });
  await restarted.call('tickets/create', { agent, title: 'anew' });
  await restarted.crash();
  expect((await restarted.call('events/list')).events).toMatchObject([{ offset: 3 }]);
});

describe('a project that is too large to erase in one commit', () => {
  const project = 'default';
  const removal = { project, agent, requestId: 'removal' };
  const ticket = { agent, title: 't', requestId: 'r' };
  const factsOf = (ids) => ids.map((id) => ({ entity: `e${id}`, attribute: 'a', value: 1 }));
  const write = (actor, ids) =>
    actor.call('graphs/write', { agent, graph: 'root', assert: factsOf(ids) });

  /** As a kill leaves it just after the removal. The ticket's receipt is among what is left. */
  async function removed(data) {
    const builder = await ownActor('builder', { data });
    const tick = { agent, events: [{ kind: 'app.tick' }] };
    await Promise.all(
      upTo(1_100).map((at) => builder.call('events/append', { ...tick, requestId: `a${at}` })),
    );
    const first = (await builder.call('tickets/create', ticket)).ticket;
    for (const last of [4_000, 8_000, 12_000]) await write(builder, upTo(last, last - 3_999));
    await builder.stop();

    const store = await openStore(data, Math.random);
    const { offset, tx } = store.head({ project, log: 'root' });
    const tsMs = Date.now();
    const event = { offset: offset + 1, tx: tx + 1, tsMs, kind: 'project.removed', agent };
    const digest = digestOf('projects/remove', removal);
    const records = [
      { type: 'events', log: 'root', events: [event] },
      { type: 'receipt', agent, requestId: removal.requestId, digest, answer: {}, tsMs },
    ];
    await store.commit([{ project, records }]);
    await store.close();
    return first;
  }

  async function recordsIn(data) {
    const { damage, records } = await verifyStore(data, 'whole');
    expect(damage).toEqual([]);
    return records;
  }

  test('is erased by itself, also after a restart', async () => {
    const data = temporaryFolder();
    await removed(data);
    expect(await recordsIn(data)).toMatchObject({ erasures: 1, rows: expect.toSatisfy(Boolean) });
    const restarted = await ownActor('builder', { data });
    expect(await projectsOf(restarted)).toEqual([]);
    await restarted.clock.advance(2_000);
    await restarted.stop();
    expect(await recordsIn(data)).toMatchObject({ erasures: 0, rows: 0, receipts: 1 });
  });

  test('starts empty if it is written to meanwhile, and other projects write first', async () => {
    const data = temporaryFolder();
    const first = await removed(data);
    const builder = await ownActor('builder', { data });
    const order = [];
    const create = (name) =>
      builder.call('tickets/create', { ...ticket, project: name }).finally(() => order.push(name));
    const [anew] = await Promise.all([create(project), create('other')]);
    expect(order).toEqual(['other', project]);
    expect(anew.ticket.id).not.toBe(first.id);
    await write(builder, [7]);
    await builder.call('projects/remove', removal);
    await builder.stop();

    const restarted = await ownActor('builder', { data });
    expect((await restarted.call('tickets/list')).tickets).toEqual([anew.ticket]);
    const { entities } = await restarted.call('entities/list', { graph: 'root' });
    expect(entities).toMatchObject([{ id: 'e7' }]);
  });

  test('holds up neither an answer that stores nothing, nor a stop', async () => {
    const data = temporaryFolder();
    await removed(data);
    const journal = await ownActor('journal', { data });
    await refusalOf(journal.call('tickets/update', { agent, ticket: 'none' }));
    const refused = refusalOf(journal.call('tickets/create', ticket));
    await journal.call('tickets/create', { ...ticket, project: 'other' });
    await journal.stop();
    expect((await refused).code).toBe('unavailable');
    expect(await recordsIn(data)).toMatchObject({ erasures: 1 });
  });
});

test('removing a project that has only peers takes its signals too', async () => {
  const board = projectAt(await ownActor('gateway'));
  await board.call('peers/announce', { agent, intent: 'a secret' });
  await board.call('projects/remove', { agent });
  expect(await kindsOf(board)).toEqual(['project.removed']);
});

test('a removal that is repeated after a restart removes nothing more', async () => {
  const data = temporaryFolder();
  const removal = { project: 'default', agent, requestId: 'r' };
  const before = await ownActor('builder', { data });
  await before.call('projects/remove', removal);
  await before.stop();
  const after = await ownActor('builder', { data });
  const { peer } = await after.call('peers/attach', { agent });
  expect(await after.call('projects/remove', removal)).toEqual({});
  expect((await after.call('blackboard/get')).blackboard.peers).toEqual([peer]);
});

test('projects share no lock, id, offset or requestId', async () => {
  const gateway = await ownActor('gateway');
  const [one, two] = [projectAt(gateway), projectAt(gateway)];
  const [first, second] = [await fill(one), await fill(two)];
  expect(first.id).not.toBe(second.id);
  expect((await two.refusal('tickets/take', { agent, ticket: first.id })).status).toBe(404);
  expect((await two.call('events/list')).events.map(({ offset }) => offset)).toEqual([1, 2, 3, 4]);
});
