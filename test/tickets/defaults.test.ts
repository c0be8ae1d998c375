import { expect, test } from 'vitest';
import { refusalOf } from '../support/calls.js';
import { ownActor } from '../support/server.js';

const LEASE_MS = 600_000;

async function start(...rows) {
  const server = await ownActor('journal');
  const [lead, a, b] = ['lead', 'a', 'b'].map(
    (agent) => (name, input) => server.call(name, { agent, ...input }),
  );
  const load = (...tickets) =>
    lead('tickets/import', { tickets: tickets.map((row) => ({ title: row.key, ...row })) });
  await load(...rows);
  const ticket = async (ticket) => (await server.call('tickets/list', { ticket })).tickets[0];
  const claims = async () => (await server.call('claims/list', {})).claims;
  return { server, lead, a, b, load, ticket, claims };
}

test('a ticket on hold is given to nobody, and its assignee is told when that ends', async () => {
  const { server, lead, a } = await start({ key: 'k', hold: 'Legal must agree' });
  const made = await lead('tickets/create', { title: 'Mine', assignee: 'a', hold: 'No design' });
  await server.crash();
  expect((await server.call('tickets/list', { ready: true })).tickets).toEqual([]);
  expect((await a('tickets/take')).ticket).toBeNull();
  for (const [name, input] of [['tickets/take'], ['tickets/update', { status: 'doing' }]]) {
    expect(await refusalOf(a(name, { ticket: 'k', ...input }))).toMatchObject({
      code: 'claim_conflict',
      message: 'ticket k is on hold: "Legal must agree"',
    });
  }
  await lead('tickets/update', { ticket: made.ticket.id, hold: null });
  expect((await a('inbox/take')).signals.at(-1).kind).toBe('assignment.ready');
  expect((await a('tickets/take')).ticket.id).toBe(made.ticket.id);
  await lead('tickets/update', { ticket: made.ticket.id, hold: 'Stop' });
  expect((await a('inbox/take')).signals.at(-1).summary).toMatch(/is on hold: Stop$/);
  const done = await lead('tickets/update', { ticket: 'k', status: 'done' });
  expect(done.ticket.hold).toBeUndefined();
});

test('importing again changes only the holds that the backlog has changed', async () => {
  const blocked = ['lifted', 'freed', 'reworded'].map((key) => ({ key, hold: 'Blocked' }));
  const { server, lead, load } = await start(...blocked, { key: 'own' }, { key: 'late' });
  await lead('tickets/update', { ticket: 'lifted', hold: null });
  for (const ticket of ['own', 'reworded']) await lead('tickets/update', { ticket, hold: 'Ask' });
  const cleared = ['freed', 'reworded', 'own'].map((key) => ({ key, hold: null }));
  await load(blocked[0], ...cleared, { key: 'late', hold: 'Deferred' });
  const { tickets } = await server.call('tickets/list', {});
  expect(tickets.map(({ hold }) => hold)).toEqual([undefined, undefined, 'Ask', 'Ask', 'Deferred']);
});

test('fields are merged, and null removes one', async () => {
  const { a, load, ticket } = await start({ key: 'k', fields: { labels: ['ui'], x: 1, y: 2 } });
  await a('tickets/update', { ticket: 'k', fields: { pr: 12, x: null } });
  expect((await ticket('k')).fields).toEqual({ labels: ['ui'], y: 2, pr: 12 });
  await load({ key: 'k', fields: { y: null } });
  expect((await ticket('k')).fields).toEqual({ labels: ['ui'], pr: 12 });
});

test('the history has what each field was', async () => {
  const old = { body: 'By a person', priority: 1, paths: ['src'], fields: { labels: ['ui'] } };
  const { server, a } = await start({ key: 'k', ...old });
  const next = { body: 'New', priority: 3, paths: [], fields: { labels: [] }, assignee: 'a' };
  await a('tickets/update', { ticket: 'k', ...next });
  await server.crash();
  const { changes } = await server.call('history/list', { ticket: 'k' });
  expect(changes.map(({ before }) => before)).toEqual([undefined, { ...old, assignee: null }]);
});

test("removing another's work needs force", async () => {
  const { a, b, claims } = await start({ key: 'k', paths: ['src'] });
  await a('tickets/take');
  for (const status of ['doing', 'review']) {
    await a('tickets/update', { ticket: 'k', status });
    expect((await refusalOf(b('tickets/remove', { ticket: 'k' }))).code).toBe('not_holder');
  }
  expect(await claims()).toHaveLength(1);
  await b('tickets/remove', { ticket: 'k', force: true });
  expect(await claims()).toEqual([]);
});

test("a ticket's claim goes only by name, and the ticket returns without its progress", async () => {
  const { a, b, ticket, claims } = await start({ key: 'k', paths: ['src'] });
  for (const [releaser, force] of [[a], [b, true]]) {
    const { claim } = await a('tickets/take');
    const other = await a('claims/acquire', { paths: ['docs'] });
    await a('tickets/update', { ticket: 'k', progress: 0.6 });
    expect(await a('claims/release')).toEqual({ released: [other.claim.id] });
    expect(await claims()).toEqual([claim]);
    expect((await releaser('claims/release', { claim: claim.id, force })).returned).toBe(
      claim.ticket,
    );
    const { status, assignee, progress, abandonedBy } = await ticket('k');
    expect({ status, assignee, progress, abandonedBy }).toEqual({ status: 'todo' });
  }
});

test('however an agent begins a ticket, it returns when the agent is dead', async () => {
  const keys = ['taken', 'locked', 'moved', 'handed', 'persons'];
  const { server, lead, a, b, ticket } = await start(...keys.map((key) => ({ key })));
  await lead('claims/acquire', { locks: [`ticket:${(await ticket('locked')).id}`] });
  for (const ticket of ['taken', 'locked']) await a('tickets/take', { ticket });
  await a('tickets/update', { ticket: 'moved', status: 'doing', progress: 0.5 });
  await b('tickets/take', { ticket: 'handed' });
  const { handover } = await b('handovers/publish', { ticket: 'handed', note: 'Yours' });
  await a('handovers/take', { handover: handover.id });
  await a('tickets/create', { title: 'Made', status: 'doing' });
  await lead('tickets/update', { ticket: 'persons', status: 'doing', person: true });
  await server.clock.advance(LEASE_MS);
  const { tickets } = await server.call('tickets/list', {});
  expect(tickets.map((it) => it.abandonedBy ?? it.status).join()).toBe('a,a,a,a,doing,a');
  expect((await ticket('moved')).progress).toBeUndefined();
});

test('the status doing takes a ticket, and is refused where taking is', async () => {
  const rows = [
    { key: 'k', paths: ['src'] },
    { key: 'next', dependsOn: ['k'] },
  ];
  const { a, b, claims } = await start(...rows);
  await b('claims/acquire', { paths: ['src/a.ts'] });
  for (const refused of [
    () => a('tickets/update', { ticket: 'k', status: 'doing' }),
    () => a('tickets/update', { ticket: 'k', status: 'doing', assignee: 'c' }),
    () => a('tickets/update', { ticket: 'next', status: 'doing' }),
    () => a('tickets/create', { title: 'New', paths: ['src'], status: 'doing' }),
  ]) {
    expect((await refusalOf(refused())).code).toBe('claim_conflict');
  }
  await b('claims/release');
  const { ticket, claim } = await a('tickets/update', { ticket: 'k', status: 'doing' });
  expect([ticket.assignee, claim.paths]).toEqual(['a', ['src']]);

  await b('tickets/update', { ticket: 'k', assignee: 'b', force: true });
  expect(await claims()).toMatchObject([{ agent: 'b', paths: ['src'] }]);
  await b('tickets/update', { ticket: 'k', paths: ['src', 'docs'] });
  await b('tickets/take', { ticket: 'k' });
  expect(await claims()).toMatchObject([{ agent: 'b', paths: ['src', 'docs'] }]);
});
