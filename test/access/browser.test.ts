import { describe, expect, test } from 'vitest';
import { Origins } from '../../src/gateway/http/origins.js';
import { LIMITS, TIMES } from '../../src/protocol/limits.js';
import { startActor } from '../../src/testing/index.js';
import { projectAt } from '../support/http.js';
import { ownActor, temporaryFolder } from '../support/server.js';
import { ask, bearer, guardedGateway, issue, signIn, statusOf } from './guarded.js';

const gateway = guardedGateway();

describe('signing in', () => {
  test('trades a token for a cookie that serves calls and streams, until it is ended', async () => {
    const rights = { role: 'write', projects: ['shop'], agents: ['ann'] };
    const { secret } = await issue(gateway, rights);
    expect((await ask(gateway, '/session')).headers['www-authenticate']).toBe('Bearer');

    const signedIn = await ask(gateway, '/session', { body: { token: ` ${secret}\n` } });
    const [cookie, ...attributes] = signedIn.headers['set-cookie'][0].split('; ');
    expect(attributes).toEqual(['Max-Age=2592000', 'Path=/', 'HttpOnly', 'SameSite=Strict']);
    expect(cookie).not.toContain(secret.slice(4));
    expect((await ask(gateway, '/session', { headers: bearer(cookie.split('=')[1]) })).status).toBe(
      401,
    );

    // The Basic scheme is a proxy's, and another port's cookie is another server's.
    const headers = { cookie: `boardcast_1=x; ${cookie}`, authorization: 'Basic eDp5' };
    const session = JSON.parse((await ask(gateway, '/session', { headers })).text);
    expect(session).toEqual({ required: true, ...rights });
    const browser = projectAt(gateway, 'shop', headers);
    await browser.call('peers/attach', { agent: 'ann' });
    await (await browser.multiplex()).subscribe('s', { follow: 'tickets' }).next('tickets.synced');

    const ended = await ask(gateway, '/session/end', { body: '', headers });
    expect(ended.headers['set-cookie'][0]).toContain(`${cookie.split('=')[0]}=; Max-Age=0; Path=/`);
  });

  const reasonOf = async (stream) => (await stream.next('stream.error')).data.message;
  const signOut = (server, headers) => ask(server, '/session/end', { body: '', headers });
  const statusesOf = (server, ...all) => Promise.all(all.map((one) => statusOf(server, one)));

  test('signing out ends that browser’s streams, and nobody else’s', async () => {
    const { secret, id } = await issue(gateway, { role: 'write' });
    const [mine, other] = [await signIn(gateway, secret), await signIn(gateway, secret)];
    const streams = [];
    for (const headers of [mine, other]) {
      streams.push(await projectAt(gateway, 'shop', headers).follow({ follow: 'tickets' }));
      await streams.at(-1).next('tickets.synced');
    }

    for (const headers of [mine, mine, bearer(secret)]) {
      expect((await signOut(gateway, headers)).status).toBe(200);
    }
    expect(await reasonOf(streams[0])).toContain('signed out');
    expect(await statusesOf(gateway, mine, other, bearer(secret))).toEqual([401, 200, 200]);

    await gateway.call('tokens/revoke', { agent: 'root', id });
    expect(await reasonOf(streams[1])).toContain('revoked');
    expect(await statusOf(gateway, other)).toBe(401);
  });

  test('a session outlives a restart, and so does its end, until its 30 days are up', async () => {
    const data = temporaryFolder();
    const before = await ownActor('gateway', { data });
    const { secret } = await issue(before, { role: 'write' });
    const [ended, kept] = [await signIn(before, secret), await signIn(before, secret)];
    await signOut(before, ended);
    await before.stop();

    const nowMs = before.clock.now() + TIMES.sessionMs - 1_000;
    const after = await ownActor('gateway', { data, nowMs });
    const moved = (headers) => ({ ...headers, host: new URL(before.url).host });
    expect(await statusesOf(after, moved(ended), moved(kept))).toEqual([401, 200]);
    const cookie = kept.cookie.replace(/\d+/, new URL(after.url).port);
    const stream = await projectAt(after, 'shop', { cookie }).follow();
    await after.clock.advance(60_000);
    expect(await reasonOf(stream)).toContain('run out');
    expect(await statusOf(after, { cookie })).toBe(401);
  });

  test('a token is no cookie, and a session makes no token', async () => {
    const { secret } = await issue(gateway, { role: 'admin' });
    const headers = await signIn(gateway, secret);
    const asCookie = (value) => ({ cookie: `${headers.cookie.split('=')[0]}=${value}` });
    expect(
      await statusesOf(gateway, asCookie(secret), asCookie(`${secret}~1`), asCookie('%')),
    ).toEqual([401, 401, 401]);
    const body = { agent: 'ann', role: 'admin' };
    expect((await ask(gateway, '/api/v1/tokens/create', { body, headers })).status).toBe(403);
    expect(JSON.stringify(await gateway.call('tokens/list'))).not.toMatch(/hash|sessions/);
  });

  test('a sign-in ends the browser’s last session, and past the limit the token’s oldest', async () => {
    const { secret } = await issue(gateway, { role: 'read' });
    const bystander = await signIn(gateway, (await issue(gateway, { role: 'read' })).secret);
    const replaced = await signIn(gateway, secret);
    const oldest = await signIn(gateway, secret, replaced);
    const crowd = Array.from({ length: LIMITS.sessionsPerToken - 1 });
    const [newer] = await Promise.all(crowd.map(() => signIn(gateway, secret)));
    expect(await statusesOf(gateway, replaced, oldest)).toEqual([401, 200]);
    await signIn(gateway, secret);
    expect(await statusesOf(gateway, oldest, newer, bystander)).toEqual([401, 200, 200]);
  });

  test('fails with a wrong token, a long body, or a token in the URL', async () => {
    const { secret } = await issue(gateway, { role: 'read' });
    const wrong = await ask(gateway, '/session', { body: { token: `${secret}x` } });
    expect([wrong.status, wrong.headers['set-cookie']]).toEqual([401, undefined]);
    const long = await ask(gateway, '/session', { body: { token: 'x'.repeat(5_000) } });
    expect([long.status, long.text]).toEqual([413, expect.stringContaining('4 KiB')]);
    expect((await ask(gateway, `/session?token=${secret}`)).status).toBe(401);
  });

  test('is not needed before the first token, whatever cookie is left over', async () => {
    const open = await ownActor('gateway');
    const headers = { cookie: `boardcast_${new URL(open.url).port}=bct_old` };
    const { text } = await ask(open, '/session', { headers });
    expect(JSON.parse(text)).toEqual({ required: false, role: 'admin' });
  });
});

test('without tokens, a request that a proxy passed on is refused, and told the remedy', async () => {
  const open = await ownActor('gateway');
  for (const name of ['X-Forwarded-For', 'X-Forwarded-Host', 'X-Real-IP', 'Forwarded', 'Via']) {
    const headers = { [name]: 'elsewhere' };
    for (const [path, body] of [
      ['/backup', ''],
      ['/events?follow=tickets'],
      ['/session', { token: 'x' }],
    ]) {
      const { status, text } = await ask(open, path, { body, headers });
      expect([status, text]).toEqual([401, expect.stringContaining('boardcast token create')]);
    }
    await expect(projectAt(open, 'shop', headers).multiplex()).rejects.toThrow();
    expect((await ask(open, '/healthz', { headers })).status).toBe(200);
  }
  const { headers } = await issue(open, { role: 'read' });
  expect(await statusOf(open, { ...headers, via: '1.1 proxy' })).toBe(200);
});

describe('hosts and origins', () => {
  const allowances = { allowHosts: ['board.test'], allowOrigins: ['https://wall.test'] };

  test.each([
    ['127.0.0.1', 'localhost:7420', 'http://127.0.0.1:7420', true],
    ['127.0.0.1', 'localhost:7420', 'http://localhost:3000', false],
    ['127.0.0.1', 'localhost:7420', 'null', false],
    ['127.0.0.1', 'BOARD.test', 'https://board.test', true],
    ['127.0.0.1', 'board.test:8443', 'https://board.test:8443', true],
    ['127.0.0.1', 'board.test', 'https://board.test:8443', false],
    ['127.0.0.1', 'board.test', 'https://wall.test', true],
    ['127.0.0.1', 'board.test', 'http://wall.test', false],
    ['127.0.0.1', 'board.test.evil.test', undefined, false],
    ['127.0.0.1', 'wall.test', undefined, false],
    ['127.0.0.1', '192.0.2.1:7420', undefined, false],
    ['192.0.2.1', '192.0.2.1:7420', 'http://192.0.2.1:7420', true],
    ['2001:db8:0::1', '[2001:db8::1]:7420', undefined, true],
    ['0.0.0.0', '192.0.2.1:7420', undefined, true],
    ['0.0.0.0', 'evil.test:7420', undefined, false],
  ])('on %s, the Host %s with the Origin %s is let in: %s', (bound, host, origin, isLetIn) => {
    const judging = expect(() =>
      new Origins({ host: bound, ...allowances }).refuseForeign({ host, origin }),
    );
    (isLetIn ? judging.not : judging).toThrow('is not allowed');
  });

  test.each([
    [{ host: '192.0.2.1' }, 'boardcast token create'],
    [{ allowHosts: ['board.test'] }, 'boardcast token create'],
    [{ allowHosts: ['https://board.test'] }, 'is not a name'],
    [{ allowOrigins: ['*'] }, 'is not an origin'],
    [{ allowOrigins: ['https://wall.test/page'] }, 'is not an origin'],
  ])('without a token, %j refuses to start', async (options, message) => {
    await expect(startActor('gateway', options)).rejects.toThrow(message);
  });

  test('the page of an allowed origin may ask and read, and no other', async () => {
    const open = await ownActor('gateway', { allowOrigins: ['HTTPS://wall.test/'] });
    const from = (origin, method) => ask(open, '/api/v1/projects', { method, headers: { origin } });
    const preflight = await from('https://wall.test', 'OPTIONS');
    expect(preflight.headers['access-control-allow-headers']).toContain('Authorization');
    for (const { headers } of [preflight, await from('https://wall.test', 'GET')]) {
      expect(headers['access-control-allow-origin']).toBe('https://wall.test');
    }
    const asked = 'content-type,mcp-method,mcp-protocol-version,x-boardcast-agent';
    const ofMcp = { origin: 'https://wall.test', 'access-control-request-headers': asked };
    expect((await ask(open, '/mcp', { method: 'OPTIONS', headers: ofMcp })).headers).toMatchObject({
      'access-control-allow-headers': asked,
      'access-control-allow-methods': expect.stringContaining('DELETE'),
      'access-control-expose-headers': expect.stringContaining('Mcp-Session-Id'),
    });
    for (const method of ['OPTIONS', 'GET']) {
      const { status, headers } = await from('https://evil.test', method);
      expect([status, headers['access-control-allow-origin']]).toEqual([403, undefined]);
    }
  });
});
