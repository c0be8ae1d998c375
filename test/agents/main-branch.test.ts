import { expect, test } from 'vitest';
import { mainBranch } from '../../src/git/main-branch.js';
import { temporaryFolder } from '../support/server.js';
import { sh } from './hooks.js';

test('the main branch is the stated one or the only likely one, and is never guessed', async () => {
  const folder = temporaryFolder();
  const after = (line) => {
    sh(folder, line);
    return mainBranch(folder).then(
      ({ name, refs }) => [name, ...refs].join(' '),
      ({ message }) => /^cannot tell which branch is main: (.*)\. Name it/.exec(message)[1],
    );
  };
  expect(await after('git init -q -b live --template=')).toBe('no branch has a commit');
  expect(await after('git commit -q --allow-empty -m First')).toBe('live refs/heads/live');
  expect(await after('git branch ann')).toBe('it may be ann or live');
  expect(await after('git branch develop; git pack-refs --all')).toBe('develop refs/heads/develop');
  expect(await after('git update-ref refs/remotes/origin/main @')).toBe(
    'it may be develop or main',
  );
  expect(await after('git branch main; git remote set-head origin main')).toBe(
    'main refs/heads/main refs/remotes/origin/main',
  );
  expect(await after('git config boardcast.main live')).toBe('live refs/heads/live');
  expect(await after('git config boardcast.main gone')).toBe('there is no branch gone');
});
