// The released build has no messages and no inboxes, and may share a store or a stream with today's.
import { expect, onTestFinished, test } from 'vitest';
import { ownNats } from '../mesh/nats.js';
import { projectAt } from '../support/http.js';
import { temporaryFolder } from '../support/server.js';
import { released, today } from './builds.js';

async function start(build, options) {
  const server = await (await build.entry('.')).startServer({ port: 0, ...options });
  onTestFinished(server.close);
  return { ...projectAt(server, 'shop'), close: server.close };
}

const ping = (summary) => ({ agent: 'ci', events: [{ kind: 'app.ping', summary, to: 'bob' }] });
const summariesOf = ({ signals }) => signals.map(({ summary }) => summary);

test("a released store's events fill no inbox", async () => {
  const data = temporaryFolder();
  const old = await start(released, { data });
  await old.call('events/append', ping('History'));
  await old.close();
  const server = await start(today, { data });
  await server.call('events/append', ping('News'));
  expect(summariesOf(await server.call('inbox/take', { agent: 'bob' }))).toEqual(['News']);
});

test('a released server carries on beside messages, and has them once it is upgraded', async () => {
  const [nats, data] = [(await ownNats()).url, temporaryFolder()];
  const old = await start(released, { nats, data });
  await old.call('events/append', ping('History'));
  const server = await start(today, { nats });

  const waiting = server.call('inbox/take', { agent: 'bob', waitSeconds: 45 });
  await old.call('events/append', ping('Through the old one'));
  expect(summariesOf(await waiting)).toEqual(['Through the old one']);
  await server.call('messages/send', { agent: 'ann', text: 'Why?', to: ['bob'], ask: true });
  await old.call('claims/acquire', { agent: 'ann', paths: ['src'] });
  expect(summariesOf(await old.call('signals/list', { for: 'bob' })).at(-1)).toBe('Why?');

  await old.close();
  const upgraded = await start(today, { nats, data });
  expect((await upgraded.call('blackboard/get')).blackboard.questions).toHaveLength(1);
  expect(summariesOf(await upgraded.call('inbox/take', { agent: 'bob' }))).toEqual(['Why?']);
});
