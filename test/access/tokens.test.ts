import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { TIMES } from '../../src/protocol/limits.js';
import { projectAt } from '../support/http.js';
import { ownActor, ownSystem, temporaryFolder } from '../support/server.js';
import { ask, bearer, guardedGateway, issue } from './guarded.js';

const gateway = guardedGateway();
const agent = 'ann';

async function expectDismissed(stream, message) {
  await stream.until(() => stream.isClosed);
  expect(stream.events.slice(-2)).toEqual(['stream.error', 'stream.closing']);
  expect(stream.messages.at(-2).data).toEqual({ code: 'unauthorized', message });
}

test('the first token closes what was opened without one, but is told to its maker', async () => {
  const open = await ownActor('gateway');
  const anybody = projectAt(open);
  const streams = [await anybody.follow(), await anybody.follow({}, { transport: 'sse' })];
  const socket = await anybody.multiplex();

  const { result } = await socket.call('tokens/create', { agent, role: 'read' });

  for (const stream of [...streams, socket]) {
    await expectDismissed(stream, 'this server needs a token');
  }
  expect(await anybody.refusal('blackboard/get')).toMatchObject({ status: 401 });
  await projectAt(open, 'any', bearer(result.secret)).call('blackboard/get');
});

test('revoking closes the streams and waits of that token, and of no other', async () => {
  const kept = await issue(gateway, { role: 'write' });
  const doomed = await issue(gateway, { role: 'write' }, kept.project);
  await kept.call('claims/acquire', { agent: 'bob', paths: ['src'] });
  const witness = await kept.follow();
  const socket = await doomed.multiplex();
  await socket.call('peers/attach', { agent });
  await socket.subscribe('news', { follow: 'events' }).next('stream.ready');
  const streams = [await doomed.follow(), await doomed.follow({}, { transport: 'sse' }), socket];
  const waits = [
    doomed.refusal('signals/list', { for: 'nobody', waitSeconds: 45 }),
    doomed.refusal('claims/acquire', { agent, paths: ['src'], waitSeconds: 45 }),
    socket.call('claims/acquire', { agent: 'cy', paths: ['src'], waitSeconds: 45 }),
  ];
  await witness.next('blackboard.snapshot', ({ blackboard }) => blackboard.waiting.length === 2);

  await gateway.call('tokens/revoke', { agent, id: doomed.id });

  expect(await doomed.refusal('blackboard/get')).toMatchObject({ status: 401 });
  for (const stream of streams) await expectDismissed(stream, 'the token has been revoked');
  const codes = (await Promise.all(waits)).map((ended) => (ended.error ?? ended).code);
  expect(codes).toEqual(['unauthorized', 'unauthorized', 'unauthorized']);
  await witness.next(
    'blackboard.snapshot',
    ({ blackboard }) => blackboard.waiting.length + blackboard.peers.length === 0,
  );
});

test('a wait for news or for a reply ends with 401 too, and takes nothing', async () => {
  const kept = await issue(gateway, { role: 'write' });
  const doomed = await issue(gateway, { role: 'write' }, kept.project);
  const socket = await doomed.multiplex();
  const waits = [
    socket.call('inbox/list', { for: agent, waitSeconds: 45 }),
    socket.call('inbox/take', { agent, waitSeconds: 45 }),
    socket.call('messages/send', { agent, to: ['bob'], text: 'Why?', waitSeconds: 45 }),
  ];
  await kept.call('inbox/list', { for: 'bob', waitSeconds: 45 });

  await gateway.call('tokens/revoke', { agent, id: doomed.id });

  const codes = (await Promise.all(waits)).map(({ error }) => error?.code);
  expect(codes).toEqual(['unauthorized', 'unauthorized', 'unauthorized']);
  await kept.call('messages/send', { agent: 'bob', to: [agent], text: 'Hello' });
  expect((await kept.call('inbox/take', { agent })).signals).toHaveLength(1);
});

test('a repeated request makes one token, and its secret is told once', async () => {
  const input = { agent, role: 'read', requestId: 'once' };
  const [first, second] = await Promise.all([1, 2].map(() => gateway.call('tokens/create', input)));
  expect(first.secret).toMatch(/^bct_[\w-]{43}$/);
  expect(second).toEqual({ token: first.token });
});

test('tokens are listed oldest first, in pages, and are neither events nor a project', async () => {
  const journal = await ownActor('journal');
  const made = [];
  for (const name of ['a', 'b', 'c']) {
    made.push((await journal.call('tokens/create', { agent, role: 'read', name })).token);
  }
  const page = await journal.call('tokens/list', { limit: 2 });
  const rest = await journal.call('tokens/list', { after: page.next });
  expect([page.tokens, rest.tokens, rest.next]).toEqual([made.slice(0, 2), [made[2]], undefined]);
  expect(JSON.stringify(page)).not.toContain('hash');
  expect((await journal.call('events/list')).events).toEqual([]);
  expect((await gateway.call('projects/list')).projects).not.toContainEqual({ id: '' });
});

test('no secret reaches the disk, and a server whose tokens are all revoked stays closed', async () => {
  const data = temporaryFolder();
  const before = await ownActor('gateway', { data });
  const { id, secret, headers } = await issue(before, { role: 'admin', requestId: 'receipt' });
  await before.call('tokens/revoke', { agent, id });
  for (const file of readdirSync(data)) {
    expect(readFileSync(join(data, file)).includes(secret.slice(4))).toBe(false);
  }
  await before.stop();

  const later = await ownActor('gateway', { data, nowMs: before.clock.now() + TIMES.receiptMs });
  await later.clock.advance(60_000);
  const again = await issue(later, { role: 'admin', requestId: 'receipt' });
  await later.call('tokens/revoke', { agent, id: again.id });
  await later.stop();

  const after = await ownActor('gateway', { data });
  expect((await ask(after, '/api/v1/projects')).status).toBe(401);
  expect((await ask(after, '/api/v1/projects', { headers })).text).toContain('revoked');
});

test('a restarted gateway or journal is never open, and goes on hearing of changes', async () => {
  const { server, system } = await ownSystem();
  const { secret } = await projectAt(server).call('tokens/create', { agent, role: 'admin' });
  const admin = projectAt(server, 'any', bearer(secret));
  const statusOf = (path) => ask(server, path).then(({ status }) => status, String);

  for (const actor of ['gateway', 'journal']) {
    const made = await admin.call('tokens/create', { agent, role: 'read' });
    let isBack = false;
    void system.crash(actor).then(() => (isBack = true));
    const seen = new Set();
    await expect
      .poll(async () => (seen.add(await statusOf('/session')), isBack && statusOf('/healthz')))
      .toBe(200);
    expect([...seen.add(await statusOf('/session'))].filter(Number.isInteger)).toEqual([401]);

    const stream = await projectAt(server, 'any', bearer(made.secret)).follow();
    await admin.call('tokens/revoke', { agent, id: made.token.id });
    await expectDismissed(stream, 'the token has been revoked');
  }
});
