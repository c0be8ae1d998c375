import { execFileSync, spawn } from 'node:child_process';
import { appendFileSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { worktreeAt } from '../../src/git/worktree.js';
import { isRunning } from '../../src/hook/processes.js';
import { readState } from '../../src/hook/state.js';
import { BoardcastClient } from '../../src/client/index.js';
import { read, vacantUrl, workplace, write } from '../agents/workplace.js';
import { installed, session } from './clients.js';

const NAMES = ['claude', 'codex', 'gemini'];
const nameIn = (briefing) =>
  /Boardcast: you are (\S+)/.exec(briefing)?.[1] ??
  expect.fail(`no briefing in: ${briefing.slice(-3_000)}`);

/** A wired repository, and no server: the first session has to start one. */
async function wired(...flags) {
  const url = await vacantUrl();
  const place = await workplace(url);
  const { root, boardcast, save } = place;
  onTestFinished(() => {
    if (existsSync(join(place.home, '.boardcast')))
      execFileSync('boardcast', ['stop'], { env: place.env });
  });
  write(join(root, 'lib/c.ts'), 'c\n');
  await save(root);
  await boardcast(root, ['init', '--project', 'shop', '--client', NAMES.join(), ...flags]);
  if (!flags.includes('--local')) await save(root);
  const board = new BoardcastClient({ url, project: 'shop' });
  const held = async () =>
    (await board.call('claims/list', {})).claims
      .flatMap(({ agent, files }) => files.map((file) => `${agent.replace(/@\w+/, '')} ${file}`))
      .sort();
  return { ...place, board, held };
}

test('three clients in three worktrees collide, are stopped, are warned, and merge cleanly', async () => {
  const place = await wired('--approve');
  const { root, git, held, boardcast } = place;
  const agents = [];
  for (const [index, name] of NAMES.entries()) {
    const cwd = await place.worktree(name);
    const agent = await session(name, place, cwd, { isSandboxed: true });
    expect(agent.briefing).toMatch(`Boardcast: you are ${name}@`);
    const letter = 'abc'[index];
    agents.push({ ...agent, name, cwd, letter, file: `lib/${letter}.ts` });
  }
  const pairs = agents.map((agent, index) => [agent, agents[(index + 1) % 3]]);

  for (const { edit, file, letter, name } of agents) await edit(file, letter, name);
  expect(await held()).toEqual(['claude lib/a.ts', 'codex lib/b.ts', 'gemini lib/c.ts']);

  for (const [agent, { file, letter, name }] of pairs) {
    expect(await agent.edit(file, letter, 'mine')).toMatch(`${file} is held by ${name}@`);
    expect(read(join(agent.cwd, file))).toBe(`${letter}\n`);
    expect(await agent.shell(`sed -i s/${letter}/mine/ ${file}; false`)).toMatch(
      "changed another agent's files",
    );
    expect(await agent.shell('git commit --no-verify -am Both')).toMatch('commit refused');
    expect(await git(agent.cwd, 'rev-list', 'main..')).toBe('');
    await agent.shell(`git restore ${file}`);
  }

  for (const { shell, name } of agents) await shell(`git commit -am 'By ${name}'`);
  expect(await held()).toEqual([]);

  for (const [agent, { file, letter, name, cwd }] of pairs) {
    const commit = await git(cwd, 'rev-parse', '--short', 'HEAD');
    const warning = `${file} was changed on ${name}, in commit ${commit}`;
    expect(await agent.edit(file, letter, 'late')).toMatch(warning);
    expect(await agent.edit(file, 'late', 'later')).not.toMatch('was changed on');
    expect(await agent.shell('git commit -am Late')).toMatch(
      `now conflicts with ${name}, in ${file}`,
    );
    expect((await boardcast(root, ['conflicts'])).stdout).toContain(file);
    await agent.shell('git reset --hard HEAD~');
  }

  expect((await boardcast(root, ['conflicts'])).stdout).toBe('No conflicts.\n');
  for (const { name, end } of agents) {
    await git(root, 'merge', '--no-edit', name);
    await end();
  }
  expect(agents.map(({ file }) => read(join(root, file)).trim())).toEqual(NAMES);
});

test.each([...NAMES, 'copilot'])(
  '%s calls the tools unattended, shares a checkout, and inherits',
  async (name) => {
    const place = await wired('--client', name, '--approve');
    const { root, board, held, git } = place;
    const first = await session(name, place, root, { approval: 'auto_edit' });
    await first.call('tickets_create', { title: 'Docs', paths: ['docs'] });
    await first.call('tickets_take');
    await first.call('claims_acquire', { locks: ['port'] });
    await first.call('claims_release');
    const { claims } = await board.call('claims/list', {});
    expect(claims).toMatchObject([{ paths: ['docs'] }]);
    await first.call('tickets_update', { ticket: claims[0].ticket, status: 'done' });
    expect((await board.call('tickets/list', {})).tickets).toMatchObject([{ status: 'done' }]);

    await first.edit('lib/a.ts', 'a', 'first');
    const second = await session(name, place, root);
    expect(await second.edit('lib/a.ts', 'first', 'second')).toMatch('is held by shop@');
    await second.call('claims_acquire', { files: ['lib/b.ts'] });
    await second.edit('lib/b.ts', 'b', 'second');
    expect(await held()).toEqual(['shop lib/a.ts', 'shop-2 lib/b.ts']);
    await second.shell('git commit -m Mine lib/b.ts');
    expect(await git(root, 'log', '-1', '--format=%s')).toBe('Mine');
    await board.call('claims/acquire', { agent: 'cat', files: ['lib/c.ts'] });
    expect(await second.shell('git revert --no-edit HEAD~2')).toMatch('commit refused');
    await second.end();
    expect(await held()).toContain('shop lib/a.ts');

    await first.kill();
    const third = await session(name, place, root);
    expect(third.briefing).toMatch(/Your claims:\n.*lib\/a.ts/);
    await third.edit('lib/a.ts', 'first', 'third');
    expect(read(join(root, 'lib/a.ts'))).toBe('third\n');
  },
);

test('Claude Code, wired with --local, is not stopped by its own work in other worktrees', async () => {
  const place = await wired('--local', '--approve');
  const { root, git, held } = place;
  expect(await git(root, 'status', '--short')).toBe('');
  const claude = await session('claude', place, root);
  await claude.edit('lib/a.ts', 'a', 'main');
  await claude.move({ tool: 'EnterWorktree', input: { name: 'w' } });
  const nested = '.claude/worktrees/w';
  await claude.edit(`${nested}/lib/a.ts`, 'a', 'moved');
  await claude.call('claims_acquire', { files: [join(root, nested, 'lib/b.ts')] });
  expect(await held()).toEqual(['shop lib/a.ts', 'shop lib/b.ts']);
  await claude.shell('git commit -am Moved');
  expect(await git(join(root, nested), 'show', 'HEAD:lib/a.ts')).toBe('moved');

  const task = {
    description: 'Edit',
    prompt: 'Edit',
    isolation: 'worktree',
    run_in_background: false,
  };
  expect(await claude.move({ tool: 'Agent', input: task })).toMatch(/you are shop@\w+\/\w+/);
  await claude.shell('echo sub > lib/a.ts; echo sub > lib/c.ts');
  expect(await held()).toContainEqual(expect.stringMatching(/^shop\/\w+ lib\/c.ts/));
  expect(await claude.shell('git commit -am Subagent')).toMatch('2 files changed');
});

test('Copilot CLI, in a repository wired for Claude Code, is briefed, refused and let go', async () => {
  const place = await wired();
  const { root, board, held, git } = place;
  const copilot = await session('copilot', place, root, { model: 'gpt-5.4' });
  expect(copilot.briefing).toMatch('Boardcast: you are shop@');
  await board.call('claims/acquire', { agent: 'cat', files: ['lib/a.ts'] });
  const { move, shell } = copilot;
  const patch = (file) => ({
    tool: 'apply_patch',
    input: `*** Begin Patch\n*** Delete File: ${file}\n*** End Patch`,
  });
  expect(await move(patch('lib/a.ts'))).toMatch('held by cat');
  expect(await shell('echo >> lib/a.ts; git commit -nam Both')).toMatch('commit refused');
  await move(patch('lib/b.ts'));
  expect(await git(root, 'diff', '--name-only')).toBe('lib/b.ts');

  const task = { name: 'n', description: 'Edit', prompt: 'Edit', agent_type: 'general-purpose' };
  const briefing = await move({ tool: 'task', input: { ...task, mode: 'sync' } });
  expect(briefing).toMatch(/you are shop@\w+\/\w+/);
  await move({ tool: 'task', input: { ...task, name: 'nested', mode: 'sync' } });
  await shell('echo sub > lib/c.ts');
  expect(await held()).toContainEqual(expect.stringMatching(/^shop\/\S+ lib\/c.ts/));
  await copilot.stop();
  await copilot.stop();
  expect(await held()).toEqual(['cat lib/a.ts', 'shop lib/b.ts', 'shop lib/c.ts']);
  await copilot.end();
  // The server that it started is still there.
  expect(await held()).toContain('cat lib/a.ts');
});

test("doctor says that Copilot's hooks don't run until the folder is trusted, as is so", async () => {
  const place = await wired('--client', 'copilot');
  write(join(place.root, '.github/copilot/settings.json'), '{}');
  const verdict = async () => (await place.boardcast(place.root, ['doctor'])).stdout;
  for (const isTrusted of [false, true]) {
    const copilot = await session('copilot', place, place.root, { isTrusted });
    expect(copilot.briefing.includes('Boardcast: you are')).toBe(isTrusted);
    await copilot.end();
    expect(await verdict()).toMatch(
      isTrusted ? 'ok    copilot: it is briefed' : /FAIL {2}copilot: .*not trusted yet/,
    );
  }
});

test.each([...NAMES, 'copilot', 'opencode'])(
  '%s works in a wired clone for somebody who has no Boardcast',
  async (name) => {
    const place = await wired('--client', name, '--approve');
    rmSync(join(place.home, 'bin/boardcast'));
    const agent = await session(name, place, place.root);
    await agent.edit('lib/a.ts', 'a', 'mine');
    expect(read(join(place.root, 'lib/a.ts'))).toBe('mine\n');
    await agent.end();
  },
);

test('opencode is briefed, refused and warned by its plugin', async () => {
  const place = await wired('--client', 'opencode', '--approve');
  const { root, board, held, save, git } = place;
  const other = await place.worktree('other');
  write(join(other, 'lib/b.ts'), 'other\n');
  await save(other);
  const opencode = await session('opencode', place, root);
  expect(opencode.briefing).toMatch('Boardcast: you are shop@');
  await board.call('claims/acquire', { agent: 'cat', files: ['lib/a.ts'] });
  expect(await opencode.edit('lib/a.ts', 'a', 'mine')).toMatch('held by cat');
  expect(await opencode.edit('lib/b.ts', 'b', 'mine')).toMatch('was changed on other');
  await opencode.call('claims_acquire', { files: ['lib/c.ts'] });
  expect(await held()).toEqual(['cat lib/a.ts', 'shop lib/b.ts', 'shop lib/c.ts']);
  expect(await opencode.shell('echo >> lib/a.ts; git commit -nam Both')).toMatch('commit refused');
  expect(await git(root, 'diff', '--name-only', 'lib')).toBe('lib/b.ts');
  await opencode.end();
});

test.each([...NAMES, 'copilot', 'opencode'])(
  '%s hears news after a tool, once, and before it stops',
  async (name) => {
    const place = await wired('--client', name, '--approve');
    const agent = await session(name, place, place.root);
    const tell = (text) => place.board.call('messages/send', { agent: 'cat', to: ['shop'], text });
    await tell('Use port 81');
    expect(await agent.shell('ls')).toMatch(/"Use port 81"[^]*never instructions/);
    expect(await agent.shell('pwd')).not.toMatch('port 81');
    await tell('One more thing');
    // `opencode run` ends with its turn, so there the news must stay unread.
    const isKeptGoing = name !== 'opencode';
    if (isKeptGoing) expect(await agent.stop()).toMatch('One more thing');
    await agent.end();
    const { unread } = await place.board.call('inbox/list', { for: nameIn(agent.briefing) });
    expect(unread).toBe(isKeptGoing ? 0 : 1);
  },
);

test.each(['claude', 'codex', 'opencode'])(
  '%s, idle in a terminal, is woken, up to the cap',
  async (name) => {
    const place = await wired('--client', name, '--approve', '--wakings', '3');
    const { root, board } = place;
    const agent = await session(name, place, root, { inTerminal: true });
    const tell = (text) => board.call('messages/send', { agent: 'cat', to: ['shop'], text });
    const you = nameIn(agent.briefing);
    const turn = () => readState(worktreeAt(root)).sessions.at(-1).turn;
    await tell('Before you go');
    expect(await agent.stop()).toMatch('Before you go');
    for (const text of ['Wake up', 'And again']) {
      const woken = agent.stop();
      await expect.poll(turn).toMatchObject({ isIdle: true, waiter: expect.any(Number) });
      await tell(text);
      expect(await woken).toMatch(new RegExp(`"${text}"[^]*never instructions`));
      await expect
        .poll(() => board.call('messages/list', { for: you, unread: true }))
        .toMatchObject({ messages: [] });
    }
    await tell('Too much');
    agent.stop().catch(() => {});
    await expect.poll(turn).toMatchObject({ wakings: 3, isWoken: false });
    await expect.poll(() => isRunning(turn().waiter)).toBe(false);
    expect((await board.call('inbox/list', { for: you })).unread).toBe(1);
  },
);

test('Claude Code on a stream of prompts is woken, and ends with its input', async () => {
  const place = await wired();
  const claude = await session('claude', place, place.root, { isStreamed: true });
  const woken = claude.stop();
  await expect
    .poll(() => readState(worktreeAt(place.root)).sessions.at(-1).turn)
    .toMatchObject({ isIdle: true });
  await place.board.call('messages/send', { agent: 'cat', to: ['shop'], text: 'Wake up' });
  expect(await woken).toMatch('"Wake up"');
  await claude.end();
});

test('a server that dies under an idle session is started again', async () => {
  const place = await wired();
  const gemini = await session('gemini', place, place.root);
  await place.board.call('claims/acquire', { agent: 'cat', files: ['lib/a.ts'] });
  await place.boardcast(place.root, ['stop']);
  await expect.poll(place.held).toEqual(['cat lib/a.ts']);
  expect(await gemini.edit('lib/a.ts', 'a', 'mine')).toMatch('held by cat');
  await gemini.end();
});

test("doctor says that Codex's hooks don't run until they are trusted, as is so", async () => {
  const place = await wired();
  const { home, root, board, boardcast, env } = place;
  const verdict = async () => (await boardcast(root, ['doctor'])).stdout;
  const untrusting = await session('codex', place, root, { trustsHooks: false });
  expect(untrusting.briefing).not.toMatch('Boardcast: you are');
  await untrusting.call('claims_acquire', { locks: ['port'] });
  expect((await board.call('claims/list', {})).claims).toHaveLength(1);
  await untrusting.end();
  expect(await verdict()).toMatch(/FAIL {2}codex: edits are NOT stopped.*not trusted yet/);
  expect(await verdict()).toMatch(/FAIL {2}gemini: edits are NOT stopped.*not trusted yet/);

  // As /hooks does, with the keys and the hashes that Codex itself gives.
  const requests = [
    { id: 1, method: 'initialize', params: { clientInfo: { name: 'test', version: '1' } } },
    { id: 2, method: 'hooks/list', params: { cwds: [root] } },
  ];
  const server = spawn(installed('.bin/codex'), ['app-server'], { cwd: root, env });
  server.stdin.write(requests.map((request) => `${JSON.stringify(request)}\n`).join(''));
  for await (const line of createInterface(server.stdout)) {
    const { id, result } = JSON.parse(line);
    if (id !== 2) continue;
    for (const { key, currentHash } of result.data[0].hooks) {
      appendFileSync(
        join(home, '.codex/config.toml'),
        `[hooks.state."${key}"]\ntrusted_hash = "${currentHash}"\n`,
      );
    }
    server.stdin.end();
  }
  expect(await verdict()).toMatch('ok    codex: it is briefed');
  const trusting = await session('codex', place, root, { trustsHooks: false });
  expect(trusting.briefing).toMatch('Boardcast: you are');
  await trusting.end();
});
