import { expect, test } from 'vitest';
import { LIMITS, TIMES } from '../../src/protocol/limits.js';
import { pending, upTo } from '../support/calls.js';
import { temporaryFolder } from '../support/server.js';
import { ownJournal } from './journal.js';

const pings = (count, to) =>
  upTo(count).map((index) => ({ kind: 'app.ping', summary: String(index), to }));

test("news is given once, and a client's name reaches each of its agents but the writer", async () => {
  const { send, news, clock } = await ownJournal();
  await send('auth@1', 'All', { to: ['auth'] });
  await send('ann', 'Twice named', { to: ['auth', 'auth@2'] });
  await send('ann', 'Another', { to: ['author'] });
  expect(await news('auth@1')).toEqual(['Twice named']);
  const racing = await Promise.all([news('auth@2'), news('auth@2')]);
  expect(racing).toEqual([['All', 'Twice named'], []]);
  expect(await news('auth@3')).toEqual(['All', 'Twice named']);

  await clock.advance(TIMES.sharedNewsMs + 1);
  await send('ann', 'Today', { to: ['auth'] });
  expect(await news('auth@4')).toEqual(['Today']);
  expect(await news('author')).toEqual(['Another']);
});

test('what is unread outlives a crash and the pruning of its event, and so does what is read', async () => {
  const journal = await ownJournal({ data: temporaryFolder(), retainMs: 1_000 });
  const { call, as, send, news } = journal;
  for (const text of ['Read', 'Unread']) await send('ann', text, { to: ['bob'] });
  await journal.clock.advance(4_000);
  await news('bob', { limit: 1 });
  await journal.crash();
  expect((await call('events/list')).events).toMatchObject([{ kind: 'inbox.read' }]);

  const take = () => as('bob')('inbox/take', { requestId: 'r' });
  expect((await take()).signals).toMatchObject([{ summary: 'Unread' }]);
  expect((await take()).signals, 'a repeat of the request').toHaveLength(1);
  expect(await news('bob')).toEqual([]);
});

test('a verdict has its id and its note, and a request that has ended is no news', async () => {
  const { call, as, news } = await ownJournal();
  const { review } = await as('ann')('reviews/request', { subject: 'Cart', reviewer: 'bob' });
  const { handover } = await as('ann')('handovers/publish', { note: 'Yours', to: 'bob' });
  expect(await call('inbox/list', { for: 'bob@x' })).toMatchObject({
    unread: 2,
    open: {
      reviews: { count: 1, first: [{ id: review.id, agent: 'ann', summary: 'Cart' }] },
      handovers: { count: 1, first: [{ id: handover.id }] },
    },
  });
  await as('bob@x')('reviews/answer', { review: review.id, verdict: 'changes', note: 'No tests' });
  expect(await news('bob@y')).toEqual(['Yours']);
  expect((await call('inbox/list', { for: 'bob@x' })).open.reviews.count).toBe(0);
  expect((await as('ann')('inbox/take')).signals).toMatchObject([
    { kind: 'review.answered', summary: 'changes: Cart', subject: review.id, note: 'No tests' },
  ]);
});

test('a wait ends at its own news or its time, and an empty one writes nothing', async () => {
  const { call, send, news, clock } = await ownJournal();
  const waitSeconds = 10;
  const [bob, cy] = ['bob@x', 'cy'].map((agent) => pending(news(agent, { waitSeconds })));
  const looking = call('inbox/list', { for: 'bob@x', waitSeconds });
  const picky = pending(news('bob@y', { waitSeconds, kinds: 'review.*' }));
  await send('ann', 'Wake up', { to: ['bob'] });
  expect(await bob.ended).toEqual(['Wake up']);
  expect((await looking).signals).toHaveLength(1);
  expect([cy.outcome, picky.outcome]).toEqual([undefined, undefined]);

  await clock.advance(waitSeconds * 1_000);
  expect([await cy.ended, await picky.ended]).toEqual([[], []]);
  expect((await call('events/list')).events).toHaveLength(2);
});

test.each([false, true])(
  'an agent whose wait has ended is told of its turn (restart: %s)',
  async (crashes) => {
    const journal = await ownJournal({ data: temporaryFolder() });
    const { call, as, clock } = journal;
    const locks = ['merge:main'];
    await as('ann')('claims/acquire', { locks });
    for (const [index, agent] of ['bob', 'cy'].entries()) {
      pending(as(agent)('claims/acquire', { locks, waitSeconds: 1 }));
      await expect
        .poll(async () => (await call('inbox/list', { for: 'ann' })).open.waiting.count)
        .toBe(index + 1);
    }
    await clock.advance(1_000);
    if (crashes) await journal.crash();

    for (const [holder, next] of [
      ['ann', 'bob'],
      ['bob', 'cy'],
    ]) {
      expect((await call('inbox/list', { for: next, kinds: 'wait.turn' })).signals).toEqual([]);
      await as(holder)('claims/release');
      const { signals } = await call('inbox/list', { for: next, waitSeconds: 45 });
      expect(signals).toMatchObject([{ kind: 'wait.turn', summary: 'merge:main' }]);
      await as(next)('claims/acquire', { locks });
      expect((await call('inbox/list', { for: next })).unread).toBe(0);
    }
  },
);

test("to follow another's inbox leaves it unread for its owner", async () => {
  const { send, news } = await ownJournal();
  await send('ann', 'Hello', { to: ['bob@x'] });
  expect(await news('spy', { for: 'bob@x' })).toEqual(['Hello']);
  expect(await news('spy', { for: 'bob@x' })).toEqual([]);
  expect(await news('bob@x')).toEqual(['Hello']);
});

test("a flooded inbox keeps its newest and its messages, says what it lacks, and pushes nothing out of another's", async () => {
  const { call, as, send, news } = await ownJournal();
  await send('ann', 'Quiet', { to: ['cy'] });
  await send('ann', 'Early', { to: ['bob'] });
  await as('ann')('events/append', { events: pings(LIMITS.newsPerName + 2, 'bob') });
  expect(await news('bob', { limit: 2 })).toEqual([
    'Early',
    'unread signals were dropped for lack of room: 2, the last app.ping',
  ]);
  const page = await call('inbox/list', { for: 'bob', limit: 10_000 });
  expect([page.unread, page.signals[0].summary]).toEqual([LIMITS.newsPerName, '3']);
  expect(JSON.stringify(page.signals).length).toBeLessThan(LIMITS.newsBytes + 1_000);
  const { signals } = await call('inbox/list', { for: 'bob', after: page.next });
  expect(Number(signals[0].summary)).toBe(3 + page.signals.length);
  expect(await news('cy')).toEqual(['Quiet']);
});

test('news for many reaches each of them once, and nobody else', async () => {
  const { send, news } = await ownJournal();
  await send('auth@1', 'All', { to: ['a@1', 'b', 'auth', ...upTo(10).map(String)] });
  const readers = { 'a@1': 1, 'a@2': 0, 'b@1': 1, 'auth@1': 0, 'auth@2': 1, e: 0 };
  for (const [agent, count] of Object.entries(readers)) {
    expect([await news(agent), await news(agent)].flat(), agent).toHaveLength(count);
  }
});

test('a removed project takes its inboxes along', async () => {
  const { call, as, send, news } = await ownJournal();
  await send('ann', 'Gone?', { to: ['bob'], ask: true });
  await as('ann')('projects/remove', { project: 'default' });
  expect(await news('bob')).toEqual([]);
  expect((await call('messages/list')).messages).toEqual([]);
});

test('an answer to a subagent reaches its parent too', async () => {
  const { as, send, news } = await ownJournal();
  const question = await send('a@1/sub', 'Why?', { ask: true });
  const { review } = await as('a@1/sub')('reviews/request', { subject: 'Cart' });
  await send('bob', 'Because', { replyTo: question.id });
  await as('bob')('reviews/answer', { review: review.id, verdict: 'approve' });
  expect(await news('a@1')).toEqual(['Because', 'approve: Cart']);
});
