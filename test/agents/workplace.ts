import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { BARE_ENV } from '../support/environment.js';
import { temporaryFolder } from '../support/server.js';

export const MAIN = resolve('dist/boardcast.cjs');

export function write(file, text, mode?) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text, { mode });
}

export const read = (file) => readFileSync(file, 'utf8');

/** The address of a port that was just free. */
export async function vacantUrl() {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address();
  await new Promise((done) => listener.close(done));
  return `http://127.0.0.1:${port}`;
}

/** A home folder of its own, with `boardcast` on the PATH and a repository called shop. */
export async function workplace(url, variables = {}) {
  const home = realpathSync(temporaryFolder());
  mkdirSync(join(home, 'bin'));
  symlinkSync(MAIN, join(home, 'bin/boardcast'));
  symlinkSync(process.execPath, join(home, 'bin/node'));
  write(join(home, '.gitconfig'), '[user]\nname = Test\nemail = test@example.com\n');
  const env = {
    ...BARE_ENV,
    HOME: home,
    PATH: `${home}/bin:/usr/bin:/bin`,
    GIT_CONFIG_NOSYSTEM: '1',
    BOARDCAST_URL: url,
    ...variables,
  };

  const start = (cwd, [program, ...words], { input = '', ...more } = {}) => {
    const child = spawn(program, words, { cwd, env: { ...env, ...more } });
    onTestFinished(() => void child.kill());
    const said = { stdout: '', stderr: '' };
    child.stdout.on('data', (text) => (said.stdout += text));
    child.stderr.on('data', (text) => (said.stderr += text));
    child.stdin.on('error', () => {}).end(input);
    return { child, said, ended: once(child, 'close').then(([code]) => ({ code, ...said })) };
  };
  const git = async (cwd, ...words) => {
    const { code, stdout, stderr } = await start(cwd, ['git', ...words]).ended;
    if (code !== 0) throw new Error(`git ${words.join(' ')}: ${stderr}`);
    return stdout.trim();
  };
  const boardcast = (cwd, words, more?) => start(cwd, ['boardcast', ...words], more).ended;
  const hook = (event, more?) =>
    boardcast(home, ['hook'], { input: JSON.stringify(event), ...more });

  const root = join(home, 'shop');
  write(join(root, 'lib/a.ts'), 'a\n');
  write(join(root, 'lib/b.ts'), 'b\n');
  await git(root, 'init', '--quiet', '--initial-branch=main');
  const save = async (cwd) => {
    await git(cwd, 'add', '--all');
    await git(cwd, 'commit', '--quiet', '--no-verify', '--message=Save');
  };
  await save(root);

  return {
    home,
    root,
    env,
    start,
    git,
    save,
    boardcast,
    hook,
    edit: (cwd, file_path, { agent_id, ...more } = {}) => {
      const tool = { tool_name: 'Edit', tool_input: { file_path } };
      return hook({ hook_event_name: 'PreToolUse', cwd, agent_id, ...tool }, more);
    },
    commit: (cwd, more?) => start(cwd, ['git', 'commit', '--all', '--message=Work'], more).ended,
    worktree: async (name) => {
      await git(root, 'worktree', 'add', '--quiet', join(home, name));
      return join(home, name);
    },
  };
}
