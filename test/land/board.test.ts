import { expect, test } from 'vitest';
import { issue } from '../access/guarded.js';
import { pending, refusalOf } from '../support/calls.js';
import { ownActor } from '../support/server.js';

const [ONE, TWO, MAIN] = ['1', '2', 'f'].map((digit) => digit.repeat(40));
const LEASE_MS = 601_000;

/** Ann is doing `first`, and has a commit. `second` depends on it. */
async function board(ann = 'ann') {
  const journal = await ownActor('journal');
  const call = (name, input = {}) =>
    journal.call(name, name.endsWith('/list') ? input : { agent: ann, ...input });
  const tickets = [
    { key: 'first', title: 'First', paths: ['lib'] },
    { key: 'second', title: 'Second', dependsOn: ['first'] },
  ];
  await call('tickets/import', { tickets });
  const { claim } = await call('tickets/take');
  const record = (work) => call('tickets/record', { ticket: 'first', work });
  await record({ branch: 'ann', commit: ONE });
  const lock = { agent: 'worker', locks: ['land:here'], ttlSeconds: 100_000 };
  const { fence } = (await call('claims/acquire', lock)).claim;
  return {
    journal,
    call,
    claim,
    record,
    first: async () => (await call('tickets/list', { ticket: 'first' })).tickets[0],
    ask: async (more = {}) =>
      (await call('reviews/request', { subject: 's', ticket: 'first', ...more })).review.id,
    queue: async () => (await call('landings/request', { ticket: 'first' })).landing.id,
    report: (landing, input) =>
      call('landings/report', { agent: 'worker', clone: 'here', fence, landing, ...input }),
    codeOf: async (name, input) => (await refusalOf(call(name, input))).code,
    news: async (agent) => (await call('inbox/take', { agent })).signals.map(({ kind }) => kind),
  };
}

test('a ticket is not done while its work is off main, unless by force', async () => {
  const { call, record, first, ask, codeOf } = await board();
  const done = { ticket: 'first', status: 'done' };
  expect(await refusalOf(call('tickets/update', done))).toMatchObject({ status: 409 });
  await call('tickets/import', { tickets: [{ key: 'first', title: 'First', status: 'done' }] });
  await record({ branch: 'ann', uncommitted: ['lib/a.ts'] });
  expect(await codeOf('tickets/update', done)).toBe('not_landed');
  await record(null);
  expect(await first()).toMatchObject({ status: 'doing', version: 2 });

  const review = await ask({ commit: ONE });
  await call('reviews/answer', { agent: 'bob', review, verdict: 'changes' });
  expect(await codeOf('tickets/update', done)).toBe('not_landed');
  expect((await call('tickets/update', { ...done, force: true })).ticket.status).toBe('done');
});

test('landing finishes the ticket, frees its paths and wakes a taker, in one transaction', async () => {
  const { journal, call, queue, report, news } = await board();
  const landing = await queue();
  expect(await queue()).toBe(landing);
  expect(await call('tickets/take', { agent: 'bob' })).toEqual({ ticket: null, toCome: true });
  await journal.crash();
  const taking = call('tickets/take', { agent: 'bob', waitSeconds: 45 });
  await report(landing, { state: 'landed', landedAs: MAIN });
  expect(await taking).toMatchObject({
    ticket: { key: 'second' },
    buildsOn: [{ ticket: 'first', commit: ONE }],
  });

  const { events } = await call('events/list', { limit: 100 });
  const { tx } = events.find(({ kind }) => kind === 'landing.landed');
  expect(events.filter((event) => event.tx === tx)).toMatchObject([
    { kind: 'landing.landed' },
    { kind: 'ticket.updated', data: { status: 'done', work: { commit: ONE, landedAs: MAIN } } },
    { kind: 'claim.released' },
  ]);
  expect(await news('ann')).toEqual(['landing.landed']);
  await call('tickets/update', { agent: 'bob', ticket: 'second', status: 'done' });
  expect(await call('tickets/take')).toEqual({ ticket: null, toCome: false });
});

test('a take waits for a ticket that it names, until its time is up', async () => {
  const { journal, call } = await board();
  const input = { agent: 'bob', ticket: 'second', waitSeconds: 5 };
  const inVain = pending(call('tickets/take', input));
  await journal.clock.advance(6_000);
  expect(await inVain.ended).toEqual({ ticket: null, toCome: true });
  const taking = call('tickets/take', input);
  await call('tickets/update', { ticket: 'first', status: 'done', force: true });
  expect((await taking).ticket).toMatchObject({ assignee: 'bob' });
});

test('a ticket in review outlives its agent, and "changes" then gives it to the next', async () => {
  const { journal, call, first, ask, codeOf } = await board();
  const review = await ask();
  await journal.clock.advance(2 * LEASE_MS);
  expect(await first()).toMatchObject({ status: 'review', assignee: 'ann' });
  expect(await codeOf('claims/acquire', { agent: 'bob', paths: ['lib'] })).toBe('claim_conflict');

  await call('reviews/answer', { agent: 'cat', review, verdict: 'changes', note: 'Test it' });
  const work = { branch: 'ann', commit: ONE };
  expect(await call('tickets/take', { agent: 'bob' })).toMatchObject({
    ticket: { work, attempts: [{ agent: 'ann', reason: 'cat asked for changes: Test it', work }] },
    reviews: [{ id: review, commit: ONE, note: 'Test it' }],
  });
});

test('work comes back to an agent that is still there, and to the queue when that dies', async () => {
  const { journal, call, claim, first, queue, report, news } = await board();
  const landing = await queue();
  await journal.clock.advance(LEASE_MS);
  await call('claims/renew', { claims: [claim.id] });
  await report(landing, { state: 'returned', cause: 'check', reason: 'red', output: '1 failed' });
  expect(await first()).toMatchObject({ status: 'doing', assignee: 'ann', failures: 1 });
  expect(await news('ann')).toEqual(['landing.returned']);

  await journal.clock.advance(LEASE_MS);
  const { ticket } = await call('tickets/take', { agent: 'bob' });
  expect(ticket.attempts.map(({ cause }) => cause)).toEqual(['check', 'abandoned']);
  const held = { agent: 'bob', ticket: 'first', status: 'todo', reason: 'Stuck', hold: 'Help' };
  expect((await call('tickets/update', held)).ticket.failures).toBe(3);
  await call('tickets/update', { ticket: 'first', hold: null });
  expect((await first()).failures).toBeUndefined();
});

test('a ticket that came back with its work keeps new work off its paths', async () => {
  const { call, codeOf } = await board();
  const tickets = [{ key: 'new', title: 'New', paths: ['lib/a.ts'], priority: 0 }];
  await call('tickets/import', { tickets });
  await call('tickets/update', { ticket: 'first', status: 'todo' });
  const ready = async () =>
    (await call('tickets/list', { ready: true })).tickets.map(({ key }) => key);
  expect(await ready()).toEqual(['first']);
  expect(await codeOf('tickets/take', { ticket: 'new' })).toBe('claim_conflict');
  await call('tickets/update', { ticket: 'first', hold: 'For a person' });
  expect(await ready()).toEqual(['new']);
  await call('tickets/update', { ticket: 'first', hold: null });
  expect((await call('tickets/take', { agent: 'bob' })).ticket.key).toBe('first');
});

test('an approval is of one commit, by somebody else', async () => {
  const { call, record, first, ask, queue, codeOf } = await board('a1@7d1421');
  expect(await codeOf('reviews/request', { subject: 's', commit: 'HEAD' })).toBe('invalid');
  const approval = { review: await ask(), verdict: 'approve' };
  for (const agent of ['a1', 'a1@7d1421', 'a1@7d1421/sub']) {
    expect(await codeOf('reviews/answer', { ...approval, agent })).toBe('forbidden');
  }
  await call('reviews/answer', { ...approval, agent: 'a1@7d1421-2' });
  await record({ branch: 'ann', commit: TWO });
  expect((await call('reviews/list')).reviews).toMatchObject([{ commit: ONE, stale: true }]);
  expect((await first()).status).toBe('doing');

  // Nor does it help to have another ask.
  const review = await ask({ agent: 'friend' });
  await call('reviews/answer', { review, verdict: 'approve' });
  await queue();
  expect((await call('landings/list')).landings).toMatchObject([{ commit: TWO, approvals: [] }]);
});

test("only the lock's holder reports, and what has passed is not withdrawn under it", async () => {
  const { call, queue, report, codeOf } = await board();
  const landing = await queue();
  for (const wrong of [{ fence: 1 }, { clone: 'there' }, { agent: 'bob' }]) {
    const refusal = await refusalOf(report(landing, { state: 'landed', landedAs: MAIN, ...wrong }));
    expect(refusal.code).toBe('not_holder');
  }
  expect(await codeOf('landings/withdraw', { agent: 'bob', landing })).toBe('not_holder');
  await report(landing, { state: 'checking', candidate: MAIN });
  expect(await codeOf('landings/withdraw', { landing })).toBe('version_conflict');

  // If main did not move after all, it must not get another chance.
  await call('tickets/remove', { ticket: 'first' });
  expect((await report(landing, { state: 'checking' })).landing).toMatchObject({
    state: 'withdrawn',
    reason: 'its ticket was removed',
  });
});

test('a rejected commit does not land, even if the verdict came after it had passed', async () => {
  const { call, ask, queue, report, first } = await board();
  const [review, landing] = [await ask(), await queue()];
  await report(landing, { state: 'checking', candidate: MAIN });
  await call('reviews/answer', { agent: 'bob', review, verdict: 'changes' });
  const returned = { landing: { state: 'returned', cause: 'changes' } };
  expect(await report(landing, { state: 'checking' })).toMatchObject(returned);
  expect(await first()).toMatchObject({ status: 'doing', attempts: [{ cause: 'changes' }] });
  expect(await report(await queue(), { state: 'checking' })).toMatchObject(returned);
});

test('whoever has taken over a queued ticket hears that it came back', async () => {
  const { call, queue, report, news } = await board();
  const landing = await queue();
  const { handover } = await call('handovers/publish', { ticket: 'first', note: 'Queued' });
  await call('handovers/take', { agent: 'bob', handover: handover.id });
  await report(landing, { state: 'returned', cause: 'check', reason: 'red' });
  expect(await news('bob')).toEqual(['ticket.updated']);
});

test('what is for anyone is offered to one idle agent at a time, and to each once', async () => {
  const { journal, call, ask, news } = await board();
  const offer = async (agent) => {
    await call('offers/take', { agent });
    return news(agent);
  };
  await ask();
  await call('messages/send', { text: 'Which port?', ask: true });
  expect(await offer('ann')).toEqual([]);
  expect([await offer('bob'), await offer('cat')]).toEqual([['offer.question'], ['offer.review']]);
  expect(await offer('bob')).toEqual([]);
  await journal.clock.advance(121_000);
  expect([await offer('bob'), await offer('bob')]).toEqual([['offer.review'], []]);

  const waiting = call('offers/take', { agent: 'bob', waitSeconds: 45 });
  const { ticket } = await call('tickets/create', { title: 'Third' });
  expect(await waiting).toEqual({ offered: ticket.id });
});

test("a token that is held to some names finishes no other's ticket", async () => {
  const gateway = await ownActor('gateway');
  const tokenOf = (agent) => issue(gateway, { role: 'write', agents: [agent] }, 'shop');
  const [ann, bob] = [await tokenOf('ann'), await tokenOf('bob')];
  await ann.call('tickets/import', { agent: 'ann', tickets: [{ key: 'first', title: 'First' }] });
  await ann.call('tickets/take', { agent: 'ann' });
  const record = { ticket: 'first', work: { branch: 'ann', commit: ONE } };
  await ann.call('tickets/record', { agent: 'ann', ...record });
  const settle = { ticket: 'first', commit: ONE, landedAs: MAIN };
  for (const [name, input] of Object.entries({ record, settle })) {
    const asBob = bob.call(`tickets/${name}`, { agent: 'bob', ...input });
    await expect(asBob).rejects.toThrow('not_holder');
  }
  const { ticket } = await ann.call('tickets/settle', { agent: 'ann', ...settle });
  expect(ticket.status).toBe('done');
});
