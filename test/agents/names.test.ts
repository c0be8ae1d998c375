// Whose name a session has, and what passes from one to another.
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { worktreeAt } from '../../src/git/worktree.js';
import { Bridge } from '../../src/hook/bridge.js';
import { updateState } from '../../src/hook/state.js';
import { toolset } from '../../src/mcp/tools.js';
import { ownActor, sharedServer } from '../support/server.js';
import { repository, sh } from './hooks.js';
import { vacantUrl, workplace, write } from './workplace.js';

const server = sharedServer();
const { tools } = toolset('all');

function bridgeAt(cwd, options) {
  const bridge = new Bridge({ ...options, cwd });
  onTestFinished(() => bridge.close());
  bridge.join();
  const call = async (name, input = {}) => {
    bridge.join();
    return (await bridge.toolbox.run(tools.get(name), input, new AbortController().signal)).result;
  };
  return { call, close: () => bridge.close(), name: async () => (await call('claims_list')).you };
}

test('a resumed conversation has its own name, files, ticket and mail, whoever comes first', async () => {
  const { ann, board, options, session, held } = repository(server);
  const [a, b] = [session(ann), session(ann)];
  const [first, second] = [await a.start(), await b.start()];
  await Promise.all([a.edit('lib/a.ts'), b.edit('lib/b.ts')]);
  await board.call('tickets/create', { agent: 'cat', title: 'Of the first', assignee: first });
  await board.call('messages/send', { agent: 'cat', to: [first], text: 'To the first' });
  await a.hook('SessionEnd');
  a.crash();
  b.crash();

  const bridge = bridgeAt(ann, options);
  const briefing = await b.hook('SessionStart');
  expect(briefing).toContain(`you are ${second} `);
  expect(briefing).not.toContain('the first');
  expect([await bridge.name(), await held()]).toEqual([second, ['ann-2 lib/b.ts']]);
  expect(await a.hook('SessionStart')).toMatch(/Of the first[^]*lib\/a.ts[^]*To the first/);
  // The two now share a client, whose MCP server acts for the newer.
  const use = { tool_name: 'mcp__boardcast__tickets_take', tool_input: {} };
  expect([await bridge.name(), await a.hook('PreToolUse', use)]).toEqual([first, '']);
  expect(await b.hook('PreToolUse', use)).toContain(`Pass "agent": "${second}"`);
});

test('a new conversation has a new name and the files that were left; a cleared one goes on', async () => {
  const { ann, session, held } = repository(server);
  const [one, cleared, next] = [session(ann), session(ann), session(ann)];
  const name = await one.start();
  await one.edit('lib/a.ts');
  await one.edit('lib/b.ts');
  await one.hook('SessionEnd', { reason: 'clear' });
  expect([await cleared.start(), (await held()).length]).toEqual([name, 2]);
  cleared.crash();
  sh(ann, 'git restore lib/b.ts');
  expect(await next.hook('SessionStart')).toMatch(new RegExp(`you are ${name}-2 [^]*News: none`));
  expect(await held()).toEqual(['ann-2 lib/a.ts']);
});

test('Cursor has a name of its own beside another session, for all its chats and its MCP server', async () => {
  const { ann, options, session } = repository(server);
  const other = session(ann);
  const name = await other.start();
  updateState(worktreeAt(ann), ({ sessions }) => (sessions[0].pid = process.pid));
  const bridge = bridgeAt(ann, options);
  for (const conversation_id of ['one', 'two']) {
    const chat = session(ann, { conversation_id }, 'cursor');
    expect(await chat.hook('sessionStart')).toContain(`you are ${name}-2 `);
  }
  expect(await bridge.name()).toBe(`${name}-2`);
});

test('an idle session is woken though its MCP server was restarted', async () => {
  const { ann, board, options, session } = repository(server);
  onTestFinished(vi.unstubAllEnvs);
  vi.stubEnv('CLAUDE_CODE_SESSION_ATTENDED', '1');
  const a = session(ann);
  const name = await a.start();
  const first = bridgeAt(ann, options);
  await a.hook('Stop');
  const woken = a.hook('Stop', {}, { wake: true });
  first.close();
  expect(await bridgeAt(ann, options).name()).toBe(name);
  await board.call('messages/send', { agent: 'cat', to: [name], text: 'Wake up' });
  expect(await woken).toContain('"Wake up"');
});

test('with a given name and its ticket, a session keeps all that it holds when its MCP server dies', async () => {
  const gateway = await ownActor('gateway');
  const { ann, board, options, session, claims } = repository(gateway);
  onTestFinished(vi.unstubAllEnvs);
  vi.stubEnv('BOARDCAST_AGENT', 'crew-1');
  await board.call('tickets/create', { agent: 'cat', title: 'Its work', paths: ['lib'] });
  await board.call('tickets/take', { agent: 'crew-1' });
  const a = session(ann);
  expect(await a.hook('SessionStart')).toMatch(/you are crew-1 [^]*"Its work" \(doing\)/);
  expect([await a.edit('lib/a.ts'), await a.edit('new.ts')]).toEqual(['', '']);
  const bridge = bridgeAt(ann, options);
  await bridge.call('claims_acquire', { locks: ['port'] });
  bridge.close();

  await gateway.clock.advance(400_000);
  updateState(worktreeAt(ann), ({ sessions }) => (sessions[0].renewedAtMs -= 400_000));
  await a.news();
  const renewed = { agent: 'crew-1', expiresAtMs: gateway.clock.now() + 600_000 };
  expect(await claims()).toMatchObject([renewed, renewed, renewed]);
  await a.hook('SessionEnd');
  expect(await claims()).toMatchObject([{ paths: ['lib'] }, { locks: ['port'] }]);
});

test("the MCP server records a ticket's work, so that the hook need not wait for that", async () => {
  const { ann, board, options, session } = repository(server);
  write(join(ann, '.boardcast.json'), JSON.stringify({ project: options.project }));
  const a = session(ann);
  await board.call('tickets/create', { agent: 'cat', title: 'Its work' });
  await board.call('tickets/take', { agent: await a.start() });
  bridgeAt(ann, options);
  await a.edit('lib/a.ts');
  const work = async () => (await board.call('tickets/list', {})).tickets[0].work;
  await expect.poll(async () => (await work())?.uncommitted).toContain('lib/a.ts');
  await a.shell('git commit -qam Mine');
  await expect.poll(work).toMatchObject({ commit: sh(ann, 'git rev-parse HEAD') });
});

test("a subagent's ticket, claims, edits and mail pass to its parent", async () => {
  const { ann, board, session, claims } = repository(server);
  const a = session(ann);
  const parent = await a.start();
  const [sub, agent] = [session(ann, { ...a.base, agent_id: 'sub' }), `${parent}/sub`];
  await board.call('tickets/create', { agent: 'cat', title: 'Begun', paths: ['lib'] });
  await board.call('tickets/take', { agent });
  await board.call('claims/acquire', { agent, locks: ['port'] });
  await sub.edit('lib/a.ts');
  await sub.edit('new.ts');
  const { message } = await board.call('messages/send', { agent, text: 'Which?', ask: true });
  await board.call('messages/send', { agent: 'cat', to: [agent], text: 'Mind the tests' });
  await sub.hook('SubagentStop');
  await board.call('messages/send', { agent: 'cat', replyTo: message.id, text: 'The second' });

  const { tickets } = await board.call('tickets/list', {});
  expect(tickets).toMatchObject([{ status: 'doing', assignee: parent }]);
  expect((await claims()).map((claim) => claim.agent)).toEqual([parent, parent, parent]);
  expect(await a.news()).toMatch(/Mind the tests[^]*The second/);
});

test('`conflicts` exits with 3, and names the tickets', async () => {
  const { ann, bob, board, options, session } = repository(server);
  for (const cwd of [ann, bob]) sh(cwd, 'pwd > lib/a.ts; git commit -qam Mine');
  await board.call('tickets/import', { agent: 'cat', tickets: [{ key: 'SHOP-1', title: 'Work' }] });
  await board.call('tickets/take', { agent: await session(bob).start() });
  const { boardcast } = await workplace(server.url);
  expect(await boardcast(ann, ['conflicts', '--project', options.project])).toEqual({
    code: 3,
    stdout: 'ann and bob (SHOP-1) conflict in:\n  lib/a.ts\n',
    stderr: '',
  });
});

test("a dead conversation's ticket waits for it, until another in its worktree needs the files", async () => {
  const { ann, bob, board, session } = repository(server);
  const [first, idle, next, stranger] = [session(ann), session(ann), session(ann), session(bob)];
  const tickets = async () => (await board.call('tickets/list', {})).tickets;
  await board.call('tickets/create', { agent: 'cat', title: 'Begun', paths: ['lib'] });
  const name = await first.start();
  await board.call('tickets/take', { agent: name });
  const idler = await idle.start();
  expect(await idle.edit('lib/a.ts')).toContain('REFUSED');
  first.crash();
  const heir = await next.start();
  expect(await stranger.edit('lib/a.ts')).toContain('REFUSED');
  expect(await tickets()).toMatchObject([{ assignee: name }]);

  expect(await next.edit('lib/a.ts')).toContain('is yours now');
  expect(await tickets()).toMatchObject([{ status: 'doing', assignee: heir }]);
  // With dirty files the ticket passes at the start, and a resumed conversation can have it back.
  await next.hook('SessionEnd');
  const last = session(ann);
  expect(await last.hook('SessionStart')).toContain('"Begun" (doing)');
  last.crash();
  await first.start();
  expect(await first.shell('git commit -qam Mine')).not.toContain('REFUSED');
  expect(await tickets()).toMatchObject([{ status: 'doing', assignee: name }]);

  first.crash();
  await board.call('tickets/create', { agent: 'cat', title: 'Other' });
  await board.call('tickets/take', { agent: idler });
  expect(await idle.edit('lib/b.ts')).not.toContain('REFUSED');
  expect((await tickets()).find(({ title }) => title === 'Begun').status).toBe('todo');
});

test('a session whose start failed is briefed after its first tool, once', async () => {
  const { ann, session } = repository(server);
  const a = session(ann);
  const url = await vacantUrl();
  expect(await a.hook('SessionStart', {}, { url })).toContain('not being checked');
  expect(await a.edit('lib/a.ts')).toMatch(/^Boardcast: you are ann@[^]*lib\/a.ts/);
  expect(await a.news()).toBe('');
});
