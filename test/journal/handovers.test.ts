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

test('nothing moves if a claim meets one that stays behind, or has ended', async () => {
  const { journal, giver, taker, claim, publish } = await atWork();
  const staying = (await giver('claims/acquire', { paths: ['src/a.ts'] })).claim;
  const handover = await publish();
  const refusal = () => refusalOf(taker('handovers/take', { handover }));
  expect(await refusal()).toMatchObject({
    code: 'claim_conflict',
    details: { holders: [staying] },
  });
  await giver('claims/release', { claim: staying.id });
  await giver('claims/release', { claim: claim.id });
  expect((await refusal()).code).toBe('claim_conflict');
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
