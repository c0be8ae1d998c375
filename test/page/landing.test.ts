import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { expectInView, PHONE, sharedBrowser } from './browser.js';

const server = sharedServer();
const open = sharedBrowser(server);

const hash = (digit) => String(digit).repeat(40);
const MARKUP = '<img src=x onerror=alert(1)>';

/** Each key is a ticket that an agent of that name has taken, and committed to. */
async function crewAt(...keys) {
  const api = projectAt(server);
  const as = (agent, name, input) => api.call(name, { agent, ...input });
  const tickets = keys.map((key) => ({ key, title: `Work of ${key}` }));
  await as('ada', 'tickets/import', { tickets });
  for (const [at, key] of keys.entries()) {
    await as(key, 'tickets/take', { ticket: key });
    await as(key, 'tickets/record', { ticket: key, work: { branch: key, commit: hash(at) } });
  }
  const { claim } = await as('lander', 'claims/acquire', { locks: ['land:shop'] });
  const worker = { clone: 'shop', fence: claim.fence };
  return {
    project: api.project,
    as,
    queue: async (key) => {
      const { landing } = await as(key, 'landings/request', { ticket: key, clone: 'shop' });
      return (input) =>
        as('lander', 'landings/report', { landing: landing.id, ...worker, ...input });
    },
  };
}

test('the queue is followed live, and what landed and is stuck greets whoever comes back', async () => {
  const { project, as, queue } = await crewAt('ann', 'bob', 'cy');
  const { page, dialog, region, card, press } = await open(server.url, project);
  const row = (key) => region('Landing queue').locator('li', { hasText: `Work of ${key}` });
  await region('Agents')
    .getByText(/^\d+s$/)
    .first()
    .waitFor();
  expect(await region('Agents').getByRole('listitem').first().textContent()).toMatch(
    /^ann1 claimWork of ann\d+sLast: claim granted/,
  );
  await page.keyboard.press('Shift');

  const [ann, bob] = [await queue('ann'), await queue('bob')];
  const output = `\u001b[31mFAIL\u001b[0m ${MARKUP}`;
  await ann({ state: 'queued', cause: 'paused', reason: 'main is red by itself', output });
  await press('Details: main is red');
  await dialog.getByText(`FAIL ${MARKUP}`).waitFor();
  await press('Close');
  await ann({ state: 'checking' });
  await row('ann').getByText('Checking').waitFor();
  await card('Work of bob').getByText('In the queue: waiting').waitFor();
  expect(await page.title()).toBe(`${project} · Boardcast`);

  await bob({ state: 'returned', cause: 'check', reason: 'the check failed', output: 'No totals' });
  await row('bob').getByText('The end of the output').click();
  await row('bob').getByText('No totals').waitFor();
  await row('bob').getByRole('link').click();
  await dialog.getByLabel('Attempts').getByText('Check failed', { exact: true }).waitFor();
  await dialog.getByText(hash(1)).waitFor();
  await press('Close');

  const work = { branch: 'cy', commit: hash(2), conflicts: ['a.ts'] };
  await as('cy', 'tickets/record', { ticket: 'cy', work });
  await region('Needs you').getByText('cy would conflict with main in a.ts').waitFor();
  await press('Move: Work of cy');
  await press('Done');
  await dialog.getByText('is not on main').waitFor();
  await press('Change it anyway');
  await card('Work of cy').getByText('Marked done, not on main').waitFor();

  await page.goto('about:blank');
  await ann({ state: 'landed', landedAs: hash(9) });
  await as('ada', 'tickets/create', { title: 'Later', dependsOn: ['bob'] });
  await as('bob', 'tickets/update', { ticket: 'bob', status: 'todo', hold: 'It failed thrice' });
  await page.goBack();
  const away = region('Since you were away');
  await away.getByText('It failed thrice').waitFor();
  expect(await away.getByRole('listitem').allTextContents()).toEqual([
    'Work of ann9999999annnow',
    'Work of bob holds up 1 ticketIt failed thriceRelease',
  ]);
  await card('Work of ann').getByText('Landed as 9999999').waitFor();
  await press('Got it');
  await page.reload();
  await row('ann').getByText('Landed').waitFor();
  expect(await away.count()).toBe(0);
});

test('a review shows its commit’s diff as text, drawn where it is read, and lets it land', async () => {
  const { project, as, queue } = await crewAt('ann');
  const file = (path, lines) =>
    `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -7,1 +7,${lines.length} @@\n-old\n+${lines.join('\n+')}\n`;
  const many = Array.from({ length: 5_000 }, (_, at) => `line ${at}`);
  const change = {
    files: [
      { path: 'big.ts', added: 5_000, removed: 1 },
      { path: 'last.ts', added: 1, removed: 1 },
    ],
    diff: file('big.ts', many) + file('last.ts', [`${MARKUP}\u202e`]),
  };
  const report = await queue('ann');
  await report({ state: 'queued', cause: 'approval', reason: 'it needs an approval', change });
  const { page, dialog, press } = await open(server.url, project, { size: PHONE });

  await press('Answer: Work of ann');
  await dialog.getByRole('button', { name: 'last.ts' }).press('Enter');
  const added = dialog.locator('.added', { hasText: `+${MARKUP}‹U+202E›` });
  await expectInView(added);
  expect(await added.getAttribute('data-number')).toBe('7');
  expect(await dialog.textContent()).toContain('+line 2500\n');
  expect(await dialog.locator('.diff *').count()).toBeLessThan(1_000);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(
    PHONE.width,
  );
  await press('Approve');
  await expect
    .poll(async () => (await as(undefined, 'landings/list')).landings)
    .toMatchObject([{ approvals: ['ada'] }]);
});
