import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { statusOf } from '../../src/git/run.js';
import { temporaryFolder } from '../support/server.js';
import { write } from './workplace.js';

test.each([2, 8])('on %i cores, every kind of dirty file is found', async (cores) => {
  const cwd = temporaryFolder();
  const env = { PATH: process.env.PATH, HOME: cwd, GIT_CONFIG_NOSYSTEM: '1' };
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  const git = (...words) => execFileSync('git', [...author, ...words], { cwd, env, stdio: 'pipe' });
  for (const file of ['clean', 'changed', 'removed']) write(join(cwd, file), 'first');
  write(join(cwd, '.gitignore'), 'ignored');
  git('init');
  git('add', '.');
  git('commit', '--message=First');
  for (const file of ['changed', 'staged', 'ignored', 'new/a b.ts']) write(join(cwd, file), 'more');
  rmSync(join(cwd, 'removed'));
  git('add', 'staged');

  const { dirty, head } = await statusOf(cwd, undefined, true, cores);
  expect(head).toBe(git('rev-parse', 'HEAD').toString().trim());
  expect(dirty).toEqual([
    { file: 'changed', isTracked: true, isStaged: false, isUnstaged: true },
    { file: 'removed', isTracked: true, isStaged: false, isUnstaged: true },
    { file: 'staged', isTracked: true, isStaged: true, isUnstaged: false },
    { file: 'new/a b.ts', isTracked: false, isStaged: false, isUnstaged: true },
  ]);
});
