import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { Logger, USUAL_LOG } from '../../src/common/log.js';
import { FairLimiter, RequestLimiter } from '../../src/gateway/access/fair-limiter.js';
import { Keyring } from '../../src/gateway/access/keyring.js';
import { readJson, sendJson } from '../../src/gateway/http/json.js';
import { Listener } from '../../src/gateway/http/listener.js';
import { Origins } from '../../src/gateway/http/origins.js';
import { RequestLog } from '../../src/gateway/http/request-log.js';
import { TIMES } from '../../src/protocol/limits.js';
import { systemClock } from '../../src/runtime/index.js';
import { metric, projectAt } from '../support/http.js';
import { ownActor } from '../support/server.js';

const host = '127.0.0.1';

// Node's HTTP timeouts take no clock, so this is the listener alone, with little patience.
async function impatientListener(answer) {
  const routes = [{ method: 'POST', path: '/', access: 'public', answer }];
  const guards = {
    origins: new Origins({ host, allowHosts: [], allowOrigins: [] }),
    keyring: new Keyring(''),
    permits: new RequestLimiter(new FairLimiter()),
    timeoutMs: 100,
  };
  const listener = new Listener(routes, guards, new RequestLog(new Logger(USUAL_LOG), systemClock));
  const port = await listener.listen(host, 0);
  onTestFinished(() => (listener.stopAccepting(), listener.dropAll()));
  return function dial() {
    const socket = connect(port, host).on('error', () => {});
    onTestFinished(() => void socket.destroy());
    return socket;
  };
}

const START = 'POST / HTTP/1.1\r\nHost: localhost\r\n';

describe('an HTTP connection', () => {
  test.each([
    ['says nothing', '', ''],
    ['drips its headers', `${START}X: `, 'x'],
    ['drips its body', `${START}Content-Length: 900000\r\n\r\n`, ' '],
    ['drips its second request', `${START}\r\n${START}X: `, 'x'],
  ])('is closed when it %s', async (_, opening, drip) => {
    const dial = await impatientListener(async ({ request, response }) =>
      sendJson(response, 200, await readJson(request)),
    );
    const socket = dial();
    let heard = '';
    socket.on('data', (chunk) => (heard += chunk)).write(opening);
    const dripping = setInterval(() => socket.write(drip), 10);
    await new Promise((resolve) => socket.on('close', resolve));
    clearInterval(dripping);
    expect(heard).toContain('408 Request Timeout');
  });

  test('outlasts a slow answer, and is closed when it does not read one', async () => {
    let outcome;
    let isAsked = false;
    const dial = await impatientListener(async ({ request, response }) => {
      if (isAsked) return;
      isAsked = true;
      await once(request.socket, 'timeout');
      const wasKept = !request.socket.destroyed;
      response.end(Buffer.alloc(64 * 2 ** 20));
      request.socket.on('close', () => (outcome = { wasKept }));
    });
    // On a busy machine, even prompt headers may come too late for so little patience.
    const askOnce = () => void dial().pause().write(`${START}\r\n`);
    await expect.poll(() => isAsked || askOnce()).toBe(true);
    await expect.poll(() => outcome).toEqual({ wasKept: true });
  });
});

test('a socket that answers no ping is closed, and one that does is kept', async () => {
  const gateway = await ownActor('gateway');
  const { multiplex } = projectAt(gateway);
  const honest = await multiplex();
  const deaf = new WebSocket(`${gateway.url}/feed/ws`, { autoPong: false });
  onTestFinished(() => deaf.terminate());
  await once(deaf, 'open');
  honest.socket.ping('there?');
  expect(String(await once(honest.socket, 'pong'))).toBe('there?');

  for (let beats = 0; beats < 2 + TIMES.silentHeartbeats; beats += 1) {
    expect(await metric(gateway, 'connections')).toBe(2);
    await gateway.clock.advance(TIMES.heartbeatMs);
    // The first trip brings it any ping, and the second follows its pong.
    for (const _ of [1, 2]) await honest.call('projects/list');
  }
  await expect.poll(() => deaf.readyState).toBe(WebSocket.CLOSED);
  expect(await metric(gateway, 'connections')).toBe(1);
});
