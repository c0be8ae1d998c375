import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { expectInView, FIREFOX, LAPTOP, PHONE, sharedBrowser, staleness } from './browser.js';

const server = sharedServer();
const open = sharedBrowser(server);

async function projectWith(...titles) {
  const api = projectAt(server);
  const ids = [];
  for (const title of titles) {
    ids.push((await api.call('tickets/create', { agent: 'bob', title })).ticket.id);
  }
  const stored = async () => (await api.call('tickets/list', {})).tickets;
  const statuses = async () => (await stored()).map(({ status }) => status);
  return { ...api, ids, stored, statuses };
}

test('a ticket is made under a name that is asked for once, and a refusal loses nothing', async () => {
  const api = await projectWith('Base');
  const { project, ids, stored } = api;
  const { page, dialog, press, card } = await open(server.url, project, { name: '', size: PHONE });

  await press('New ticket');
  await dialog.getByLabel('Title').fill('Top');
  await dialog.getByLabel('Paths').fill('a\nb\n../outside');
  await dialog.getByLabel('Depends on').fill('base');
  await page.keyboard.press('Enter');
  await press('Create ticket');
  await page.getByLabel('Your name').fill('eve');
  await page.keyboard.press('Enter');
  await expectInView(dialog.getByRole('alert').getByText(/^Paths, line 3: .*\.\.\/outside/));
  await expectInView(dialog.getByLabel('Paths'));

  await dialog.getByLabel('Paths').fill('src\n\n docs ');
  await press('Create ticket');
  await card('Top').waitFor();
  expect((await stored())[1]).toMatchObject({ paths: ['src', 'docs'], dependsOn: ids });
  expect((await api.call('signals/list', {})).signals.at(-1).agent).toBe('eve');
  await page.reload();
  await page.getByRole('button', { name: 'Change your name, eve' }).waitFor();
});

test('the keyboard moves a card and keeps it in focus; another agent’s needs a yes', async () => {
  const api = await projectWith('Free', 'Taken');
  const { project, ids, statuses } = api;
  await api.call('tickets/take', { agent: 'bob', ticket: ids[1] });
  const { page, dialog, card, press, focused } = await open(server.url, project);

  await card('Free').press('Shift+ArrowRight');
  await page.getByText('Moved “Free” to Doing.').waitFor();
  expect(await focused()).toEqual(['Free']);
  await page.keyboard.press('ArrowDown');
  await expect.poll(focused).toEqual(['Taken']);

  await page.keyboard.press('Shift+ArrowRight');
  await dialog.getByText('is assigned to bob').waitFor();
  await page.keyboard.press('Escape');
  await expect.poll(focused).toEqual(['Taken']);
  expect(await statuses()).toEqual(['doing', 'doing']);
  await page.keyboard.press('Shift+ArrowRight');
  await dialog.getByText('is assigned to bob').waitFor();
  await api.call('tickets/update', { agent: 'bob', ticket: ids[1], assignee: 'cy' });
  await press('Change it anyway');
  await dialog.getByText('is assigned to cy').waitFor();
  expect(await statuses()).toEqual(['doing', 'doing']);
  await press('Change it anyway');
  await expect.poll(statuses).toEqual(['doing', 'review']);
});

// The driver's mouse starts no drag in Firefox.
test.skipIf(FIREFOX)(
  'two stale tabs each move a different card, and neither undoes anything',
  async () => {
    const api = await projectWith('A', 'B');
    const { project, ids, stored, statuses } = api;
    const stale = staleness();
    const left = await open(server.url, project, stale);
    const right = await open(server.url, project, stale);
    stale.isStale = true;
    await api.call('tickets/update', { agent: 'bob', ticket: ids[0], body: 'Unseen' });

    await left.card('A').dragTo(left.column('Doing'));
    await right.card('B').dragTo(right.column('Done'));
    await expect.poll(statuses).toEqual(['doing', 'done']);
    expect((await stored())[0].body).toBe('Unseen');

    await right.card('A').dragTo(right.column('Review'));
    await right.page.getByRole('alert').getByText('changed its status').waitFor();
    expect(await right.titles('Doing')).toEqual(['A']);
    expect(await statuses()).toEqual(['doing', 'done']);
  },
);

test.each([LAPTOP, PHONE])(
  'at %j an edit follows the server, and a clash shows both texts',
  async (size) => {
    const api = await projectWith('Old');
    const [ticket] = api.ids;
    const agentWrites = (changes) =>
      api.call('tickets/update', { agent: 'bob', ticket, ...changes });
    await api.call('tickets/take', { agent: 'bob', ticket });
    const { dialog, press } = await open(server.url, api.project, { size, query: { ticket } });
    const body = dialog.getByLabel('Description', { exact: false }).first();

    await press('Edit');
    await dialog.getByLabel('Title').fill('Mine');
    await agentWrites({ title: 'Theirs', body: 'Findings', priority: 0 });
    await expectInView(dialog.getByRole('alert').getByText('changed its title'));
    await body.fill(`${await body.inputValue()}, and mine`);
    await press('Save');
    await expectInView(dialog.getByText('Theirs', { exact: true }));
    await expectInView(dialog.getByText('Mine', { exact: true }));
    expect(await api.stored()).toMatchObject([{ title: 'Theirs' }]);
    await press('Keep yours');

    // The agent writes again while the person is asked whether to overrule it.
    await dialog.getByLabel('Status').selectOption('review');
    await press('Save');
    await dialog.getByText('Overrule the assignee?').waitFor();
    await agentWrites({ body: 'More findings' });
    await press('Change it anyway');
    await expectInView(dialog.getByText('More findings', { exact: true }));
    await press('Keep both');
    await press('Save');
    await press('Change it anyway');
    await expect
      .poll(api.stored)
      .toMatchObject([
        { title: 'Mine', body: 'More findings\nFindings, and mine', status: 'review', priority: 0 },
      ]);
  },
);

test('Escape and Back close the offers, then ask; a typed key links just that ticket', async () => {
  const api = await projectWith();
  const tickets = [
    { key: 'SHOP-129', title: 'Longer' },
    { key: 'SHOP-12', title: 'Exact' },
    { key: 'SHOP-1', title: 'Edited' },
    { key: 'SHOP-7', title: 'Later', dependsOn: ['SHOP-1'] },
  ];
  await api.call('tickets/import', { agent: 'bob', tickets });
  const { page, dialog, card, press, focused } = await open(server.url, api.project, {
    size: LAPTOP,
  });
  const [box, offers] = [page.getByLabel('Depends on'), page.getByLabel('Matching tickets')];
  const back = () => page.evaluate(() => history.back());

  await card('Edited').click();
  await press('Edit');
  for (const [key, leave] of [
    ['SHOP-1', () => page.keyboard.press('Escape')],
    ['SHOP-12', back],
  ]) {
    await box.fill(key);
    await expectInView(offers);
    await leave();
    await offers.waitFor({ state: 'detached' });
    await leave();
    await dialog.getByText('Discard what you wrote?').waitFor();
    await leave();
    await dialog.getByText('Edit SHOP-1').waitFor();
  }
  await box.press('Enter');
  await box.fill('shop-7');
  await press('Save');
  await expectInView(dialog.getByText('“Edited” → “Later” → “Edited”'));
  const [longer, exact] = await api.stored();
  await box.fill(longer.id);
  await dialog.getByLabel('Status').selectOption('review');
  await press('Save');
  await dialog.getByRole('link', { name: 'Longer' }).waitFor();
  expect((await api.stored())[2].dependsOn).toEqual([exact.id, longer.id]);
  await back();
  await expect.poll(focused).toEqual(['Edited']);
});

test('a ticket is read at its URL, answered, and removed with a word on who waits for it', async () => {
  const api = await projectWith();
  const body =
    '## Plan\n- **bold** <img src=x onerror=alert(1)>\n\n[no](javascript:alert(1)) [yes](https://a.test)';
  const after = (title) => ({ key: title, title, dependsOn: ['K-1'] });
  const tickets = [{ key: 'K-1', title: 'Base', body, paths: ['src'] }, after('One'), after('Two')];
  const bob = (name, input) => api.call(name, { agent: 'bob', ticket: 'K-1', ...input });
  await api.call('tickets/import', { agent: 'bob', tickets });
  await bob('tickets/take');
  await bob('reviews/request', { subject: 'First try' });
  const options = { size: PHONE, query: { ticket: 'K-1' } };
  const { page, dialog, press, card, focused, titles } = await open(
    server.url,
    api.project,
    options,
  );

  await bob('messages/send', { text: 'Which port?', ask: true });
  await bob('handovers/publish', { note: 'Mind the cache' });
  const shown = [
    'Plan',
    'bob holds src',
    'Two',
    'First try',
    'Mind the cache',
    'moved it to Doing',
    'Which port?',
  ];
  for (const text of shown) await dialog.getByText(text).first().waitFor();
  expect(await dialog.locator('.markdown :is(strong, img, a)').allTextContents()).toEqual([
    'bold',
    'yes',
  ]);
  await dialog.getByLabel('Write a comment').fill('7420');
  await dialog.getByRole('link', { name: 'One' }).click();
  await press('Keep writing');
  await press('Send as answer');
  await expectInView(dialog.getByRole('listitem').getByText('7420'));
  await dialog.getByText('asked').waitFor();
  await press('Close');

  await press('Move: One');
  await expectInView(dialog.getByRole('button', { name: 'Doing' }));
  await press('Doing');
  await dialog.getByText('depends on K-1, not yet done').waitFor();
  await press('Review');
  await expect.poll(() => titles('Review')).toEqual(['Base', 'One']);
  await card('Base').click();
  await press('Remove');
  await expectInView(dialog.getByText('One “One”, Two “Two”'));
  await expectInView(dialog.getByText('bob', { exact: true }));
  await press('Remove ticket');
  await expect.poll(focused).toEqual(['One']);
  expect(page.url()).not.toContain('ticket=');
});

test('a review is answered, a handover taken or withdrawn, and a claim released after a yes', async () => {
  const api = await projectWith('Offered', 'Dead', 'Elsewhere');
  const offer = (at, to) =>
    api.call('handovers/publish', { agent: 'bob', note: `Note ${at}`, ticket: api.ids[at], to });
  await api.call('reviews/request', { agent: 'ada', subject: 'Mine', commit: 'abc1234' });
  for (const [at, to] of [undefined, undefined, 'cy'].entries()) await offer(at, to);
  await api.call('tickets/update', { agent: 'bob', ticket: api.ids[1], status: 'done' });
  const { claim } = await api.call('claims/acquire', { agent: 'bob', locks: ['merge'] });
  await api.attempt('claims/acquire', { agent: 'cy', locks: ['merge'], waitSeconds: 0.01 });
  const { dialog, press } = await open(server.url, api.project, { size: LAPTOP });
  const holders = async () => (await api.call('claims/list', {})).claims.map(({ agent }) => agent);

  await press('Answer: Mine');
  await press('Approve');
  await expectInView(dialog.getByText('No agent approves its own review.'));
  await dialog.getByLabel('Note').fill('Add a test');
  await press('Request changes');
  await press('Read note: Offered');
  await dialog.getByText('Note 0').waitFor();
  await press('Take it over');
  for (const [title, why] of [
    ['Dead', 'ticket is done'],
    ['Elsewhere', 'Only cy'],
  ]) {
    await press(`Read note: ${title}`);
    await dialog.getByText(why).waitFor();
    expect(await dialog.locator('footer button').allTextContents()).toEqual([
      'Cancel',
      'Withdraw it',
    ]);
    await press('Withdraw it');
    if (title === 'Elsewhere') await press('Withdraw handover');
  }

  await press('Release: merge');
  const { handover } = await api.call('handovers/publish', {
    agent: 'bob',
    note: 'n',
    claims: [claim.id],
  });
  await api.call('handovers/take', { agent: 'di', handover: handover.id });
  await press('Force release');
  await expectInView(dialog.getByText('This has changed'));
  await expectInView(dialog.getByText('di', { exact: true }));
  expect(await holders()).toEqual(['di']);
  await press('Force release');
  await expect.poll(holders).not.toContain('di');

  const { reviews } = await api.call('reviews/list');
  expect(reviews).toMatchObject([{ verdict: 'changes', note: 'Add a test', answeredBy: 'ada' }]);
  const { handovers } = await api.call('handovers/list');
  expect(handovers.map(({ state }) => state)).toEqual(['taken', 'withdrawn', 'withdrawn', 'taken']);
  const told = await api.call('inbox/list', { for: 'bob', kinds: 'handover.withdrawn' });
  expect(told.signals.map(({ summary }) => summary)).toEqual(['Note 1', 'Note 2']);
  expect((await api.stored())[0]).toMatchObject({ assignee: 'ada', person: true });
});

test('new cards notify, a question is answered on its card, and an agent gets a message', async () => {
  const api = await projectWith('Left');
  await api.call('peers/announce', { agent: 'bob', intent: 'Work' });
  await api.call('reviews/request', { agent: 'bob', subject: 'Old news' });
  const prepare = (page) =>
    page.addInitScript(() => {
      document.hasFocus = () => false;
      window.Notification = class {
        static permission = 'granted';
        static shown = [];
        static requestPermission = async () => 'granted';
        constructor(_title, { body }) {
          Notification.shown.push(body);
        }
      };
    });
  const { page, dialog, press, region } = await open(server.url, api.project, {
    prepare,
    size: PHONE,
  });
  await press('Notify me');
  await page.getByText('You will be notified').waitFor();

  const { message } = await api.call('messages/send', { agent: 'bob', text: 'Port?', ask: true });
  await page.getByLabel('Your answer', { exact: true }).fill('7420');
  expect(await page.evaluate(() => Notification.shown)).toEqual(['Port?\nbob asks anyone']);
  await api.call('messages/send', { agent: 'cy', text: '80', replyTo: message.id });
  await page.getByText('Somebody else has answered').waitFor();
  await press('Send your answer');
  await press('Conversation with bob');
  await dialog.getByLabel('Your message').fill('Stop at five');
  await page.keyboard.press('Control+Enter');
  const heard = async () =>
    (await api.call('messages/list', { for: 'bob' })).messages.map(({ text }) => text);
  await expect.poll(heard).toEqual(['80', '7420', 'Stop at five']);
  await dialog.getByRole('listitem').getByText('Stop at five').waitFor();
  await press('Close');

  await api.call('tickets/take', { agent: 'cy', lease: true, ttlSeconds: 0.01 });
  await region('Needs you').getByText('cy had it').waitFor();
  await press('Open: Left');
  await press('Take it');
  await expect.poll(api.stored).toMatchObject([{ status: 'doing', assignee: 'ada', person: true }]);
});
