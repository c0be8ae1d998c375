import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { answerHook } from '../../src/hook/hook.js';
import { clientNamed } from '../../src/install/clients/index.js';
import { guardedGateway, issue } from '../access/guarded.js';
import { vacantUrl, workplace, write } from './workplace.js';

const gateway = guardedGateway();
const SILENCE = { code: 0, stdout: '', stderr: '' };

/** A wired repository, whose settings are not yet committed, on a server that needs a token. */
async function wired() {
  const board = await issue(gateway, { role: 'write' });
  const place = await workplace(gateway.url, { BOARDCAST_TOKEN: board.secret });
  await place.boardcast(place.root, ['init', '--project', board.project]);
  const claim = (input) => board.call('claims/acquire', { agent: 'bob', intent: 'Mine', ...input });
  const claims = async () => (await board.call('claims/list')).claims;
  // In this process, which is far quicker. Other tests start the command.
  const hook = async (event, flags = {}) => {
    const options = { url: gateway.url, token: board.secret, ...flags };
    const said = await answerHook(clientNamed('claude'), JSON.stringify(event), options);
    return {
      code: said.exitCode ?? 0,
      stdout: JSON.stringify(said.json) ?? '',
      stderr: said.stderr ?? '',
    };
  };
  const edit = (cwd, file_path, { agent_id, ...flags } = {}) =>
    hook(
      {
        hook_event_name: 'PreToolUse',
        cwd,
        agent_id,
        tool_name: 'Edit',
        tool_input: { file_path },
      },
      flags,
    );
  return { ...place, hook, edit, board, claim, claims };
}

test('the hook finds a held file however it is reached', async () => {
  const { home, root, claim, edit, hook, worktree, git } = await wired();
  await claim({ paths: ['lib'] });
  const [second, nested] = [await worktree('second'), await worktree('shop/.trees/nested')];
  symlinkSync(root, join(home, 'link'));
  await git(root, 'init', '--quiet', 'lib/vendored');
  const notebook = { tool_name: 'NotebookEdit', tool_input: { notebook_path: 'lib/n.ipynb' } };

  const outcomes = await Promise.all([
    edit(root, join(home, 'link/lib/new/c.ts')),
    edit(join(second, 'lib'), 'a.ts'),
    edit(root, join(nested, 'lib/a.ts')),
    edit(root, 'lib/vendored/v.ts'),
    hook({ hook_event_name: 'PreToolUse', cwd: root, ...notebook }),
  ]);
  expect(
    outcomes.map(({ code, stderr }) => [code, /(\S+) is held by bob/.exec(stderr)?.[1]]),
  ).toEqual(
    ['lib/new/c.ts', 'lib/a.ts', 'lib/a.ts', 'lib/vendored/v.ts', 'lib/n.ipynb'].map((file) => [
      2,
      file,
    ]),
  );
});

test('it claims a free file literally, renews it, and gives it up at the end', async () => {
  const { home, root, board, claim, claims, edit, hook, boardcast } = await wired();
  await claim({ files: ['shared.md'], mode: 'shared' });
  const files = ['app/{id}*.ts', 'shared.md', join(home, 'notes.md')];
  expect(await Promise.all(files.map((file) => edit(root, file)))).toEqual(
    files.map(() => SILENCE),
  );
  const [, first, ...more] = await claims();
  expect([first.files, more]).toEqual([['app/{id}*.ts'], []]);

  await gateway.clock.advance(1_000);
  await Promise.all([edit(root, files[0]), boardcast(root, ['claims', 'acquire', '--locks', 'x'])]);
  expect((await claims()).slice(1)).toMatchObject([
    { id: first.id, expiresAtMs: first.expiresAtMs + 1_000 },
    { agent: first.agent, locks: ['x'] },
  ]);

  await hook({ hook_event_name: 'SessionEnd', cwd: root, reason: 'other' });
  const { blackboard } = await board.call('blackboard/get');
  expect(blackboard.claims.map(({ id }) => id)).not.toContain(first.id);
  expect(blackboard).toMatchObject({ claims: [{}, {}], peers: [] });
});

test("subagents are stopped by each other's claims, and never by their parent's", async () => {
  const { root, claims, edit, hook, commit, git } = await wired();
  const one = { agent_id: 'one' };
  expect(await Promise.all([edit(root, 'lib/a.ts', one), edit(root, 'lib/b.ts')])).toEqual([
    SILENCE,
    SILENCE,
  ]);
  const { agent: parent } = (await claims()).find(({ files }) => files[0] === 'lib/b.ts');
  const toolCall = (tool_input) =>
    hook({
      hook_event_name: 'PreToolUse',
      cwd: root,
      ...one,
      tool_name: 'mcp__boardcast__claims_acquire',
      tool_input,
    });
  write(join(root, 'lib/a.ts'), 'edited\n');

  const [sibling, parents, unnamed, named, briefing, committed] = await Promise.all([
    edit(root, 'lib/a.ts', { agent_id: 'two' }),
    edit(root, 'lib/b.ts', one),
    toolCall({}),
    toolCall({ agent: `${parent}/one` }),
    hook({ hook_event_name: 'SubagentStart', cwd: root, ...one }),
    commit(root),
  ]);
  expect([sibling, parents, unnamed, named, committed].map(({ code }) => code)).toEqual([
    2, 0, 2, 0, 0,
  ]);
  expect(unnamed.stderr).toContain(`"agent": "${parent}/one"`);
  expect(JSON.parse(briefing.stdout).hookSpecificOutput.additionalContext).toContain(
    `${parent}/one`,
  );

  await git(root, 'reset', '--soft', 'HEAD~');
  await edit(root, 'lib/a.ts', one);
  await hook({ hook_event_name: 'SubagentStop', cwd: root, ...one });
  expect((await claims()).map(({ agent }) => agent)).toEqual([parent, parent]);
  expect((await edit(root, 'lib/a.ts', { agent: 'roommate' })).code).toBe(2);
});

test('the guard refuses a rename and a deletion, but not what a merge brings along', async () => {
  const { root, claim, commit, git, save, worktree } = await wired();
  const other = await worktree('other');
  write(join(other, 'lib/naïve name.ts'), 'new\n');
  await save(other);
  await claim({ paths: ['lib'], intent: 'Mine\u001b[2J' });

  await git(root, 'merge', '--no-commit', '--no-ff', 'other');
  expect((await commit(root)).code).toBe(0);
  await git(root, 'mv', 'lib/a.ts', 'moved.ts');
  await git(root, 'rm', 'lib/naïve name.ts');
  const { code, stderr } = await commit(root);
  expect(code).toBe(1);
  expect(stderr).toMatch(/lib\/a.ts: held by bob for "Mine \[2J" until \d\d:\d\d/);
  expect(stderr).toContain('lib/naïve name.ts: held by bob');
});

test("with no server an agent is refused, and a person's commit passes unless it is strict", async () => {
  const { root, boardcast, commit, edit } = await workplace(await vacantUrl());
  await boardcast(root, ['init']);
  const attempt = async (text) => {
    write(join(root, 'lib/a.ts'), text);
    const agents = await Promise.all([
      edit(root, 'lib/a.ts'),
      commit(root, { BOARDCAST_AGENT: 'ann' }),
    ]);
    const outcomes = [...agents, await commit(root)];
    for (const { stderr } of outcomes) expect(stderr).toContain('cannot reach the server');
    return outcomes.map(({ code }) => code);
  };
  expect(await attempt('one')).toEqual([2, 1, 0]);
  write(join(root, '.boardcast.json'), '\uFEFF// Ours\r\n{"project": "shop",}\r\n');
  await boardcast(root, ['init', '--strict']);
  expect(await attempt('two')).toEqual([2, 1, 1]);
  await boardcast(root, ['init', '--no-strict']);
  expect(await edit(root, 'lib/a.ts')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('warning'),
  });
});

test('without the right token nobody passes, and the cause is told', async () => {
  const { root, commit, edit } = await wired();
  const stranger = await issue(gateway, { role: 'write', projects: ['another'] });
  write(join(root, 'lib/a.ts'), 'edited');
  for (const BOARDCAST_TOKEN of ['', stranger.secret]) {
    const tries = [
      edit(root, 'lib/a.ts', { token: BOARDCAST_TOKEN }),
      commit(root, { BOARDCAST_TOKEN }),
    ];
    expect(await Promise.all(tries)).toMatchObject(
      [2, 1].map((code) => ({ code, stderr: expect.stringMatching(/cannot be checked.*token/) })),
    );
  }
});

test('a guard that a sandbox cuts off passes just what the hook has checked', async () => {
  const { root, commit, hook } = await wired();
  const sandbox = { BOARDCAST_URL: await vacantUrl(), CLAUDE_CODE_SESSION_ID: 'one' };
  const announce = (command) =>
    hook({
      hook_event_name: 'PreToolUse',
      session_id: 'one',
      cwd: root,
      tool_name: 'Bash',
      tool_input: { command },
    });
  write(join(root, 'lib/a.ts'), 'edited');
  await announce('make release');
  expect(await commit(root, sandbox)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('a command of its own'),
  });
  await announce('git commit -am Work');
  expect(await commit(root, sandbox)).toMatchObject({ code: 0, stderr: '' });
});

test('doctor tries the guard for real, and is loud about a worktree where it will not run', async () => {
  const { home, root, boardcast, claims, git, worktree } = await wired();
  await git(root, 'config', 'core.hooksPath', '.hooks');
  const [bare, broken] = [await worktree('bare'), await worktree('broken')];
  await boardcast(root, ['init', '--client', 'claude']);
  write(join(broken, '.hooks/pre-commit'), '#!/bin/sh\nboardcast guard || true\n', 0o755);

  const { code, stdout } = await boardcast(root, ['doctor']);
  expect(code).toBe(1);
  expect(stdout).toContain(`ok    The guard refuses a claimed file in ${root}\n`);
  expect(stdout).toMatch(
    new RegExp(`FAIL  The guard will NOT run in ${bare}.*\n.*hooksPath is relative`),
  );
  expect(stdout).toContain(`FAIL  The guard does NOT stop a claimed file in ${broken}`);
  expect(stdout).toContain(`warn  claude: .mcp.json is not wired in ${home}/bare`);
  expect(await claims()).toEqual([]);
  expect(await git(root, 'diff', '--cached', '--name-only')).toBe('');
});
