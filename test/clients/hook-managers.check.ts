// The guard under the real hook managers.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { workplace, write } from '../agents/workplace.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';
import { installed } from './clients.js';

const server = sharedServer();
const JOB = "sh -c 'echo own job ran >&2'";
const OWN_HOOK = `{id: own, name: own, language: system, verbose: true, entry: "${JOB}"}`;

test.each([
  {
    name: 'pre-commit',
    shared: { '.pre-commit-config.yaml': `repos:\n- repo: local\n  hooks:\n  - ${OWN_HOOK}\n` },
  },
  {
    name: 'lefthook',
    shared: { 'lefthook.yml': 'colors: false\n', '.gitignore': 'lefthook-local.yaml\n' },
    local: { 'lefthook-local.yaml': `pre-commit:\n  commands:\n    own:\n      run: ${JOB}\n` },
    flags: ['--local'],
  },
])("under $name the guard runs beside the user's job", async (scene) => {
  const { name, shared, local = {}, flags = [] } = scene;
  const board = projectAt(server);
  const { home, root, start, boardcast, save, commit } = await workplace(server.url);
  symlinkSync(installed(`lefthook-linux-${process.arch}/bin/lefthook`), join(home, 'bin/lefthook'));
  for (const [file, text] of Object.entries({ ...shared, ...local })) write(join(root, file), text);
  await save(root);
  await start(root, [name, 'install']).ended;
  await boardcast(root, ['init', '--client', 'claude', '--project', board.project, ...flags]);
  expect(await start(root, [name, 'install']).ended).toMatchObject({ code: 0 });
  await board.call('claims/acquire', { agent: 'bob', files: ['lib/b.ts'] });

  write(join(root, 'lib/a.ts'), 'free\n');
  expect(await commit(root)).toMatchObject({ code: 0, stderr: expect.stringMatching(/job ran/) });
  write(join(root, 'lib/b.ts'), 'held\n');
  expect(await commit(root)).toMatchObject({ code: 1, stderr: expect.stringMatching(/by bob/) });
  expect((await boardcast(root, ['doctor'])).stdout).not.toMatch(/^(FAIL|warn)/m);
});
