import { existsSync, lstatSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { projectNameOf } from '../../src/install/init/plan.js';
import { MAIN, read, vacantUrl, workplace, write } from './workplace.js';

const SAVED = {
  '.mcp.json': '\uFEFF{\r\n\t"mcpServers": {\r\n\t\t"db": {"command": "db"}, // ours\r\n\t},\r\n}',
  '.gemini/settings.json': '{"theme": "dark"}',
  '.codex/config.toml': "# Ours\r\nmodel   = 'big'",
  '.cursor/rules/style.mdc': 'Be brief',
  'CLAUDE.md': 'Be kind',
};

test('init wires the clients that it finds, once, and --remove leaves every byte as it was', async () => {
  const { root, boardcast, git, save, commit } = await workplace(await vacantUrl());
  for (const [file, text] of Object.entries(SAVED)) write(join(root, file), text);
  await save(root);
  const hook = join(root, '.git/hooks/pre-commit');
  const script = '#!/usr/bin/env bash\necho "ran $(basename "$0")"\nexit 0';
  write(hook, script, 0o755);

  const dry = await boardcast(root, ['init', '--dry-run']);
  expect(dry.stdout).toContain('would create .cursor/mcp.json');
  expect([await git(root, 'status', '--short'), read(hook)]).toEqual(['', script]);

  expect((await boardcast(root, ['init'])).stdout).toContain('claude, codex, cursor, gemini');
  expect(read(join(root, '.mcp.json'))).toMatch(/^\uFEFF[^]*\/\/ ours\r\n\t\t"boardcast": \{\r\n/);
  expect((await boardcast(root, ['init'])).stdout).toContain('Nothing to change.');
  expect((await commit(root)).stderr).toMatch(/not checked for claims[^]*ran pre-commit/);

  await boardcast(root, ['init', '--remove']);
  await git(root, 'add', '--all');
  expect(await git(root, 'diff', '--cached', '--stat', 'HEAD~')).toBe('');
  expect([read(hook), existsSync(join(root, '.claude'))]).toEqual([script, false]);
});

test('a hook that is no shell script runs after the guard, which need not be on the PATH', async () => {
  const { home, root, start, commit } = await workplace(await vacantUrl());
  rmSync(join(home, 'bin/boardcast'));
  const hook = join(root, '.git/hooks/pre-commit');
  // Like many, it goes by the name that it was called by, and reads a file beside that.
  const lint = `console.log(require('fs').readFileSync(process.argv[1] + '.txt', 'utf8'))`;
  write(join(home, 'lint'), `#!/usr/bin/env node\n${lint}; process.exit(1)`, 0o755);
  symlinkSync(join(home, 'lint'), hook);

  await start(root, ['node', MAIN, 'init']).ended;
  write(`${hook}.txt`, 'lint');
  write(join(root, 'lib/a.ts'), 'edited');
  const stderr = expect.stringMatching(/cannot reach the server.*\nlint/);
  expect(await commit(root)).toMatchObject({ code: 1, stderr });
  await start(root, ['node', MAIN, 'init', '--remove']).ended;
  expect(lstatSync(hook).isSymbolicLink()).toBe(true);
});

test('under Husky the guard goes into the script, not the generated entry', async () => {
  const { root, boardcast, git } = await workplace(await vacantUrl());
  await git(root, 'config', 'core.hooksPath', '.husky/_');
  write(join(root, '.husky/pre-commit'), 'npm test\n');
  await boardcast(root, ['init']);
  expect(read(join(root, '.husky/pre-commit'))).toMatch(
    /^# >>> [^]*boardcast guard[^]*\nnpm test\n$/,
  );
  expect(existsSync(join(root, '.husky/_'))).toBe(false);
});

test('one broken file is named, and nothing is written', async () => {
  const { root, boardcast, git } = await workplace(await vacantUrl());
  write(join(root, '.gemini/settings.json'), '{\n  "theme": dark\n}');
  const { code, stderr } = await boardcast(root, ['init', '--client', 'all']);
  expect([code, stderr]).toEqual([2, expect.stringContaining('settings.json: line 2 is not JSON')]);
  expect(await git(root, 'status', '--short')).toBe('?? .gemini/');
});

test('hooks that all repositories share are left alone', async () => {
  const { home, root, boardcast, git } = await workplace(await vacantUrl());
  await git(root, 'config', '--global', 'core.hooksPath', '~/hooks');
  const { code, stderr } = await boardcast(root, ['init']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('the guard is NOT installed')]);
  expect(existsSync(join(home, 'hooks'))).toBe(false);
});

test('every worktree and clone comes to one project', async () => {
  const { home, root, git, worktree } = await workplace(await vacantUrl());
  await git(home, 'clone', root, 'copy');
  await git(home, 'clone', '--depth=1', `file://${home}/copy`, 'shallow');
  const folders = [root, await worktree('tree'), join(home, 'copy'), join(home, 'shallow')];
  const names = new Set(folders.map((folder) => projectNameOf(folder)));
  expect([...names]).toEqual([expect.stringMatching(/^shop-[0-9a-f]{6}$/)]);

  for (const origin of [
    'git@example.com:Acme/shop.git',
    'https://user:secret@example.com/acme/shop/',
    'ssh://git@example.com:2222/acme/shop.git',
  ]) {
    await git(root, 'config', 'remote.origin.url', origin);
    expect(projectNameOf(root)).toBe('acme/shop');
  }
});
