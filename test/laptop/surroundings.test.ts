import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { shortHash } from '../../src/hook/identity.js';
import { BoardcastClient } from '../../src/client/index.js';
import { jsonLines, startCommand } from '../cli/run.js';
import { newProject, ownActor, sharedServer, temporaryFolder } from '../support/server.js';

const server = sharedServer();

const onHost = (name) => `require('os').hostname = () => '${name}';`;
const IN_SANDBOX = `require('net').Socket.prototype.connect = function () {
  process.nextTick(() => this.destroy(Object.assign(new Error('connect EPERM'), { code: 'EPERM' })));
  this.connecting = true;
  return this;
};`;

/** A repository with one staged file, and the command as it runs there after `preload`. */
function checkout() {
  const folder = realpathSync(temporaryFolder());
  const root = join(folder, 'app');
  execFileSync('git', ['init', '-q', root]);
  writeFileSync(join(root, 'a.ts'), '');
  execFileSync('git', ['add', '.'], { cwd: root });
  const env = {
    PATH: process.env.PATH,
    BOARDCAST_URL: server.url,
    BOARDCAST_PROJECT: newProject(),
  };
  let scripts = 0;
  const run = async (preload, words, input = '') => {
    const script = join(folder, `${++scripts}.cjs`);
    writeFileSync(script, preload);
    const all = ['-r', script, resolve('dist/boardcast.cjs'), ...words];
    const child = spawn(process.execPath, all, { cwd: root, env });
    child.stdin.end(input);
    const [stdout, stderr] = [text(child.stdout), text(child.stderr)];
    const [code] = await once(child, 'close');
    return { code, stdout: await stdout, stderr: await stderr };
  };
  return { root, run };
}

test("an agent keeps its name when its host's changes, and a copy elsewhere has its own", async () => {
  const { root, run } = checkout();
  const { stdout } = await run(onHost('home.local'), ['claims', 'acquire', 'a.ts', '--json']);
  expect(JSON.parse(stdout).claim.agent).toBe(`app@${shortHash(`home:${root}`)}`);
  expect(await run(onHost('cafe-17'), ['guard', '--strict'])).toMatchObject({ code: 0 });

  renameSync(root, `${root}-original`);
  cpSync(`${root}-original`, root, { recursive: true });
  const { code, stderr } = await run(onHost('other'), ['guard', '--strict']);
  expect(code).toBe(3);
  expect(stderr).toContain(`You are app@${shortHash(`other:${root}`)}`);
});

test('a command, the hook and the guard name a sandbox, and do not ask for a server', async () => {
  const { root, run } = checkout();
  const edit = { hook_event_name: 'PreToolUse', cwd: root, tool_input: { file_path: 'a.ts' } };
  const results = await Promise.all([
    run(IN_SANDBOX, ['status']),
    run(IN_SANDBOX, ['guard']),
    run(IN_SANDBOX, ['hook'], JSON.stringify(edit)),
  ]);
  for (const { stderr } of results) {
    expect(stderr).toContain('(EPERM): a sandbox or firewall forbids the connection');
    expect(stderr).not.toContain('boardcast serve');
  }
});

test('a call and a socket name an untrusted certificate, and a server without TLS', async () => {
  const file = join(temporaryFolder(), 'own.pem');
  const words = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout -'.split(' ');
  writeFileSync(file, execFileSync('openssl', words, { stdio: 'pipe' }));
  const pem = readFileSync(file);
  const untrusted = createServer({ key: pem, cert: pem }).listen(0, '127.0.0.1');
  onTestFinished(() => void untrusted.close());
  await once(untrusted, 'listening');

  for (const [url, obstacle, words] of [
    [`https://127.0.0.1:${untrusted.address().port}`, 'certificate', 'NODE_EXTRA_CA_CERTS'],
    [server.url.replace('http', 'https'), 'tls', 'may speak only http://'],
  ]) {
    const client = new BoardcastClient({ url });
    const connection = client.connect();
    onTestFinished(() => connection.close());
    const message = expect.stringContaining(words);
    const refusal = { code: 'unavailable', message, details: { obstacle } };
    await expect(client.call('claims/list', {})).rejects.toMatchObject(refusal);
    await expect.poll(() => connection.error).toMatchObject(refusal);
  }
});

test('a call whose deadline passed while it was suspended still takes its answer', async () => {
  const { call } = new BoardcastClient({ url: server.url, project: newProject() });
  const answer = call('claims/list', {}, { timeoutMs: 300 });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
  expect(await answer).toMatchObject({ claims: [] });
});

test('watch follows more projects than one socket holds, old and new', async () => {
  const { url, call } = await ownActor('gateway');
  const announce = (count, intent) =>
    Promise.all(
      Array.from({ length: count }, (_, index) =>
        call('peers/announce', { project: `p${index}`, agent: 'bob', intent }),
      ),
    );
  await announce(70, 'before');
  const { child, said, ended } = startCommand(['watch', '--json'], { url });
  await expect.poll(() => said.stderr).toContain('Watching every project');
  await announce(130, 'after');
  await expect.poll(() => jsonLines(said.stdout)).toHaveLength(130);
  expect(new Set(jsonLines(said.stdout).map(({ project }) => project)).size).toBe(130);
  child.kill('SIGINT');
  expect((await ended).code).toBe(0);
});
