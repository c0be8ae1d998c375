import { expect, test } from 'vitest';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor } from '../support/server.js';

async function atWork() {
  const journal = await ownActor('journal');
  const as = (agent) => (name, input) => journal.call(name, { agent, ...input });
  const [giver, taker] = [as('giver'), as('taker')];
  await giver('tickets/create', { title: 't', paths: ['src'] });
  const { ticket, claim } = await giver('tickets/take');
  const publish = async (input) =>
    (await giver('handovers/publish', { note: 'n', ticket: ticket.id, ...input })).handover.id;
  return { journal, as, giver, taker, ticket, claim, publish };
}

test('taking moves the ticket and the claims in one transaction, with new fences', async () => {
  const { journal, giver, taker, ticket, claim, publish } = await atWork();
  const lock = (await giver('claims/acquire', { locks: ['port:3000'] })).claim;
  const handover = await publish({ claims: [lock.id], to: 'taker' });
  const { lastOffset: after } = await journal.call('events/list');

  const taken = await taker('handovers/take', { handover });
  expect(taken.ticket).toMatchObject({ id: ticket.id, assignee: 'taker', status: 'doing' });
  expect(taken.claims.map(({ id, agent }) => [id, agent])).toEqual([
    [lock.id, 'taker'],
    [claim.id, 'taker'],
  ]);
  for (const { fence } of taken.claims) expect(fence).toBeGreaterThan(lock.fence);
  const { events } = await journal.call('events/list', { after });
  expect(new Set(events.map(({ tx }) => tx)).size).toBe(1);
  expect((await journal.call('handovers/list', { ticket: ticket.id })).handovers).toMatchObject([
    { note: 'n', state: 'taken', takenBy: 'taker' },
  ]);
});

test("the old holder's writes are refused from then on", async () => {
  const { giver, taker, ticket, claim, publish } = await atWork();
  await taker('handovers/take', { handover: await publish() });
  for (const [name, input] of [
    ['claims/renew', { claims: [claim.id] }],
    ['claims/release', { claim: claim.id }],
    ['claims/check', { files: [], fence: claim.fence }],
    ['tickets/update', { ticket: ticket.id, status: 'done' }],
    ['tickets/update', { ticket: ticket.id, progress: 0.9 }],
    ['tickets/take', { ticket: ticket.id }],
    ['tickets/remove', { ticket: ticket.id }],
    ['handovers/publish', { ticket: ticket.id, note: 'again' }],
  ]) {
    expect([name, (await refusalOf(giver(name, input))).code]).toEqual([name, 'not_holder']);
  }
  await taker('tickets/update', { ticket: ticket.id, status: 'done' });
  expect((await giver('claims/check', { files: ['src/a.ts'] })).blocked).toEqual([]);
});

test('one of eight takers wins, and a handover for somebody is theirs alone', async () => {
  const { as, giver, taker, publish } = await atWork();
  const personal = (await giver('handovers/publish', { note: 'n', to: 'friend' })).handover.id;
  expect((await refusalOf(taker('handovers/take', { handover: personal }))).code).toBe(
    'not_holder',
  );
  const handover = await publish();
  const takes = upTo(8).map((at) => as(`agent-${at}`)('handovers/take', { handover }));
  const outcomes = await Promise.allSettled(takes);
  expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
});

test('nothing moves if a claim meets one that stays behind', async () => {
  const { journal, giver, taker, publish } = await atWork();
  const staying = (await giver('claims/acquire', { paths: ['src/a.ts'] })).claim;
  const handover = await publish();
  const refusal = () => refusalOf(taker('handovers/take', { handover }));
  expect(await refusal()).toMatchObject({
    code: 'claim_conflict',
    details: { holders: [staying] },
  });
  expect((await journal.call('tickets/list')).tickets).toMatchObject([{ assignee: 'giver' }]);
  expect((await journal.call('handovers/list')).handovers).toMatchObject([{ state: 'open' }]);
});

test("a ticket's claim that is handed over alone is no longer the ticket's", async () => {
  const { journal, giver, taker, ticket, claim, publish } = await atWork();
  await taker('handovers/take', {
    handover: await publish({ ticket: undefined, claims: [claim.id] }),
  });
  await giver('tickets/update', { ticket: ticket.id, status: 'done' });
  expect((await journal.call('claims/list')).claims).toMatchObject([
    { id: claim.id, agent: 'taker' },
  ]);
});

test('a late taker gets the ticket, and new claims of what is free', async () => {
  const { journal, as, giver, ticket, claim, publish } = await atWork();
  const others = await Promise.all(
    ['port:1', 'port:2'].map((lock) => giver('claims/acquire', { locks: [lock] })),
  );
  const handover = await publish({ to: 'ada', claims: others.map(({ claim }) => claim.id) });
  await journal.clock.advance(600_000);
  await as('other')('claims/acquire', { locks: ['port:2'] });

  const taken = await as('ada@laptop')('handovers/take', { handover, person: true });
  expect(taken).toMatchObject({
    ticket: { status: 'doing', assignee: 'ada@laptop' },
    claims: [{ paths: ['src'], ticket: ticket.id }, { locks: ['port:1'] }],
    unclaimed: ['port:2'],
  });
  expect(taken.claims[0].fence).toBeGreaterThan(claim.fence);
  await journal.clock.advance(600_000);
  expect((await journal.call('tickets/list')).tickets).toMatchObject([{ assignee: 'ada@laptop' }]);
});

test('whoever takes an abandoned ticket gets the note, and a handover to another is dead', async () => {
  const { journal, as, taker, publish } = await atWork();
  const personal = await publish({ to: 'friend' });
  await publish({ note: 'Half done' });
  await journal.clock.advance(600_000);
  expect((await taker('tickets/take')).handover).toMatchObject({ note: 'Half done' });
  expect((await journal.call('handovers/list')).handovers).toMatchObject([
    { state: 'open', dead: 'reassigned' },
    { state: 'taken', takenBy: 'taker' },
  ]);
  const refusal = await refusalOf(as('friend')('handovers/take', { handover: personal }));
  expect(refusal.code).toBe('not_holder');
});

test('the lease of a ticket without paths passes to its taker, unless that wants none', async () => {
  const { journal, as } = await atWork();
  const { id } = (await as('a')('tickets/create', { title: 'no paths' })).ticket;
  await as('a')('tickets/take', { ticket: id, lease: true });
  const pass = async (from, to, input) => {
    const { handover } = await as(from)('handovers/publish', { note: 'n', ticket: id });
    return (await as(to)('handovers/take', { handover: handover.id, ...input })).claims;
  };
  expect(await pass('a', 'b')).toMatchObject([{ agent: 'b', ticket: id }]);
  expect(await pass('b', 'script', { lease: false })).toEqual([]);
  await journal.clock.advance(600_000);
  const { tickets } = await journal.call('tickets/list', { ticket: id });
  expect(tickets).toMatchObject([{ status: 'doing', assignee: 'script' }]);
});
