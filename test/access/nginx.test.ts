// Runs the configuration that docs/operating.md gives, with only its ports and paths changed.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { Agent, get, request } from 'node:https';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { ownActor, temporaryFolder } from '../support/server.js';

const NAME = 'board.example.com';
const nginx = [...process.env.PATH.split(delimiter), '/usr/sbin']
  .map((folder) => join(folder, 'nginx'))
  .find(existsSync);

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Returns the port, and the certificate that it serves. */
async function startNginx(upstream, edit = (text) => text) {
  const folder = temporaryFolder();
  const port = await freePort();
  const key = '-newkey rsa:2048 -nodes -keyout board.key';
  const words = `req -x509 ${key} -out board.pem -subj /CN=${NAME}`.split(' ');
  execFileSync('openssl', words, { cwd: folder, stdio: 'pipe' });
  const documented = /```nginx\n(.*?)```/s
    .exec(readFileSync('docs/operating.md', 'utf8'))[1]
    .replace('listen 443', `listen 127.0.0.1:${port}`)
    .replace('http://127.0.0.1:7420', upstream)
    .replaceAll('/etc/ssl', folder);
  expect(documented).toContain(`listen 127.0.0.1:${port}`);
  expect(documented).toContain(`proxy_pass ${upstream};`);
  const scratch = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const main = 'daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}';
  const http = `access_log access.log; ${scratch.join(' ')}\n${edit(documented)}`;
  writeFileSync(join(folder, 'nginx.conf'), `${main}\nhttp { ${http} }`);
  const child = spawn(nginx, ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const ended = once(child, 'exit');
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  // It is written once the port is bound.
  await expect.poll(() => existsSync(join(folder, 'nginx.pid'))).toBe(true);
  return { port, folder, ca: readFileSync(join(folder, 'board.pem')) };
}

test('behind the documented nginx, a browser signs in, calls and follows', async ({ skip }) => {
  if (!nginx && !process.env.CI) skip('nginx is not installed');
  expect(nginx, 'nginx must be installed in CI').toBeDefined();
  const data = temporaryFolder();
  const journal = await ownActor('journal', { data });
  const { secret } = await journal.call('tokens/create', { agent: 'root', role: 'write' });
  await journal.stop();
  // The clock stands still, so no heartbeat can push a buffered event through.
  const gateway = await ownActor('gateway', { data, allowHosts: [NAME] });
  const { port, folder, ca } = await startNginx(gateway.url);

  const url = `https://127.0.0.1:${port}`;
  const agent = new Agent({ ca, servername: NAME });
  onTestFinished(() => agent.destroy());
  const headers = { host: `${NAME}:${port}`, origin: `https://${NAME}:${port}` };
  const post = async (path, body, more = {}) => {
    const options = { method: 'POST', agent, headers: { ...headers, ...more } };
    const [response] = await once(
      request(url + path, options).end(JSON.stringify(body)),
      'response',
    );
    return response.resume();
  };
  const announce = async (more) =>
    (await post('/api/v1/peers/announce', { agent: 'ann', intent: 'proxied' }, more)).statusCode;

  expect(await announce()).toBe(401);
  const [cookie] = (await post('/session', { token: secret })).headers['set-cookie'];
  expect(cookie).toMatch(/; Secure;/);
  headers.cookie = cookie.split(';')[0];
  expect(await announce({ origin: 'https://evil.test' })).toBe(403);
  expect(await announce({ host: 'evil.test' })).toBe(403);

  const heard = { events: '', socket: '' };
  const [events] = await once(
    get(`${url}/events?follow=blackboard`, { agent, headers }),
    'response',
  );
  events.on('data', (chunk) => (heard.events += chunk)).on('error', () => {});
  const socket = new WebSocket(`${url}/feed/ws?encoding=json`, { agent, headers });
  socket
    .on('message', (message: Buffer) => (heard.socket += message.toString()))
    .on('error', () => {});
  await once(socket, 'open');
  socket.send(JSON.stringify({ op: 'subscribe', sub: 'board', follow: 'blackboard' }));
  const bothHeard = (text) =>
    expect.poll(() => Object.values(heard).every((all) => all.includes(text))).toBe(true);
  await bothHeard('blackboard.snapshot');

  expect(await announce()).toBe(200);
  await bothHeard('proxied');
  const log = readFileSync(join(folder, 'access.log'), 'utf8');
  expect([log.includes('POST /session'), log.includes(secret)]).toEqual([true, false]);

  // An EventSource must never see the 502 of a server that is away. Others must.
  const follow = async (more) => {
    const options = { agent, headers: { ...headers, ...more } };
    const [response] = await once(get(`${url}/events?follow=blackboard`, options), 'response');
    return [response.statusCode, response.headers['content-type'], await readText(response)];
  };
  const accept = 'text/event-stream';
  expect((await follow({ accept, cookie: '' }))[0]).toBe(401);
  await gateway.stop();
  expect(await follow({ accept })).toEqual([200, accept, 'retry: 2000\n']);
  expect([(await follow())[0], await announce()]).toEqual([502, 502]);
});

test('behind an nginx that is given only proxy_pass, a server without tokens is closed', async ({
  skip,
}) => {
  if (!nginx && !process.env.CI) skip('nginx is not installed');
  const gateway = await ownActor('gateway');
  const bare = (text) => text.replace(/proxy_(set_header|http_version) .*/g, '');
  const { port, ca } = await startNginx(gateway.url, bare);
  const options = { ca, servername: NAME, agent: false };
  const [response] = await once(
    get(`https://127.0.0.1:${port}/api/v1/projects`, options),
    'response',
  );
  expect([response.statusCode, await readText(response)]).toEqual([
    401,
    expect.stringContaining('proxy'),
  ]);
});
