import { expect, test } from 'vitest';
import { LIMITS } from '../../src/protocol/limits.js';
import { refusalOf, upTo } from '../support/calls.js';
import { temporaryFolder } from '../support/server.js';
import { ownJournal } from './journal.js';

const each = (count, act) => Promise.all(upTo(count).map(act));

test('no unread message is dropped for a new one: at the limit that is refused', async () => {
  const { call, send, news } = await ownJournal();
  const limit = LIMITS.unreadMessagesPerName;
  await each(limit, (n) => send('ann', String(n), { to: ['bob@x'] }));
  expect((await call('inbox/list', { for: 'bob@x' })).unread).toBe(limit);
  const { message } = await refusalOf(send('ann', 'More', { to: ['bob@x'] }));
  expect(message).toBe('the limit of 5000 unread messages for bob@x is reached');
  expect(await news('bob@x', { limit: 1 })).toEqual(['1']);
  await send('ann', 'More', { to: ['bob@x'] });
});

test('the comments of unfinished work stay, and new ones are refused until it is done', async () => {
  const { call, as, send, clock } = await ownJournal();
  const ticket = (await as('ann')('tickets/create', { title: 'Cart' })).ticket.id;
  const first = async () => (await call('messages/list', { ticket, limit: 1 })).messages[0].text;
  await send('ann', 'First', { ticket });
  const text = '€'.repeat(LIMITS.messageCharacters);
  const count = Math.ceil((2 * LIMITS.messageBytesPerProject) / Buffer.byteLength(text));
  await each(count, () => send('ann', text, { ticket }).catch(() => {}));
  await clock.advance(2_000);
  expect(await first()).toBe('First');
  expect((await refusalOf(send('ann', 'More', { ticket }))).message).toMatch(
    'no room for more comments',
  );
  await as('ann')('tickets/update', { ticket, status: 'done' });
  await clock.advance(62_000);
  await send('ann', 'More', { ticket });
});

test("a client's news costs one row for each reader, in whatever order that reads", async () => {
  const journal = await ownJournal({ data: temporaryFolder(), memoryMb: 4 });
  const { as, send, news } = journal;
  await each(60, (n) => send('ann', String(n), { to: ['claude'] }));
  const read = await each(300, (n) => news(`claude@${n}`, { limit: 100 }));
  expect(read.flat()).toHaveLength(60 * 300);
  await as('ann')('claims/acquire', { project: 'other', paths: ['src'] });

  expect(await news('claude@late', { cursor: '2' })).toEqual(['2']);
  await journal.crash();
  expect(await news('claude@1')).toEqual([]);
  expect(await news('claude@late', { limit: 2 })).toEqual(['1', '3']);
  expect(await news('claude@late', { limit: 1 })).toEqual(['4']);
});

test('names age out', async () => {
  const { as, send, clock } = await ownJournal({ memoryMb: 1 });
  const visit = (name) => as(name)('events/append', { events: [{ kind: 'app.hello' }] });
  await each(2_000, (n) => visit(`a${n}`).catch(() => {}));
  expect((await refusalOf(visit('new'))).code).toBe('busy');
  await clock.advance(700_000);
  await send('new', 'Room again');
});

test('a server that is full of messages takes an answer, and lets old ones go with a word', async () => {
  const { call, as, send, news, clock } = await ownJournal({ memoryMb: 1, retainMs: 10_000 });
  const ticket = (await as('ann')('tickets/create', { title: 'Cart' })).ticket.id;
  await send('ann', 'Comment', { ticket });
  const [question] = await each(2, () => send('ann', 'Why?', { ask: true }));
  let sent = 0;
  const chat = () => send('ann', 'Hello', { to: ['bob'] }).then(() => ++sent);
  await each(600, () => chat().catch(() => {}));
  while (await chat().catch(() => false));
  await clock.advance(2_000);
  expect((await refusalOf(chat())).code).toBe('busy');
  await send('bob', 'Because '.repeat(1_000), { replyTo: question.id });

  await clock.advance(24_000);
  const { messages } = await call('messages/list');
  expect(messages.map(({ text }) => text).slice(0, 2)).toEqual(['Comment', 'Why?']);
  expect(await news('bob')).toEqual([
    `unread signals were dropped for lack of room: ${sent}, the last message.sent`,
  ]);
  await chat();
});
