import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { sharedBrowser, staleness } from './browser.js';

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
  const { page, dialog, press, card } = await open(server.url, project, { name: '' });

  await press('New ticket');
  await dialog.getByLabel('Title').fill('Top');
  await dialog.getByLabel('Paths').fill('../outside');
  await dialog.getByLabel('Depends on').fill('base');
  await page.keyboard.press('Enter');
  await press('Create ticket');
  await page.getByLabel('Your name').fill('eve');
  await page.keyboard.press('Enter');
  expect(await dialog.getByRole('alert').textContent()).toContain('../outside');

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
  const { page, dialog, card, press } = await open(server.url, project);
  const focused = () => page.locator(':focus .card-title').allTextContents();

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
  await press('Change it anyway');
  await expect.poll(statuses).toEqual(['doing', 'review']);
});

test('two stale tabs each move a different card, and neither undoes anything', async () => {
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
});

test('an edit keeps what others changed, and asks before it replaces their words', async () => {
  const api = await projectWith('Old');
  const { project, ids, stored } = api;
  const { dialog, card, press } = await open(server.url, project);

  await card('Old').click();
  await dialog.getByLabel('Title').fill('Mine');
  await api.call('tickets/update', { agent: 'bob', ticket: ids[0], title: 'Theirs', priority: 0 });
  await press('Save');
  await dialog.getByText('changed its title').waitFor();
  expect(await stored()).toMatchObject([{ title: 'Theirs' }]);
  await press('Save');
  await expect.poll(stored).toMatchObject([{ title: 'Mine', priority: 0 }]);
});

test('a review is answered, a handover taken, and a claim released after a yes', async () => {
  const api = await projectWith();
  await api.call('reviews/request', { agent: 'ada', subject: 'Mine', commit: 'abc1234' });
  await api.call('handovers/publish', { agent: 'bob', note: 'Mind the cache' });
  await api.call('claims/acquire', { agent: 'bob', locks: ['merge'] });
  await api.attempt('claims/acquire', { agent: 'cy', locks: ['merge'], waitSeconds: 0.01 });
  const { dialog, press } = await open(server.url, api.project);
  const holders = async () => (await api.call('claims/list', {})).claims.map(({ agent }) => agent);

  await press('Answer: Mine');
  await press('Approve');
  await dialog.getByText('No agent approves its own review.').waitFor();
  await dialog.getByLabel('Note').fill('Add a test');
  await press('Request changes');
  await press('Read note');
  await dialog.getByText('Mind the cache').waitFor();
  await press('Take it over');
  await press('Release: merge');
  await dialog.getByText('Force a release?').waitFor();
  expect(await holders()).toEqual(['bob']);
  await press('Force release');

  await expect.poll(holders).not.toContain('bob');
  const [{ reviews }, { handovers }] = [
    await api.call('reviews/list'),
    await api.call('handovers/list'),
  ];
  expect(reviews).toMatchObject([{ verdict: 'changes', note: 'Add a test', answeredBy: 'ada' }]);
  expect(handovers).toMatchObject([{ takenBy: 'ada' }]);
});
