import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { expectInView, PHONE, sharedBrowser } from './browser.js';

const server = sharedServer();
const open = sharedBrowser(server);

function newProject() {
  const api = projectAt(server);
  const say = async (agent, text, rest) =>
    (await api.call('messages/send', { agent, text, ...rest })).message;
  const repliesTo = async ({ id }) =>
    (await api.call('messages/list', {})).messages.flatMap((it) =>
      it.replyTo === id ? it.text : [],
    );
  return { project: api.project, call: (name, input) => api.call(name, input), say, repliesTo };
}

test('an answer goes to the question that the box names, whatever comes and goes', async () => {
  const { project, call, say, repliesTo } = newProject();
  const ticket = (await call('tickets/create', { agent: 'bob', title: 'Schema' })).ticket.id;
  const ask = (text) => say('bob', text, { ticket, ask: true });
  const tables = await ask('Shall I delete the old tables?');
  const tests = await ask('May I add a test?');
  const { page, dialog, press } = await open(server.url, project);
  const [box, named] = [dialog.getByLabel('Write a comment'), dialog.getByRole('status')];

  await press('Ticket: May I add a test?');
  await named.getByText('May I add a test?').waitFor();
  await box.fill('Yes');
  await page.keyboard.press('Control+Enter');
  await dialog.getByRole('listitem').getByText('ada answered bob').waitFor();
  expect(await dialog.getByRole('listitem').last().textContent()).toMatch(/add a test\?Yes$/);

  // The one that is left is not answered by an afterthought.
  await box.fill('A short one');
  await page.keyboard.press('Control+Enter');
  await dialog.getByRole('listitem').getByText('A short one').waitFor();
  expect([await repliesTo(tests), await repliesTo(tables)]).toEqual([['Yes'], []]);

  await page.goto(`${server.url}/?project=${project}&ticket=${ticket}`);
  await named.getByText('old tables').waitFor();
  await box.fill('No');
  await say('cy', 'Keep them', { replyTo: tables.id });
  const rename = await ask('Shall I rename them?');
  await dialog.getByText('cy wrote “Keep them”').waitFor();
  await dialog.getByRole('button', { name: 'Answer: Shall I rename them?' }).waitFor();
  await press('Send as answer');
  await expect.poll(() => repliesTo(tables)).toEqual(['Keep them', 'No']);
  await press('Answer: Shall I rename them?');
  await page.keyboard.type('Later');
  await page.keyboard.press('Control+Enter');
  await expect.poll(() => repliesTo(rename)).toEqual(['Later']);
});

test('a question is whole or plainly folded, keeps my answer, and can be dismissed', async () => {
  const { project, say, repliesTo } = newProject();
  const lines = (count, last) => `${'A line of the plan.\n'.repeat(count)}\n${last}`;
  const short = await say('bob', lines(7, 'It drops the users.'), { ask: true });
  const { page, region, press } = await open(server.url, project, { size: PHONE });
  await expectInView(region('Needs you').getByText('It drops the users.'));

  // It is the board's only row, so nothing else keeps the panel there.
  await page.getByLabel('Your answer', { exact: true }).pressSequentially('Do not');
  await say('cy', 'Go on', { replyTo: short.id });
  await page.getByText('cy wrote “Go on”').waitFor();
  await page.keyboard.type(' do it');
  await page.keyboard.press('Control+Enter');
  await expect.poll(() => repliesTo(short)).toEqual(['Go on', 'Do not do it']);

  const long = await say('gone', lines(140, 'It drops the orders.'), { ask: true });
  await press('Show all: there is more');
  const warning = region('Needs you').getByText('It drops the orders.');
  await warning.evaluate((it) => it.scrollIntoView({ block: 'center' }));
  await expectInView(warning);
  await press('Dismiss: A line');
  await press('Dismiss it');
  await expect.poll(() => repliesTo(long)).toEqual(['Dismissed without an answer.']);
});

test('a reply is unread until its conversation is opened, which has every message whole', async () => {
  const { project, call, say } = newProject();
  const long = `${'Long words. '.repeat(240)}The end.`;
  for (let at = 0; at < 8; at++) {
    const { id } = await say('ada', `Order ${at}`, { to: ['bob'] });
    await say('bob@desk', at < 7 ? `Reply ${at}` : long, { replyTo: id });
  }
  await say('cy', 'Of others', { to: ['di'] });
  const { page, dialog, region, press } = await open(server.url, project);
  const unread = async () => (await call('inbox/list', { for: 'ada' })).unread;

  await region('Needs you').getByText('8 unread from bob@desk').waitFor();
  await press('Read: Long words');
  await expectInView(dialog.getByText('The end.'));
  expect(await dialog.getByRole('listitem').count()).toBe(16);
  await expect.poll(unread).toBe(0);

  await dialog.getByLabel('Your message').fill('Stop at five');
  await page.keyboard.press('Control+Enter');
  await dialog.getByRole('listitem').getByText('Stop at five').waitFor();
  await say('bob@desk', `${'Padding. '.repeat(40)}Zebra`, { to: ['ada'] });
  await expectInView(dialog.getByText('Zebra'));
  await expect.poll(unread).toBe(0);
  await press('Close');
  await expect.poll(() => page.title()).toBe(`${project} · Boardcast`);
  await page.getByLabel('Filter signals').fill('zebra');
  await region('Signals').getByText('Zebra').waitFor();
});

test('a handover without a ticket stays mine with its note, and an abandoned card can go', async () => {
  const { project, call } = newProject();
  const bob = (name, input) => call(name, { agent: 'bob', ...input });
  const { claim } = await bob('claims/acquire', { paths: ['src'], ttlSeconds: 0.5 });
  await bob('handovers/publish', { note: 'Mind the cache', claims: [claim.id] });
  await bob('tickets/create', { title: 'Left' });
  await bob('tickets/take', { ttlSeconds: 0.01 });
  const { page, dialog, press } = await open(server.url, project);
  const claims = async () => (await call('claims/list', {})).claims;

  await expect.poll(claims).toEqual([]);
  await press('Read note: The work of bob');
  await press('Take it over');
  await press('Dismiss: Left');
  await expect.poll(claims).toMatchObject([{ agent: 'ada', ttlSeconds: 7 * 24 * 3_600 }]);
  await press('Read note: Mind the cache');
  await press('Finish, and release');
  await page.getByText('Nothing needs you').waitFor();
  expect(await claims()).toEqual([]);
  await press('Conversation with bob');
  await dialog.getByText('Mind the cache').waitFor();
});
