// What the hooks in Claude Code's settings do when another client runs them.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLIENTS, clientNamed } from '../../src/install/clients/index.js';
import { hooksWiring } from '../../src/install/init/wiring.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { overStdio } from './mcp-client.js';
import { vacantUrl, workplace } from './workplace.js';

const server = sharedServer();
const commandsOf = (client) =>
  Object.values(JSON.parse(hooksWiring(client).add('', ['boardcast'])).hooks)
    .flat()
    .map((item) => (item.hooks?.[0] ?? item).command);

async function besideBob() {
  const board = projectAt(server);
  const place = await workplace(server.url, { BOARDCAST_PROJECT: board.project });
  await board.call('claims/acquire', { agent: 'bob', paths: ['lib'] });
  const send = (event, variables, flags = '') => {
    const input = JSON.stringify({ cwd: place.root, session_id: 'one', ...event });
    const [command] = commandsOf(clientNamed('claude'));
    return place.start(place.root, ['sh', '-c', command + flags], { input, ...variables }).ended;
  };
  return { ...place, send };
}

test('Copilot is refused in words that its model gets, and is never kept waiting', async () => {
  const { send } = await besideBob();
  // As when Claude Code has started it.
  const env = {
    COPILOT_CLI: '1',
    CLAUDE_CODE_ENTRYPOINT: 'cli',
    CLAUDE_CODE_SESSION_ATTENDED: '1',
  };
  const edit = { hook_event_name: 'PreToolUse', timestamp: 'now', tool_name: 'Edit' };
  const patch = '*** Begin Patch\n*** Delete File: lib/a.ts\n*** End Patch';
  for (const tool_input of [{ path: 'lib/a.ts' }, patch]) {
    const { code, stdout } = await send({ ...edit, tool_input }, env);
    expect([code, JSON.parse(stdout)]).toEqual([
      0,
      {
        permissionDecision: 'deny',
        permissionDecisionReason: expect.stringMatching('held by bob'),
      },
    ]);
  }
  const stop = { hook_event_name: 'Stop', timestamp: 'now' };
  expect(await send(stop, env, ' --wake')).toMatchObject({ code: 0, stdout: '' });
});

test('a client that is not known is neither refused nor kept waiting', async () => {
  const { send, root } = await besideBob();
  const edit = { tool_name: 'Edit', tool_input: { file_path: 'lib/a.ts' } };
  const answers = await Promise.all([
    send({ hook_event_name: 'PreToolUse', ...edit }, { CLAUDE_PROJECT_DIR: root }),
    send({ event: 'before', ...edit }, { BOARDCAST_STRICT: '1' }),
    send({ hook_event_name: 'SessionStart' }).then(() =>
      send({ hook_event_name: 'Stop' }, {}, ' --wake'),
    ),
  ]);
  for (const answer of answers) expect(answer).toMatchObject({ code: 0, stdout: '' });
});

test('for somebody who has no Boardcast, no committed hook does anything', async () => {
  const { home, root, start } = await workplace(await vacantUrl());
  rmSync(join(home, 'bin/boardcast'));
  const clients = CLIENTS.filter(({ hooks }) => typeof hooks.shape === 'string');
  for (const command of new Set(clients.flatMap(commandsOf))) {
    const answer = await start(root, ['sh', '-c', command]).ended;
    expect(answer).toEqual({ code: 0, stdout: '', stderr: '' });
  }
});

test("Cursor's server works when its variables are not expanded", async () => {
  const place = await besideBob();
  const { flags, fields } = clientNamed('cursor').server;
  const env = { ...place.env, BOARDCAST_TOKEN: fields.env.BOARDCAST_TOKEN };
  const entry = { command: 'boardcast', args: ['mcp', ...flags] };
  const cursor = await overStdio({ ...place, env }, place.root, entry);
  expect((await cursor.call('claims_list')).you).toMatch(/^shop@/);
});
