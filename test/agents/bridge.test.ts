import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ask, guardedGateway, issue } from '../access/guarded.js';
import { projectAt } from '../support/http.js';
import { overStdio } from './mcp-client.js';
import { vacantUrl, workplace } from './workplace.js';

const gateway = guardedGateway();

test('the bridge starts a server, starts it again after a crash, and leaves it running', async () => {
  const url = await vacantUrl();
  const place = await workplace(url);
  const agent = await overStdio(place, place.root, { revision: 'new' });
  const started = [];
  agent.transport.stderr.on('data', (text) => {
    for (const [, id] of String(text).matchAll(/process (\d+)/g)) started.push(Number(id));
  });
  const isUp = () =>
    ask({ url }, '/healthz').then(
      () => true,
      () => false,
    );
  const crash = async () => {
    process.kill(started.at(-1), 'SIGKILL');
    await expect.poll(isUp).toBe(false);
  };
  onTestFinished(crash);

  const { claim } = await agent.call('claims_acquire', { files: join(place.root, 'lib/a.ts') });
  expect(claim.files).toEqual(['lib/a.ts']);
  expect(existsSync(join(place.home, '.boardcast/server.log'))).toBe(true);
  await crash();
  expect((await agent.call('claims_list')).claims).toMatchObject([{ id: claim.id }]);
  await agent.client.close();
  expect(await isUp()).toBe(true);
});

test('with a token, it renews claims, passes on a cancellation, and departs when killed', async () => {
  const { secret, project, headers } = await issue(gateway, { role: 'write' });
  const board = projectAt(gateway, project, headers);
  const blackboard = async () => (await board.call('blackboard/get')).blackboard;
  const place = await workplace(gateway.url, {
    BOARDCAST_TOKEN: secret,
    BOARDCAST_PROJECT: project,
    BOARDCAST_AGENT: '${env:BOARDCAST_AGENT}',
  });
  const agent = await overStdio(place, place.home, { args: ['mcp', '--cwd', place.root] });

  const { you } = await agent.call('claims_acquire', { paths: ['lib'], ttlSeconds: 0.3 });
  expect(you).toMatch(/^shop@[0-9a-f]{6}$/);
  const renewals = async () => (await board.call('events/list', { kinds: 'claim.renewed' })).events;
  await expect.poll(async () => (await renewals()).length).toBeGreaterThan(1);

  await board.call('claims/acquire', { agent: 'bob', locks: ['x'] });
  const cancelling = new AbortController();
  const input = { locks: ['x'], waitSeconds: 45 };
  const queued = agent.call('claims_acquire', input, { signal: cancelling.signal });
  await expect
    .poll(blackboard)
    .toMatchObject({ waiting: [{ agent: you }], peers: [{ agent: you }] });
  cancelling.abort();
  await expect(queued).rejects.toThrow();
  await expect.poll(blackboard).toMatchObject({ waiting: [] });

  process.kill(agent.transport.pid, 'SIGKILL');
  await expect.poll(blackboard).toMatchObject({ peers: [] });
});

test('a ticket without paths outlives a restart of the bridge, and comes back at its end', async () => {
  const { secret, project, headers } = await issue(gateway, { role: 'write' });
  const board = projectAt(gateway, project, headers);
  const who = { BOARDCAST_TOKEN: secret, BOARDCAST_PROJECT: project, BOARDCAST_AGENT: 'auth' };
  const place = await workplace(gateway.url, who);
  await board.call('tickets/create', { agent: 'lead', title: 'No paths' });
  const earlier = { agent: 'auth', lease: true, ttlSeconds: 60 };
  const { claim } = await board.call('tickets/take', earlier);
  await board.call('tickets/create', { agent: 'lead', title: 'Next' });
  await gateway.clock.advance(1);

  const agent = await overStdio(place, place.root);
  const { ticket } = await agent.call('tickets_take', { ttlSeconds: 10 });
  const renewedUntil = async () => (await board.call('claims/list')).claims[0].expiresAtMs;
  await expect.poll(renewedUntil).toBeGreaterThan(claim.expiresAtMs);
  await agent.client.close();
  await gateway.clock.advance(10_000);
  const { tickets } = await board.call('tickets/list', { ready: true });
  expect(tickets).toMatchObject([{ id: ticket.id, abandonedBy: 'auth' }]);
});
