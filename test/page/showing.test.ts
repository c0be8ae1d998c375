import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { serverOfFile } from '../support/server.js';
import { expectInView, sharedBrowser } from './browser.js';

const server = serverOfFile();
const open = sharedBrowser(server);

test('an empty board shows commands, then fills as agents work, with no more requests', async () => {
  const api = projectAt(server);
  const traffic = [];
  const prepare = (page) => {
    page.on('request', (request) => traffic.push(request.url()));
    page.on('websocket', (socket) => traffic.push(socket.url()));
  };
  const { page, region, card, titles } = await open(server.url, api.project, { prepare });
  await page
    .getByText(`npx --no-install boardcast demo --project ${api.project} --url ${server.url}`)
    .waitFor();

  await projectAt(server, 'elsewhere').call('tickets/create', { agent: 'a', title: 'Other' });
  await page.getByRole('link', { name: 'elsewhere' }).waitFor();

  await api.call('peers/announce', { agent: 'gone', intent: 'Old work', paths: ['old'] });
  await api.call('peers/detach', { agent: 'gone' });
  await api.call('peers/announce', { agent: 'bob', intent: 'Tidy the store', paths: ['src'] });
  await api.call('reviews/request', { agent: 'bob', subject: 'The new parser' });
  await api.call('claims/acquire', { agent: 'ann', paths: ['src/db/a.ts', 'src/db/b.ts'] });
  for (const agent of ['cy', 'di']) {
    await api.attempt('claims/acquire', { agent, paths: ['src/db/a.ts'], waitSeconds: 0.01 });
  }
  const { ticket } = await api.call('tickets/create', { agent: 'bob', title: 'Base' });
  await api.call('tickets/create', { agent: 'bob', title: 'Top', dependsOn: [ticket.id] });
  await api.call('tickets/update', {
    agent: 'bob',
    ticket: ticket.id,
    status: 'doing',
    person: true,
    progress: 0.4,
  });

  await card('Base').getByText('40%').waitFor();
  await card('Top').getByText('Waits for Base').waitFor();
  expect([await titles('To do'), await titles('Doing')]).toEqual([['Top'], ['Base']]);
  expect(await region('Needs you').getByRole('listitem').allTextContents()).toEqual([
    expect.stringMatching(/^Queue2 waitingnow.*ann holds it, cy is next/),
    expect.stringMatching(/^Review1 waitingnowThe new parser/),
    expect.stringMatching(/^Overlapnow/),
  ]);
  expect(await page.title()).toBe(`(3) ${api.project} · Boardcast`);
  expect(await region('Claims').getByRole('listitem').allTextContents()).toEqual([
    'src/db/',
    expect.stringMatching(/^a\.tsann\d+m \d\dsQueue: cy, di$/),
    expect.stringMatching(/^b\.tsann\d+m \d\ds$/),
  ]);
  expect(await region('Agents').locator('li.departed').textContent()).toMatch(/gone.*Old work/);

  await page.getByLabel('Filter signals').fill('REVIEW bob');
  await expect.poll(() => page.locator('.summary').allTextContents()).toEqual(['The new parser']);
  const paths = traffic.map((url) => url.replace(/^ws/, 'http').replace(server.url, ''));
  expect(paths.filter((path) => !path.startsWith('/page/'))).toEqual([
    `/?project=${api.project}`,
    '/session',
    '/feed/ws?encoding=json',
  ]);
});

test('markup stays text everywhere, and nothing spills over a phone’s width', async () => {
  const text = `<img src=x onerror=alert(1)>${'w'.repeat(120)}`;
  const api = projectAt(server, text);
  const agent = text;
  await api.call('peers/announce', { agent, intent: text, paths: [text] });
  await api.call('claims/acquire', { agent, intent: text, files: [text], locks: [text] });
  await api.call('reviews/request', { agent, subject: text });
  const { ticket } = await api.call('tickets/create', { agent, title: text });
  await api.call('tickets/update', { agent, ticket: ticket.id, assignee: agent, progress: text });

  const { page, region } = await open(server.url, api.project, { name: text });
  await page.setViewportSize({ width: 360, height: 740 });
  for (const name of ['Needs you', 'Agents', 'Claims', 'Tickets', 'Signals']) {
    await region(name).getByRole('listitem').getByText(text).first().waitFor();
  }
  expect(await page.locator('main img').count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
  expect(await page.locator('body').ariaSnapshot()).not.toMatch(
    /- (button|link|textbox|searchbox|combobox):?$/m,
  );
});

test('the project and filters are kept in the URL, and the runtime view plots what the server does', async () => {
  const [one, two] = [projectAt(server), projectAt(server)];
  await one.call('tickets/create', { agent: 'a', title: 'Of one' });
  await two.call('tickets/create', { agent: 'a', title: 'Of two' });
  const { page, region, titles } = await open(server.url, one.project);

  await page.getByLabel('Filter tickets').fill('one');
  await page.getByLabel('Filter by priority').selectOption('2');
  await page.reload();
  await page.getByLabel('Project').focus();
  await page.getByLabel('Project').selectOption(two.project);
  await expect.poll(() => titles('To do')).toEqual(['Of two']);
  expect(page.url()).toBe(`${server.url}/?project=${two.project}`);
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Project');
  await page.goBack();
  await expect.poll(() => titles('To do')).toEqual(['Of one']);
  expect(await page.getByLabel('Filter tickets').inputValue()).toBe('one');
  expect(await page.getByLabel('Filter by priority').inputValue()).toBe('2');

  await one.follow();
  await page.getByRole('link', { name: 'Runtime' }).click();
  await expect.poll(() => region('Connections').locator('strong').textContent()).toBe('2');
  expect(await region('Actors').getByRole('listitem').count()).toBe(5);
});

test('a long column is drawn as it is scrolled, and a card is found and followed anywhere in it', async () => {
  const api = projectAt(server);
  const tickets = Array.from({ length: 2_100 }, (_, at) => ({ key: `k${at}`, title: `No ${at}.` }));
  for (const half of [tickets.slice(0, 1_050), tickets.slice(1_050)])
    await api.call('tickets/import', { agent: 'a', tickets: half });
  const { page, card, column, titles } = await open(server.url, api.project);
  await page.getByText('The list is cut').waitFor();

  expect((await titles('To do')).length).toBeLessThan(100);
  await column('To do')
    .getByText(/ more$/)
    .evaluate((end) => end.scrollIntoView());
  await expect.poll(() => titles('To do')).toContain('No 50.');
  await page.getByLabel('Filter tickets').fill('1199.');
  await expect.poll(() => titles('To do')).toEqual(['No 1199.']);

  await card('No 1199.').press('Shift+ArrowRight');
  await page.getByText('to Doing.').waitFor();
  await page.getByLabel('Filter tickets').clear();
  await card('No 1199.').press('Shift+ArrowLeft');
  await page.getByText('to To do.').waitFor();
  const drawn = await titles('To do');
  expect([drawn[0], drawn.at(-1)]).toEqual(['No 0.', 'No 1199.']);
  await expectInView(card('No 1199.').locator('.card-title'));
  expect(await page.locator(':focus .card-title').textContent()).toBe('No 1199.');
});
