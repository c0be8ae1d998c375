import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { serverVersion } from '../../src/hook/local-server.js';
import { RequestLog } from '../../src/gateway/http/request-log.js';
import { startServer } from '../../src/index.js';
import { ManualClock } from '../../src/runtime/index.js';
import { ask, bearer } from '../access/guarded.js';
import { jsonLines, startCommand } from '../cli/run.js';
import { boardcast } from '../faults/process.js';
import { projectAt } from '../support/http.js';
import { temporaryFolder } from '../support/server.js';

/** Holds a folder, and has no route to stop it. */
const DEAF_SERVER = `
  const [data] = process.argv.slice(1);
  require('fs-native-extensions').tryLock(fs.openSync(data + '/server.lock', 'a'));
  const server = http.createServer(({ url }, response) =>
    response.writeHead(url === '/healthz' ? 200 : 404).end('{"actors":{}}'));
  server.listen(0, '127.0.0.1', () => {
    const url = 'http://127.0.0.1:' + server.address().port;
    fs.writeFileSync(data + '/server.url', url + '\\n');
    process.stdout.write(url);
  });
`;

async function deafServer(data, ...words) {
  const child = spawn(process.execPath, ['-e', DEAF_SERVER, data, ...words]);
  onTestFinished(() => void child.kill());
  const ended = once(child, 'exit');
  return { child, ended, url: String(await once(child.stdout, 'data')) };
}

test('a service logs JSON with no secret, and `stop` ends it though it needs tokens', async () => {
  const data = temporaryFolder();
  const flags = ['--port', '0', '--data', data, '--log-level', 'debug', '--log-format', 'json'];
  const { said, ended } = startCommand(['serve', ...flags], { url: '' });
  await expect.poll(() => said.stdout).toContain('listening');
  const server = { url: /http:[^\s,]+/.exec(said.stdout)[0] };
  expect(await serverVersion(server.url)).toBe(manifest.version);
  const made = await projectAt(server).call('tokens/create', { agent: 'root', role: 'admin' });
  const { secret, token } = made;

  await ask(server, `/session?token=${secret}`, { headers: bearer(`${secret}x`) });
  await ask(server, `/${secret}`);
  await ask(server, '/session', { headers: bearer(secret) });
  const byAdmin = await ask(server, '/stop', { headers: bearer(secret), body: { proof: secret } });
  expect(byAdmin.status).toBe(403);
  expect((await boardcast('stop', '--data', data)).stdout).toBe(
    `Stopped the server at ${server.url}.\n`,
  );
  await expect(ask(server, '/healthz', { agent: false })).rejects.toThrow('ECONNREFUSED');

  const { code, stderr } = await ended;
  expect([code, stderr.includes('bct_')]).toEqual([0, false]);
  const entries = jsonLines(stderr);
  expect(entries.filter(({ level }) => level === 'info')).toMatchObject([
    { message: 'started', url: server.url, version: manifest.version },
    { message: 'refused', status: 401, route: '/session', address: '127.0.0.1' },
    { message: 'refused', status: 403, route: '/stop' },
    { message: 'stopping' },
    { message: 'stopped' },
  ]);
  expect(entries).toContainEqual(
    expect.objectContaining({ message: 'request', status: 200, token: token.id }),
  );
});

test('a server that was killed has left nothing for `stop` to act on', async () => {
  const data = temporaryFolder();
  writeFileSync(join(data, 'server.lock'), '');
  writeFileSync(join(data, 'server.url'), 'left behind\n');
  expect(await boardcast('stop', '--data', data)).toMatchObject({
    code: 0,
    stdout: `No server is running on ${data}.\n`,
  });
});

test.runIf(process.platform === 'linux')(
  'a server that cannot be asked is stopped by a signal unless it is part of another program',
  async () => {
    const [own, embedded] = [temporaryFolder(), temporaryFolder()];
    const [served, host] = await Promise.all([deafServer(own, 'serve'), deafServer(embedded)]);

    const stops = [own, embedded].map((data) => boardcast('stop', '--data', data));
    expect(await Promise.all(stops)).toMatchObject([
      { code: 0 },
      { code: 6, stderr: expect.stringContaining(`process ${host.child.pid}`) },
    ]);
    expect(await served.ended).toEqual([null, 'SIGTERM']);
    expect((await ask(host, '/healthz')).status).toBe(200);
  },
);

test('a flood of refusals is ten lines and a count in each minute', async () => {
  const lines = [];
  const logger = {
    shows: (level) => level !== 'debug',
    write: (_level, message, { count }) => lines.push(count ?? message),
  };
  const clock = new ManualClock(0);
  const log = new RequestLog(logger, clock);
  const refuse = () => log.answered({ request: { socket: {} }, startMs: 0 }, 401);
  for (let count = 0; count < 10_000; count += 1) refuse();
  clock.advance(60_000);
  refuse();
  expect(lines).toEqual([...Array(10).fill('refused'), 9_990, 'refused']);
});

test('a level that does not exist is refused by name', async () => {
  await expect(startServer({ logLevel: 'loud' })).rejects.toThrow(/logLevel.*error, warn, info/);
});
