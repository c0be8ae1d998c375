import { spawn } from 'node:child_process';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isRunning } from '../../src/hook/processes.js';
import { runShell } from '../../src/land/command.js';
import { temporaryFolder } from '../support/server.js';
import { linesOf } from './shop.js';

/** One child in the background, one without its environment, and one in a group of its own. */
const BREED = `sleep 60 & echo $! >>pids; env -i sleep 60 & echo $! >>pids
  perl -e 'setpgrp; exec "sleep 60"' & echo $! >>pids`;

const living = (cwd) => linesOf(join(cwd, 'pids')).map(Number).filter(isRunning);

test('a command gets its input, and the end of its output is kept', async () => {
  const options = { cwd: temporaryFolder(), input: 'ünï' };
  const { exitCode, output } = await runShell('seq 100000; cat; exit 7', options);
  expect([exitCode, output.length, output.slice(-10)]).toEqual([7, 4_000, '100000\nünï']);
});

test.each([
  ['ends', 'true', 60_000, { exitCode: 0, timedOut: false }],
  ['runs out of time', 'wait', 300, { exitCode: 143, timedOut: true }],
])('nothing is left of a command that %s', async (_, line, timeoutMs, result) => {
  const cwd = temporaryFolder();
  expect(await runShell(`${BREED}; ${line}`, { cwd, timeoutMs })).toMatchObject(result);
  expect(linesOf(join(cwd, 'pids'))).toHaveLength(3);
  await expect.poll(() => living(cwd)).toEqual([]);
});

test('a command ends with the program that ran it, even if that is killed outright', async () => {
  const cwd = temporaryFolder();
  const program = `import(${JSON.stringify(resolve('dist/src/land/command.js'))})
    .then(({ runShell }) => runShell('sleep 60 & echo $! >>pids; echo $$ >>pids; wait', { cwd: '.' }))`;
  const child = spawn(process.execPath, ['-e', program], { cwd, stdio: 'inherit' });
  onTestFinished(() => void child.kill());
  await expect.poll(() => living(cwd)).toHaveLength(2);
  child.kill('SIGKILL');
  await expect.poll(() => living(cwd)).toEqual([]);
});
