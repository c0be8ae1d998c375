// The released build has no messages and no inboxes, and may share a store or a stream with today's.
import { expect, onTestFinished, test } from 'vitest';
import { overStdio } from '../agents/mcp-client.js';
import { workplace } from '../agents/workplace.js';
import { ownNats } from '../mesh/nats.js';
import { projectAt } from '../support/http.js';
import { temporaryFolder } from '../support/server.js';
import { released, today } from './builds.js';

async function start(build, options?) {
  const server = await (await build.entry('.')).startServer({ port: 0, ...options });
  onTestFinished(server.close);
  return { ...projectAt(server, 'shop'), url: server.url, close: server.close };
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

test("today's hooks and tools work with a released server, and say that it is older", async () => {
  const old = await start(released);
  const place = await workplace(old.url, { BOARDCAST_PROJECT: 'shop', BOARDCAST_STRICT: '1' });
  const { root } = place;
  await place.boardcast(root, ['init', '--client', 'claude']);
  const hook = (hook_event_name, more?, flags = []) =>
    place.boardcast(root, ['hook', ...flags], {
      input: JSON.stringify({ hook_event_name, cwd: root, session_id: 's', ...more }),
    });
  const briefing = (await hook('SessionStart')).stdout;
  expect(briefing).toMatch(/you are shop@[^]*an older Boardcast/);
  const edit = { tool_name: 'Edit', tool_input: { file_path: `${root}/lib/a.ts` } };
  const shell = { tool_name: 'Bash', tool_input: { command: 'git commit -am Work' } };
  const silence = { code: 0, stdout: '', stderr: '' };
  for (const tool of [edit, shell]) {
    expect(await hook('PreToolUse', tool)).toEqual(silence);
    expect(await hook('PostToolUse', tool)).toEqual(silence);
  }
  expect(await hook('Stop')).toEqual(silence);
  expect(await hook('Stop', {}, ['--wake'])).toEqual(silence);
  expect((await place.boardcast(root, ['doctor'])).stdout).toMatch('claude: it hears NO news');

  const agent = await overStdio(place, root, { args: ['mcp', '--tools', 'core'] });
  const older = expect.stringContaining('an older Boardcast');
  await agent.call('claims_acquire', { paths: ['docs'] });
  expect(await agent.call('blackboard_get')).toMatchObject({
    blackboard: { claims: [{ paths: ['docs'] }] },
    waitingForYou: [older],
  });
  expect(await agent.refusal('signals_wait')).toMatchObject({ whatToDo: older });
  expect(await agent.refusal('messages_send', { text: 'Hi' })).toMatchObject({ whatToDo: older });
  expect(await agent.refusal('tickets_take', { label: 'x' })).toMatchObject({ whatToDo: older });
  await agent.call('tickets_create', { title: 'One' });
  expect(await agent.call('tickets_take')).toMatchObject({ ticket: { title: 'One' } });
  expect(await hook('SessionEnd')).toEqual(silence);
});
