import { execFile } from 'node:child_process';
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { betweenCommits, CommitLock } from '../../src/store/commit-lock.js';
import { serveProcess } from '../faults/process.js';
import { projectAt } from '../support/http.js';
import { temporaryFolder } from '../support/server.js';

const AS_ON_MACOS = {
  NODE_OPTIONS: `--require ${JSON.stringify(resolve('test/machines/macos-locks.cjs'))}`,
};
const node = (words, env) => promisify(execFile)(process.execPath, words, { env });
const hasRanges =
  process.platform === 'linux' && !process.env.NODE_OPTIONS?.includes('macos-locks');

test('where only whole files can be locked, a server runs, is backed up, and stops on SIGHUP', async () => {
  const data = temporaryFolder();
  const server = await serveProcess(data, AS_ON_MACOS);
  await projectAt(server).call('tickets/create', { agent: 'ann', title: 'Kept' });
  const words = ['dist/boardcast.cjs', 'backup', join(temporaryFolder(), 'b.gz'), '--data', data];
  expect((await node(words, AS_ON_MACOS)).stdout).toMatch(/^Saved \d+ records/);
  server.child.kill('SIGHUP');
  expect(await server.ended).toMatchObject({ code: 0, stderr: '' });
});

test('the shim refuses a range even in a thread of a child that was given no environment', async () => {
  const lock = `require('fs-native-extensions').tryLock(fs.openSync('package.json'), 1, 1, { shared: true })`;
  const thread = `new worker_threads.Worker(${JSON.stringify(`const fs = require('fs'); ${lock}`)}, { eval: true, env: {}, execArgv: [] })`;
  const child = `child_process.spawn(process.execPath, ['-e', ${JSON.stringify(thread)}], { env: {}, stdio: 'inherit' })`;
  expect((await node(['-e', child], AS_ON_MACOS)).stderr).toContain('EINVAL');
});

test.runIf(hasRanges)('the commit lock meets the one byte that version 0.1 locks', () => {
  const { tryLock } = createRequire(import.meta.url)('fs-native-extensions');
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'data.mdb'), '');
  const released = openSync(join(folder, 'data.mdb'), 'r+');
  onTestFinished(() => closeSync(released));
  const releasedGets = (shared) => tryLock(released, 2 ** 50, 1, { shared });

  expect(betweenCommits(folder, () => releasedGets(false))).toBe(false);
  const lock = new CommitLock(folder);
  onTestFinished(() => lock.close());
  lock.begin();
  expect(releasedGets(true)).toBe(false);
  lock.end();
  expect(releasedGets(true)).toBe(true);
});

test.runIf(process.platform === 'linux')('on Alpine, `serve` says what is missing', async () => {
  const folder = temporaryFolder();
  const alpine = join(folder, 'alpine.cjs');
  writeFileSync(
    alpine,
    `const fs = require('fs'), { existsSync } = fs;
     fs.existsSync = (path) => path === '/etc/alpine-release' || existsSync(path);`,
  );
  const words = ['-r', alpine, 'dist/boardcast.cjs', 'serve', '--port', '0', '--data', folder];
  await expect(node(words, {})).rejects.toMatchObject({
    code: 6,
    stderr: expect.stringMatching(/^boardcast: .*no build for musl.*glibc.*\n$/),
  });
});
