import { expect, test } from 'vitest';
import { LIMITS } from '../../src/protocol/limits.js';
import { pending, refusalOf, upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { boardsOf } from '../support/views.js';
import { ownJournal } from './journal.js';

const server = sharedServer();
const textsOf = ({ messages }) => messages.map(({ text }) => text);

test('messages are listed by addressee, by ticket and as unread, in pages', async () => {
  const { call, as, send } = await ownJournal();
  await as('ann')('tickets/import', { tickets: [{ key: 'gh-1', title: 'Cart' }] });
  await send('ann', 'one', { to: ['bob@x'] });
  await send('ann', 'two', { to: ['bob', 'bob@x'], ticket: 'gh-1' });
  await send('ann', 'three', { to: ['bob@y'] });
  await send('ann', 'four', { to: ['bob'] });
  await as('bob@x')('inbox/take', { limit: 1 });

  const first = await call('messages/list', { for: 'bob@x', limit: 2 });
  expect(textsOf(first)).toEqual(['one', 'two']);
  const rest = await call('messages/list', { for: 'bob@x', after: first.next });
  expect([textsOf(rest), rest.next]).toEqual([['four'], undefined]);
  const unread = { for: 'bob@x', unread: true };
  expect(textsOf(await call('messages/list', unread))).toEqual(['two', 'four']);
  expect(textsOf(await call('messages/list', { ...unread, after: first.next }))).toEqual(['four']);
  expect(textsOf(await call('messages/list', { ticket: 'gh-1' }))).toEqual(['two']);
});

test.each([
  [{ text: ' ' }, 'text: must not be empty'],
  [{ text: 'x'.repeat(LIMITS.messageCharacters + 1) }, 'limit of 16000 characters'],
  [{ to: upTo(101).map(String) }, 'limit of 100 entries'],
  [{ ticket: 'nope' }, 'there is no ticket'],
  [{ replyTo: 'nope' }, 'there is no message'],
])('a bad message is refused by its cause (%#)', async (input, cause) => {
  const refusal = await projectAt(server).refusal('messages/send', {
    agent: 'a',
    text: 't',
    ...input,
  });
  expect(refusal.message).toContain(cause);
});

test('a question is on the board until it has a reply, which ends the call that asked', async () => {
  const board = projectAt(server);
  const stream = await board.follow({ frames: 'patch' });
  const questions = () => [...boardsOf(stream).values()].at(-1)?.questions;
  const question = { agent: 'ann', text: 'Which port?', to: ['bob'], waitSeconds: 45 };
  const asking = board.call('messages/send', question);
  await expect.poll(questions).toMatchObject([{ agent: 'ann', to: ['bob'], text: 'Which port?' }]);

  const replyTo = questions()[0].id;
  const { message } = await board.call('messages/send', { agent: 'bob', text: '7420', replyTo });
  expect(await asking).toMatchObject({ message: { reply: message.id }, reply: message });
  await expect.poll(questions).toEqual([]);
  for (const agent of ['ann', 'bob']) {
    expect(await board.call('inbox/list', { for: agent }), agent).toMatchObject({ unread: 0 });
  }
});

test('a reply after the wait is in the inbox, and a repeated question is not asked twice', async () => {
  const { call, clock, as, send, news } = await ownJournal();
  const input = { text: 'Now?', waitSeconds: 5, requestId: 'r' };
  const asking = pending(as('ann')('messages/send', input));
  await expect.poll(async () => textsOf(await call('messages/list'))).toEqual(['Now?']);
  await clock.advance(5_000);
  const { message, reply } = await asking.ended;
  expect(reply).toBeUndefined();

  await send('bob', 'Later', { replyTo: message.id });
  expect(await news('ann')).toEqual(['Later']);
  expect((await as('ann')('messages/send', input)).reply.text).toBe('Later');
  expect(textsOf(await call('messages/list'))).toEqual(['Now?', 'Later']);
});

test('whoever takes a ticket gets its newest comments, and is told of later ones', async () => {
  const { as, send, news } = await ownJournal();
  const ticket = (await as('ann')('tickets/create', { title: 'Cart' })).ticket.id;
  const long = 'x'.repeat(LIMITS.newsBytes);
  for (const text of ['Oldest', long, 'Newest']) await send('ann', text, { ticket });
  const taken = await as('bob')('tickets/take');
  expect(taken).toMatchObject({
    comments: [{ text: long }, { text: 'Newest' }],
    earlierComments: 1,
  });

  await send('ann', 'One more', { ticket });
  expect(await news('bob')).toEqual(['One more']);
  const { handover } = await as('bob')('handovers/publish', { note: 'Yours', ticket });
  const { comments } = await as('cy')('handovers/take', { handover: handover.id });
  expect(comments.at(-1).text).toBe('One more');
});

test('chatter is bounded in bytes, and pushes out no comment and no open question', async () => {
  const { call, as, send, clock } = await ownJournal();
  const ticket = (await as('ann')('tickets/create', { title: 'Cart' })).ticket.id;
  await send('ann', 'Comment', { ticket });
  await send('ann', 'Question', { ask: true });
  await send('ann', 'Unread', { to: ['bob'] });
  await send('ann', 'Chatter');
  const text = '€'.repeat(LIMITS.messageCharacters);
  const count = Math.ceil(LIMITS.messageBytesPerProject / Buffer.byteLength(text));
  await Promise.all(upTo(count).map(() => send('ann', text)));
  await send('ann', text);
  await clock.advance(2_000);
  expect(textsOf(await call('messages/list', { limit: 3 }))).toEqual([
    'Comment',
    'Question',
    'Unread',
  ]);
  expect(textsOf(await call('messages/list', { limit: 4 })).at(-1)).toBe(text);
});

test('open questions are limited, and a reply makes room', async () => {
  const { send } = await ownJournal();
  const ask = () => send('ann', 'Why?', { ask: true });
  const [first] = await Promise.all(upTo(LIMITS.questionsPerProject).map(ask));
  expect((await refusalOf(ask())).message).toBe('the limit of 1000 open questions is reached');
  await send('ann', 'Never mind', { replyTo: first.id });
  expect(await ask()).toMatchObject({ ask: true });
});
