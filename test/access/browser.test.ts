import { describe, expect, test } from 'vitest';
import { Origins } from '../../src/gateway/http/origins.js';
import { startActor } from '../../src/testing/index.js';
import { projectAt } from '../support/http.js';
import { ownActor } from '../support/server.js';
import { ask, guardedGateway, issue } from './guarded.js';

const gateway = guardedGateway();

describe('signing in', () => {
  test('trades a token for a cookie that serves calls and streams, until it is ended', async () => {
    const rights = { role: 'write', projects: ['shop'], agents: ['ann'] };
    const { secret } = await issue(gateway, rights);
    expect((await ask(gateway, '/session')).headers['www-authenticate']).toBe('Bearer');

    const signedIn = await ask(gateway, '/session', { body: { token: ` ${secret}\n` } });
    const [cookie, ...attributes] = signedIn.headers['set-cookie'][0].split('; ');
    expect(attributes).toEqual(['Path=/', 'Max-Age=2592000', 'HttpOnly', 'SameSite=Strict']);

    // The Basic scheme is a proxy's, and another port's cookie is another server's.
    const headers = { cookie: `boardcast_1=x; ${cookie}`, authorization: 'Basic eDp5' };
    const session = JSON.parse((await ask(gateway, '/session', { headers })).text);
    expect(session).toEqual({ required: true, ...rights });
    const browser = projectAt(gateway, 'shop', headers);
    await browser.call('peers/attach', { agent: 'ann' });
    await (await browser.multiplex()).subscribe('s', { follow: 'tickets' }).next('tickets.synced');

    const ended = await ask(gateway, '/session/end', { body: '', headers });
    expect(ended.headers['set-cookie'][0]).toContain(`${cookie.split('=')[0]}=; Path=/; Max-Age=0`);
  });

  test('signing out ends that browser’s streams, and nobody else’s', async () => {
    const { secret, id } = await issue(gateway, { role: 'write' });
    const signIn = async () => {
      const { headers } = await ask(gateway, '/session', { body: { token: secret } });
      return { cookie: headers['set-cookie'][0].split(';')[0] };
    };
    const [mine, other] = [await signIn(), await signIn()];
    const released = { cookie: `${mine.cookie.split('=')[0]}=${secret}` };
    const streams = [];
    for (const headers of [mine, released, other]) {
      streams.push(await projectAt(gateway, 'shop', headers).follow({ follow: 'tickets' }));
      await streams.at(-1).next('tickets.synced');
    }
    const reasonOf = async (stream) => (await stream.next('stream.error')).data.message;
    const statusOf = async (headers) => (await ask(gateway, '/session', { headers })).status;

    const bearer = { authorization: `Bearer ${secret}` };
    for (const headers of [mine, released, bearer])
      await ask(gateway, '/session/end', { body: '', headers });
    for (const stream of streams.slice(0, 2))
      expect(await reasonOf(stream)).toContain('signed out');
    expect(await Promise.all([mine, released, other, bearer].map(statusOf))).toEqual([
      401, 200, 200, 200,
    ]);

    await gateway.call('tokens/revoke', { agent: 'root', id });
    expect(await reasonOf(streams[2])).toContain('revoked');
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
    for (const method of ['OPTIONS', 'GET']) {
      const { status, headers } = await from('https://evil.test', method);
      expect([status, headers['access-control-allow-origin']]).toEqual([403, undefined]);
    }
  });
});
