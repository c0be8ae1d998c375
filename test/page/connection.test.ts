import { expect, test } from 'vitest';
import { newLink } from '../../src/common/secrets.js';
import { startRelay } from '../client/relay.js';
import { projectAt } from '../support/http.js';
import { ownServer, sharedServer, temporaryFolder } from '../support/server.js';
import { expectInView, sharedBrowser } from './browser.js';

const server = sharedServer();
const open = sharedBrowser(server);

test('seven tabs are all live', async () => {
  const api = projectAt(server);
  const tabs = await Promise.all(Array.from({ length: 7 }, () => open(server.url, api.project)));
  await api.call('tickets/create', { agent: 'bob', title: 'For all' });
  for (const { titles } of tabs) await expect.poll(() => titles('To do')).toEqual(['For all']);
});

test('when packets vanish it says so, reconnects, and has missed nothing', async () => {
  const lively = await ownServer({ heartbeatMs: 300 });
  const api = projectAt(lively);
  await api.call('tickets/create', { agent: 'bob', title: 'Before' });
  const relay = await startRelay(lively.url);
  await api.call('reviews/request', { agent: 'bob', subject: 'Asked' });
  const { page, becomes, titles, press } = await open(relay.url, api.project);

  // The open socket is not closed, but hears nothing more.
  relay.isSilent = relay.isDown = true;
  await api.call('tickets/create', { agent: 'bob', title: 'During' });
  await becomes('Reconnecting');
  await page.getByRole('alert').getByText('may be out of date').waitFor();
  expect(await titles('To do')).toEqual(['Before']);
  await press('Answer: Asked');
  await press('Approve');
  await page.getByText('nothing was sent').waitFor();

  // Or a try that is already hanging in the silence would first have to time out.
  relay.cut();
  relay.isSilent = relay.isDown = false;
  await expect.poll(() => titles('To do')).toEqual(['Before', 'During']);
  await expect
    .poll(() => page.locator('.summary').allTextContents())
    .toEqual(['During', 'Asked', 'Before']);
  await page.getByText('you are connected again').waitFor();
  expect(await page.getByRole('alert').count()).toBe(1);
  expect((await api.call('reviews/list', {})).reviews).toMatchObject([{ state: 'open' }]);
});

test('a ticket whose answer was lost is made once, though it is sent again', async () => {
  const api = projectAt(server);
  let hasLostOne = false;
  const prepare = (page) =>
    page.routeWebSocket(/feed/, (near) => {
      near.connectToServer().onMessage((text) => {
        if (hasLostOne || !JSON.parse(text).data.result?.ticket) return near.send(text);
        hasLostOne = true;
        void near.close();
      });
    });
  const { dialog, press, becomes } = await open(server.url, api.project, { prepare });

  await press('New ticket');
  await dialog.getByLabel('Title').fill('Once');
  await press('Create ticket');
  await dialog.getByText('safe to try again').waitFor();
  await becomes('Live');
  await press('Create ticket');
  await dialog.waitFor({ state: 'detached' });
  expect((await api.call('tickets/list', {})).tickets).toMatchObject([{ title: 'Once' }]);
});

test('it says when the board is incomplete, and is right after a restart', async () => {
  const data = temporaryFolder();
  const first = await ownServer({ data });
  const api = projectAt(first);
  const { ticket } = await api.call('tickets/create', { agent: 'bob', title: 'Removed later' });
  await api.call('messages/send', { agent: 'bob', text: 'From before' });

  // A server restarts a dead actor too soon for a page to be opened meanwhile.
  let lack = { complete: false, sources: { board: { ok: false } } };
  const prepare = (page) =>
    page.routeWebSocket(/feed/, (near) => {
      near.connectToServer().onMessage((text) => {
        const message = JSON.parse(text);
        Object.assign(message.data.blackboard ?? {}, lack);
        near.send(JSON.stringify(message));
      });
    });
  const { page, becomes, region, titles } = await open(first.url, api.project, {
    prepare,
    health: 'Incomplete',
  });
  await page.getByRole('alert').getByText('can’t show who is here').waitFor();
  await region('Claims').getByText('Unknown while the board is incomplete').waitFor();

  await first.close();
  lack = {};
  await becomes('Reconnecting');
  await ownServer({ port: Number(new URL(first.url).port), data });
  await api.call('tickets/remove', { agent: 'bob', ticket: ticket.id });
  await api.call('tickets/create', { agent: 'bob', title: 'New' });
  await becomes('Live');
  await expect.poll(() => titles('To do')).toEqual(['New']);
  await region('Signals').getByText('New', { exact: true }).waitFor();
  await region('Signals').getByText('Earlier signals are gone').waitFor();
  await page.getByRole('button', { name: 'Conversation with bob' }).click();
  await page.getByRole('dialog').getByText('From before').waitFor();
});

test('a crew’s link signs it in, and leaves the address', async () => {
  const data = temporaryFolder();
  const guarded = await ownServer({ data });
  const { secret } = await projectAt(guarded).call('tokens/create', { agent: 'a', role: 'admin' });
  const { page } = await open(`${guarded.url}/?project=shop#signin=${newLink(data, secret)}`);
  expect(page.url()).toBe(`${guarded.url}/?project=shop`);
});

test('it asks for a token once the server wants one, and keeps to what that allows', async () => {
  const guarded = await ownServer();
  const { page, becomes, press, titles } = await open(guarded.url);
  const root = await projectAt(guarded).call('tokens/create', { agent: 'root', role: 'admin' });
  const admin = projectAt(guarded, 'theirs', { authorization: `Bearer ${root.secret}` });
  await admin.call('tickets/create', { agent: 'root', title: 'Guarded' });
  await admin.call('messages/send', { agent: 'root', text: 'Which port?', ask: true });
  const rights = { role: 'read', projects: ['theirs'] };
  const { secret } = await admin.call('tokens/create', { agent: 'root', ...rights });

  await page.getByLabel('Token').fill('wrong');
  await press('Sign in');
  await page.getByRole('alert').getByText(/token/).waitFor();
  await page.getByLabel('Token').fill(secret);
  await press('Sign in');
  await becomes('Live');
  expect(await titles('To do')).toEqual(['Guarded']);
  expect(await page.getByRole('button', { name: 'New ticket' }).count()).toBe(0);
  const readable = await page.evaluate(() => JSON.stringify([document.cookie, localStorage]));
  expect(readable + page.url()).not.toContain(secret);

  await page.getByRole('link', { name: 'root' }).first().click();
  await page.getByRole('dialog').getByText('Which port?').waitFor();
  await press('Close');
  await page.getByRole('link', { name: 'Runtime' }).click();
  await page.getByText('your token is only for some projects').waitFor();

  await page.goto(`${guarded.url}/?project=other`);
  await page.getByRole('alert').getByText('not for the project "other"').waitFor();
  await page.getByLabel('Project').selectOption('theirs');
  await becomes('Live');
  const other = await open(guarded.url, undefined, { size: { width: 375, height: 720 } });
  const signOut = other.page.getByRole('button', { name: 'Sign out' });
  await expectInView(signOut);
  expect((await signOut.boundingBox()).height).toBe(44);
  await press('Sign out');
  await other.page.getByLabel('Token').waitFor();

  const writer = await admin.call('tokens/create', { agent: 'root', role: 'write' });
  await page.getByLabel('Token').fill(writer.secret);
  await press('Sign in');
  const answer = page.getByLabel('Your answer', { exact: true });
  await answer.fill('A secret');
  await other.page.reload();
  await other.press('Sign out');
  await other.dialog.getByText('the unsent text in another tab').waitFor();
  await other.press('Keep writing');
  await press('Sign out');
  await press('Discard');
  await page.getByLabel('Token').fill(writer.secret);
  await press('Sign in');
  expect(await answer.inputValue()).toBe('');
  await press('Set your name');
  await page.getByLabel('Your name').fill('eve');
  await press('Save name');

  await press('New ticket');
  await page.getByLabel('Title').fill('Half written');
  await admin.call('tokens/revoke', { agent: 'root', id: writer.token.id });
  await page.getByRole('dialog').getByText('The token has been revoked.').waitFor();
  await page.getByLabel('Token').fill(root.secret);
  await press('Sign in');
  await becomes('Live');
  await press('Create ticket');
  await expect.poll(() => titles('To do')).toEqual(['Guarded', 'Half written']);
});
