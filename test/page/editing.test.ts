import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { expectInView, PHONE, sharedBrowser } from './browser.js';

const server = sharedServer();
const open = sharedBrowser(server);

async function projectWith(...tickets) {
  const api = projectAt(server);
  await api.call('tickets/import', { agent: 'bob', tickets });
  const [{ key: ticket }] = tickets;
  const bob = (name, input) => api.call(name, { agent: 'bob', ticket, ...input });
  const stored = async () => (await api.call('tickets/list', { ticket })).tickets[0];
  return { ...api, bob, stored };
}

test('my edit and an agent’s are merged under a steady caret, and what is shown is saved', async () => {
  const fields = { labels: ['ui'] };
  const api = await projectWith({ key: 'SHOP-1', title: 'Pay', body: 'One two', fields });
  const { bob, stored } = api;
  await bob('tickets/take');
  const options = { query: { ticket: 'shop-1' } };
  const { page, dialog, press } = await open(server.url, api.project, options);
  const body = dialog.getByLabel('Description');

  await press('Edit');
  await dialog.getByLabel('Labels').fill('ui\nslow, at times');
  await body.evaluate((box) => (box.focus(), box.setSelectionRange(3, 3)));
  await bob('tickets/update', { body: 'Top\nOne two' });
  await expect.poll(() => body.inputValue()).toBe('Top\nOne two');
  await page.keyboard.type(' and');
  await bob('tickets/update', { body: 'Top\nOne two\nFound', fields: { labels: ['ui', 'bug'] } });
  await expect.poll(() => body.inputValue()).toBe('Top\nOne and two\nFound');
  await page.keyboard.type(' then');

  await dialog.getByLabel('Status').selectOption('todo');
  expect(await dialog.getByLabel('Assignee').inputValue()).toBe('');
  await dialog.getByLabel('Assignee').fill('bob');
  await press('Save');
  await press('Change it anyway');
  await expect.poll(stored).toMatchObject({
    body: 'Top\nOne and then two\nFound',
    fields: { labels: ['ui', 'slow, at times', 'bug'] },
    status: 'todo',
    assignee: 'bob',
  });

  await dialog.getByRole('heading', { name: 'Pay' }).waitFor();
  await press('Edit');
  await dialog.getByLabel('Assignee').fill('bbo');
  await press('Save');
  await press('Change it anyway');
  await expectInView(dialog.getByText('No agent named “bbo”'));
});

test('the history has old and new values, and a description and a hold can be taken back', async () => {
  const api = await projectWith(
    { key: 'K-1', title: 'Pay', body: 'Mine\nShared', dependsOn: ['K-2'], fields: { size: 1 } },
    { key: 'K-2', title: 'Blocker' },
  );
  const { bob, stored } = api;
  await bob('tickets/update', { priority: 0, fields: { labels: ['ui'], size: 3 } });
  await bob('tickets/update', { priority: 1, body: 'Theirs\nShared' });
  await bob('tickets/remove', { ticket: 'K-2' });
  const options = { size: PHONE, query: { ticket: 'K-1' } };
  const { page, dialog, press, card } = await open(server.url, api.project, options);

  await dialog.getByText('Description: see what changed').click();
  await dialog.locator('.added').waitFor();
  await dialog.getByText('Blocker').waitFor();
  expect(await dialog.locator('p.alteration, .diff .block div').allTextContents()).toEqual([
    'Priority: 2 → 0',
    'Labels: + ui ',
    'size: 1 → 3',
    'Priority: 0 → 1',
    '-Mine',
    '+Theirs',
    ' Shared',
    'Waits for: − Blocker (removed) ',
  ]);
  await press('Restore the earlier text');
  await expect.poll(stored).toMatchObject({ body: 'Mine\nShared' });

  const lowest = (buttons) => Math.min(...buttons.map((it) => it.offsetHeight || Infinity));
  expect(await page.locator('button, select, nav a').evaluateAll(lowest)).toBe(44);

  await press('Put on hold');
  await dialog.getByLabel('Reason').fill('Legal must agree');
  await page.keyboard.press('Control+Enter');
  await card('Pay').getByText('On hold: Legal must agree').waitFor();
  expect(await dialog.getByRole('button', { name: 'Take it' }).count()).toBe(0);
  await press('Release the hold');
  await dialog.getByLabel('Note for the next attempt').fill('Use the new terms');
  await press('Release it');
  await dialog.getByText('Hold: Legal must agree → none').waitFor();
  expect(await bob('tickets/take')).toMatchObject({ comments: [{ text: 'Use the new terms' }] });
});

test('a card waits for whoever holds its paths, moves as often as asked, and is found', async () => {
  const crowd = Array.from({ length: 600 }, (_, at) => ({ key: `K-${700 - at}`, title: 'Other' }));
  const api = await projectWith({ key: 'A', title: 'Mover', paths: ['src/a.ts'] }, ...crowd, {
    key: 'K-12',
    title: 'Wanted',
  });
  const { claim } = await api.call('claims/acquire', { agent: 'cy', paths: ['src'] });
  const { page, dialog, card, press, titles, focused } = await open(server.url, api.project);

  await page.getByLabel('Filter by blocked').selectOption('yes');
  await expect.poll(() => titles('To do')).toEqual(['Mover']);
  await card('Mover').getByText('Waits for cy').click();
  await dialog.getByText('For cy to let go of its paths').waitFor();
  expect(await dialog.getByRole('button', { name: 'Take it' }).count()).toBe(0);
  await press('Close');
  await press('Clear');
  await card('Mover').press('Shift+ArrowRight');
  await page.getByText(/cy holds src until \d\d:\d\d:\d\d\./).waitFor();

  await api.call('claims/release', { agent: 'cy', claim: claim.id });
  await api.bob('tickets/take');
  await api.bob('tickets/update', { progress: 0.6 });
  await card('Mover').getByText('60%').waitFor();
  await api.bob('tickets/update', { status: 'todo' });
  await card('Mover').getByText('60%').waitFor({ state: 'detached' });
  await card('Mover').evaluate((it) => {
    const key = { key: 'ArrowRight', shiftKey: true, bubbles: true };
    for (let at = 0; at < 3; at++) it.dispatchEvent(new KeyboardEvent('keydown', key));
  });
  await expect.poll(() => titles('Done')).toEqual(['Mover']);

  await page.getByLabel('Filter tickets').fill('k-12');
  await expect.poll(async () => (await titles('To do')).slice(0, 2)).toEqual(['Wanted', 'Other']);
  await press('New ticket');
  await dialog.getByLabel('Title').fill('Newest');
  await page.keyboard.press('Enter');
  await expect.poll(focused).toEqual(['Newest']);
  await expectInView(card('Newest').locator('.card-title'));
});
