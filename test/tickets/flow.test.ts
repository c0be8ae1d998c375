import { expect, test } from 'vitest';
import { pending, refusalOf, upTo } from '../support/calls.js';
import { ownActor } from '../support/server.js';

async function start() {
  const server = await ownActor('journal');
  const as = (agent) => (name, input) => server.call(name, { agent, ...input });
  const lead = as('lead');
  return {
    server,
    as,
    lead,
    load: (...tickets) =>
      lead('tickets/import', { tickets: tickets.map((row) => ({ title: row.key, ...row })) }),
    ticket: async (ticket) => (await server.call('tickets/list', { ticket })).tickets[0],
    keys: async (input) => (await server.call('tickets/list', input)).tickets.map(({ key }) => key),
    news: async (agent) => (await server.call('inbox/take', { agent })).signals,
  };
}

test("a lease brings back a dead agent's ticket, and nobody else loses one", async () => {
  const { server, as, load, ticket } = await start();
  await load({ key: 'leased' }, { key: 'plain' }, { key: 'mine', paths: ['src'] });
  await as('dead')('tickets/take', { ticket: 'leased', lease: true, ttlSeconds: 1 });
  expect(
    (await as('script')('tickets/take', { ticket: 'plain', lease: false })).claim,
  ).toBeUndefined();
  await as('ada')('tickets/take', { ticket: 'mine', person: true, ttlSeconds: 1 });

  await server.clock.advance(900);
  await server.crash();
  await server.clock.advance(900);
  expect(await ticket('leased')).toMatchObject({ status: 'doing', assignee: 'dead' });
  await server.clock.advance(100);
  expect(await ticket('leased')).toMatchObject({ status: 'todo', abandonedBy: 'dead' });
  expect(await ticket('plain')).toMatchObject({ status: 'doing', assignee: 'script' });
  expect(await ticket('mine')).toMatchObject({ status: 'doing', assignee: 'ada', person: true });
  const next = (await as('b')('tickets/take')).ticket;
  expect([next.key, next.abandonedBy]).toEqual(['leased', undefined]);
  const reassigned = await as('ada')('tickets/update', { ticket: 'mine', assignee: 'b' });
  expect(reassigned.ticket.person).toBeUndefined();
});

test('an assignee is told when its ticket is ready, and gets it before a more urgent one', async () => {
  const { as, lead, load, keys, news } = await start();
  await load(
    { key: 'one' },
    { key: 'two' },
    { key: 'urgent', priority: 0 },
    { key: 'last', dependsOn: ['one', 'two'] },
  );
  await lead('tickets/update', { ticket: 'last', assignee: 'auth' });
  expect(await keys({ assignee: 'auth@3fa1c2' })).toEqual(['last']);
  await news('auth@3fa1c2');
  await lead('tickets/update', { ticket: 'one', status: 'done' });
  expect(await news('auth@3fa1c2')).toEqual([]);
  await lead('tickets/remove', { ticket: 'two' });
  expect(await news('auth@3fa1c2')).toMatchObject([
    { kind: 'assignment.ready', summary: 'last (last) can be taken now' },
  ]);
  const { ticket } = await as('auth@3fa1c2')('tickets/take');
  expect(ticket).toMatchObject({ key: 'last', assignee: 'auth@3fa1c2' });
  expect(await keys({ assignee: 'auth' })).toEqual(['last']);
});

test('an assignee that finds its paths held is told when the last claim in the way ends', async () => {
  const { server, as, lead, news } = await start();
  await lead('tickets/create', { title: 'T', paths: ['src'], assignee: 'b' });
  for (const agent of ['x', 'y']) await as(agent)('claims/acquire', { files: [`src/${agent}`] });
  expect((await as('b')('tickets/take')).ticket).toBeNull();
  const kindsAfterRelease = async (agent) => {
    await as(agent)('claims/release');
    await server.clock.advance(0);
    return (await news('b')).map(({ kind }) => kind);
  };
  expect(await kindsAfterRelease('y')).toEqual(['ticket.created']);
  await server.crash();
  expect(await kindsAfterRelease('x')).toEqual(['assignment.ready']);
});

test('an assignee that came in vain is told of its free paths after an edit too', async () => {
  const { server, as, lead, news } = await start();
  const { ticket } = await lead('tickets/create', { title: 'T', paths: ['src'], assignee: 'b' });
  await as('x')('claims/acquire', { files: ['src/x'] });
  expect((await as('b')('tickets/take')).ticket).toBeNull();
  await lead('tickets/update', { ticket: ticket.id, priority: 0 });
  await as('x')('claims/release');
  await server.clock.advance(0);
  expect((await news('b')).at(-1).kind).toBe('assignment.ready');
  expect((await as('b')('tickets/take')).ticket.id).toBe(ticket.id);
});

test('a wait for one ticket ends when that ticket is removed', async () => {
  const { server, as, lead, load } = await start();
  await load({ key: 'first' }, { key: 'last', dependsOn: ['first'] });
  const taking = pending(as('b')('tickets/take', { ticket: 'last', waitSeconds: 45 }));
  await server.clock.advance(0);
  await lead('tickets/remove', { ticket: 'last' });
  await server.clock.advance(0);
  await expect.poll(() => taking.outcome).toMatchObject({ code: 'not_found' });
});

test('a name without @ gives nobody the work of an agent that goes by it', async () => {
  const { as, load, keys } = await start();
  await load({ key: 'a' }, { key: 'b' });
  await as('auth')('tickets/take', { ticket: 'a' });
  await as('auth@x')('tickets/take', { ticket: 'b' });
  for (const [name, input] of [
    ['tickets/take', {}],
    ['tickets/update', { status: 'done' }],
  ]) {
    const refusal = await refusalOf(as('auth@x')(name, { ticket: 'a', ...input }));
    expect(refusal.code).toBe('not_holder');
  }
  expect([await keys({ assignee: 'auth' }), await keys({ assignee: 'auth@x' })]).toEqual([
    ['a'],
    ['b'],
  ]);
});

test('take and list are held to a label', async () => {
  const { lead, load, keys } = await start();
  await load(
    { key: 'odd', priority: 0, fields: { labels: 'ui' } },
    { key: 'api', priority: 0, fields: { labels: ['api', 7] } },
    { key: 'ui', fields: { labels: ['api', 'ui', 'ui'] } },
  );
  expect(await keys({ label: 'api', ready: true })).toEqual(['api', 'ui']);
  expect((await lead('tickets/take', { label: 'ui' })).ticket.key).toBe('ui');
  expect((await lead('tickets/take', { label: 'ui' })).ticket).toBeNull();
});

test('an assignee is told of new paths or a new body, and what its claim covers', async () => {
  const { as, lead, load, news } = await start();
  await load({ key: 'k', title: 'T', paths: ['src'] });
  await as('b')('tickets/take');
  await lead('tickets/update', { ticket: 'k', paths: ['src/a.ts'] });
  await load({ key: 'k', title: 'T', body: 'more', paths: ['src/a.ts', 'src2'] });
  await lead('tickets/update', { ticket: 'k', progress: 0.5 });
  await as('b')('tickets/update', { ticket: 'k', body: 'my own' });
  expect((await news('b')).map(({ summary }) => summary)).toEqual([
    'T (k): its paths changed; its claim still covers them',
    'T (k): its body and paths changed; its claim does not cover src2',
  ]);
});

test('an import rewinds no status that the backlog has left alone, and keeps added fields', async () => {
  const { lead, load, ticket } = await start();
  const rows = [
    { key: 'k', status: 'doing', paths: ['src '], fields: { size: 1 } },
    { key: 'open', status: 'todo' },
  ];
  await load(...rows);
  await lead('tickets/update', { ticket: 'k', status: 'done', fields: { size: 1, pr: 7 } });
  await lead('tickets/update', { ticket: 'open', status: 'done' });
  await load({ ...rows[0], fields: { size: 2 } }, rows[1]);
  expect(await ticket('k')).toMatchObject({
    status: 'done',
    paths: ['src'],
    fields: { size: 2, pr: 7 },
  });
  expect((await ticket('open')).status).toBe('done');
  await load({ key: 'k', status: 'todo' });
  expect((await ticket('k')).status).toBe('todo');
});

test('a key names a ticket in every input, and in a cycle', async () => {
  const { server, lead, load, ticket } = await start();
  await load({ key: 'gh-1' }, { key: 'gh-2' });
  const { id } = await ticket('gh-1');
  const updated = await lead('tickets/update', { ticket: 'gh-2', dependsOn: ['gh-1', id] });
  expect(updated.ticket.dependsOn).toEqual([id]);
  const cycle = await refusalOf(lead('tickets/update', { ticket: 'gh-1', dependsOn: ['gh-2'] }));
  expect(cycle.message).toBe('dependsOn: would close the cycle gh-1 → gh-2 → gh-1');
  await lead('reviews/request', { subject: 's', ticket: 'gh-1' });
  await lead('handovers/publish', { note: 'n', ticket: 'gh-1' });
  await lead('messages/send', { text: 't', ticket: 'gh-1' });
  for (const list of ['reviews', 'handovers', 'messages']) {
    const answer = await server.call(`${list}/list`, { ticket: 'gh-1' });
    expect(answer[list]).toMatchObject([{ ticket: id }]);
  }
});

test('a ticket that 1,000 tickets of 1 KB depend on is removed, and never before them', async () => {
  const { server, lead, load, keys } = await start();
  await load({ key: 'base' });
  const rows = upTo(1_000).map((at) => ({
    key: `k${at}`,
    body: 'x'.repeat(1_000),
    dependsOn: ['base'],
  }));
  await load(...rows.slice(0, 500));
  await load(...rows.slice(500));
  const removal = { ticket: 'base', requestId: 'once' };
  await lead('tickets/remove', removal);
  expect(await lead('tickets/remove', removal)).toEqual({});
  expect(await keys({ ready: true, limit: 10_000 })).toHaveLength(1_000);
  const { events } = await server.call('events/list', { after: 1_750, kinds: 'ticket.removed' });
  const { events: last } = await server.call('events/list', { after: 2_001 });
  expect(events).toMatchObject([{ tx: last[0].tx }]);
});

test('an overrule or a forced release is tied to the holder that was shown', async () => {
  const { as, lead, load } = await start();
  await load({ key: 'k', paths: ['src'] });
  const { claim } = await as('a')('tickets/take');
  const { handover } = await as('a')('handovers/publish', { note: 'n', ticket: 'k' });
  await as('b')('handovers/take', { handover: handover.id });
  for (const [name, input] of [
    ['claims/release', { claim: claim.id, ifHolder: 'a' }],
    ['tickets/update', { ticket: 'k', status: 'todo', ifAssignee: 'a' }],
    ['tickets/remove', { ticket: 'k', ifAssignee: null }],
    ['tickets/remove', { ticket: 'k', ifVersion: 2 }],
  ]) {
    const { code } = await refusalOf(lead(name, { ...input, force: true }));
    expect([name, code]).toEqual([name, 'version_conflict']);
  }
  await lead('claims/release', { claim: claim.id, ifHolder: 'b', force: true });
  await lead('tickets/remove', { ticket: 'k', ifAssignee: null });
});
