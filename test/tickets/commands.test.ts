import { expect, test } from 'vitest';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor } from '../support/server.js';

async function startTickets() {
  const journal = await ownActor('journal');
  const write = (name) => (input) => journal.call(`tickets/${name}`, { agent: 'a', ...input });
  return {
    journal,
    create: async (title, input) => (await write('create')({ title, ...input })).ticket.id,
    update: async (ticket, input) => (await write('update')({ ticket, ...input })).ticket,
    take: write('take'),
    remove: write('remove'),
    load: (tickets) => write('import')({ tickets }),
    list: async (input) => (await journal.call('tickets/list', input)).tickets,
    claims: async () => (await journal.call('claims/list')).claims,
  };
}

test('a ticket starts as todo, priority 2, version 1, and a stale version is refused', async () => {
  const { create, update, list } = await startTickets();
  const id = await create('t');
  expect(await list()).toMatchObject([
    { id, title: 't', status: 'todo', priority: 2, paths: [], dependsOn: [], version: 1 },
  ]);
  expect((await update(id, { ifVersion: 1, body: 'first' })).version).toBe(2);
  const refusal = await refusalOf(update(id, { ifVersion: 1, body: 'second' }));
  expect(refusal).toMatchObject({ status: 409, code: 'version_conflict' });
  expect(await update(id, { body: 'first' })).toMatchObject({ version: 2, body: 'first' });
});

test('take gives the lowest priority, then the oldest, of those that are ready', async () => {
  const { journal, create, update, take, list } = await startTickets();
  await journal.call('claims/acquire', { agent: 'other', paths: ['held'] });
  const late = await create('late', { priority: 3 });
  await create('blocked', { priority: 0, dependsOn: [late] });
  await create('held', { priority: 0, paths: ['held/a.ts'] });
  await create('finished', { priority: 0, status: 'done' });
  await update(await create('assigned', { priority: 0 }), { assignee: 'other' });
  // Enough of them that their ids grow longer.
  const usual = upTo(40).map(String);
  await Promise.all(usual.map((title) => create(title)));
  await create('urgent', { priority: -1 });
  expect(await list({ ready: true })).toHaveLength(42);

  const taken = await Promise.all(upTo(43).map(() => take()));
  expect(taken.map(({ ticket }) => ticket?.title)).toEqual(['urgent', ...usual, 'late', undefined]);
  await update(late, { status: 'done' });
  expect((await take()).ticket.title).toBe('blocked');
});

test.each(['by name', 'as the next'])('of eight agents that take %s, one wins', async (way) => {
  const { create, take, claims } = await startTickets();
  const id = await create('t', { paths: ['src'] });
  const ticket = way === 'by name' ? id : undefined;
  const takes = upTo(8).map((at) => take({ agent: `a${at}`, ticket }).catch(({ code }) => code));
  const [won, ...lost] = await Promise.all(takes);
  expect(won.ticket).toMatchObject({ status: 'doing', assignee: 'a1' });
  expect(lost).toEqual(Array(7).fill(ticket ? 'not_holder' : { ticket: null, toCome: true }));
  expect(await claims()).toEqual([won.claim]);
});

test('the claim comes in the transaction of the take, lasts through review and ends with done', async () => {
  const { journal, create, update, take, claims } = await startTickets();
  const id = await create('t', { paths: ['./src/'] });
  await take();
  await update(id, { status: 'review' });
  expect(await claims()).toMatchObject([{ agent: 'a', paths: ['src'], intent: 't' }]);
  await update(id, { status: 'done' });
  const { events } = await journal.call('events/list');
  expect(events.map(({ tx, kind }) => `${tx} ${kind}`)).toEqual([
    '1 ticket.created',
    '2 ticket.updated',
    '2 claim.granted',
    '3 ticket.updated',
    '4 ticket.updated',
    '4 claim.released',
  ]);
});

test('a ticket whose paths are held is not taken by name either', async () => {
  const { journal, create, take, list } = await startTickets();
  await journal.call('claims/acquire', { agent: 'other', paths: ['src'] });
  const ticket = await create('t', { paths: ['src/a.ts'] });
  expect((await refusalOf(take({ ticket }))).code).toBe('claim_conflict');
  expect(await list()).toMatchObject([{ status: 'todo', version: 1 }]);
});

test('a lapsed lease makes the ticket ready again', async () => {
  const { journal, create, take, list } = await startTickets();
  await create('t', { paths: ['src'] });
  await take();
  await journal.clock.advance(600_000);
  const [ticket] = await list({ ready: true });
  expect([ticket.status, ticket.assignee]).toEqual(['todo', undefined]);
  expect((await take({ agent: 'b' })).claim.agent).toBe('b');
});

test("only force moves or reassigns another agent's ticket", async () => {
  const { create, update, take, claims } = await startTickets();
  const id = await create('t', { paths: ['src'] });
  await take({ agent: 'holder' });
  for (const change of [{ status: 'done' }, { assignee: 'a' }, { assignee: null }]) {
    expect((await refusalOf(update(id, change))).code).toBe('not_holder');
  }
  expect((await update(id, { priority: 1, status: 'doing' })).priority).toBe(1);
  expect((await update(id, { status: 'todo', force: true })).assignee).toBeUndefined();
  expect(await claims()).toEqual([]);
});

test('a cycle is refused, and a removal frees those that depended on it', async () => {
  const { create, update, remove, list } = await startTickets();
  const first = await create('first');
  const second = await create('second', { dependsOn: [first] });
  const third = await create('third', { dependsOn: [second] });
  for (const dependsOn of [[first], [third]]) {
    expect((await refusalOf(update(first, { dependsOn }))).details.field).toBe('dependsOn');
  }
  expect((await refusalOf(create('t', { dependsOn: ['none'] }))).code).toBe('not_found');
  await remove({ ticket: first });
  expect(await list({ ready: true })).toMatchObject([{ id: second, dependsOn: [] }]);
});

test('importing twice makes no duplicates, and takes no work from anybody', async () => {
  const { journal, load, take, list } = await startTickets();
  const rows = [
    { key: '#2', title: 'second', dependsOn: ['#1'] },
    { key: '#1', title: 'first', status: 'todo' },
  ];
  expect(await load(rows)).toEqual({ created: 2, updated: 0 });
  expect((await journal.call('events/list')).events.map(({ tx }) => tx)).toEqual([1, 1]);
  const { ticket } = await take();
  expect(await load([rows[1], { ...rows[0], title: 'renamed' }])).toEqual({
    created: 0,
    updated: 2,
  });
  expect(await list()).toMatchObject([{ title: 'renamed', dependsOn: [ticket.id] }, ticket]);
});

test.each([
  [{ key: 'b' }, 'tickets[1].title'],
  [{ key: 'a', title: 't' }, 'tickets[1].key'],
  [{ key: 'b', title: 't', paths: ['../x'] }, 'tickets[1].paths[0]'],
  [{ key: 'b', title: 't', dependsOn: ['c'] }, 'tickets[1].dependsOn'],
  [{ key: 'b', title: 't', dependsOn: ['b'] }, 'tickets[1].dependsOn'],
])('the bad row %j is named by its place, and nothing is imported', async (row, field) => {
  const { load, list } = await startTickets();
  const refusal = await refusalOf(load([{ key: 'a', title: 'good' }, row]));
  expect(refusal).toMatchObject({ code: 'invalid', details: { field } });
  expect(await list()).toEqual([]);
});

test('a list goes on after a ticket that has been removed', async () => {
  const { journal, create, remove } = await startTickets();
  const ids = await Promise.all(upTo(4).map((at) => create(`t${at}`)));
  const { next } = await journal.call('tickets/list', { limit: 2 });
  await remove({ ticket: ids[1] });
  const rest = await journal.call('tickets/list', { limit: 2, after: next });
  expect([rest.tickets.map(({ id }) => id), rest.next]).toEqual([ids.slice(2), undefined]);
});
