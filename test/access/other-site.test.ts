import { once } from 'node:events';
import { createServer } from 'node:http';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { sharedBrowser } from '../page/browser.js';
import { ownActor, sharedServer } from '../support/server.js';
import { issue } from './guarded.js';

const open = sharedBrowser(sharedServer());

/** To a browser, `localhost` and `127.0.0.1` are two sites. */
async function otherSite() {
  const { outputFiles } = await build({
    entryPoints: ['dist/src/client/index.js'],
    bundle: true,
    globalName: 'boardcast',
    write: false,
  });
  const site = createServer((_request, response) => {
    response.setHeader('Content-Type', 'text/html; charset=utf-8');
    response.end(`<script>${outputFiles[0].text}</script>`);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void site.close());
  await once(site, 'listening');
  return `http://localhost:${site.address().port}`;
}

test('a page of an allowed site streams with a token, by the client and by EventSource', async () => {
  const origin = await otherSite();
  const gateway = await ownActor('gateway', { allowOrigins: [origin] });
  const { secret } = await issue(gateway, { role: 'read' });
  const { page } = await open(origin, 'any', { health: null });

  const connect = (given) =>
    page.evaluate(
      async ([url, token]) => {
        const connection = new boardcast.BoardcastClient({ url, token }).connect();
        await new Promise((resolve) => connection.onStatus(resolve));
        return connection.error?.message ?? connection.status;
      },
      [gateway.url, given],
    );
  expect(await connect(secret)).toBe('live');
  expect(await connect('not (a) token')).toMatch(/token/);

  const followAfter = (path, body) =>
    page.evaluate(
      async ([url, route, json]) => {
        await fetch(url + route, { method: 'POST', credentials: 'include', body: json });
        const source = new EventSource(`${url}/events?follow=blackboard`, {
          withCredentials: true,
        });
        return new Promise((resolve) => {
          for (const name of ['blackboard.snapshot', 'error'])
            source.addEventListener(name, () => resolve(name));
        });
      },
      [gateway.url, path, JSON.stringify(body)],
    );
  expect(await followAfter('/session', { token: secret })).toBe('blackboard.snapshot');
  expect(await followAfter('/session/end', {})).toBe('error');
});
