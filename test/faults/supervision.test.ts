import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BroadcastChannel } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { ACTOR_NAMES } from '../../src/contracts/actors.js';
import { applyPatch, byId } from '../../src/protocol/blackboard.js';
import { TicketReducer } from '../../src/domain/tickets/stream.js';
import { projectAt } from '../support/http.js';
import { ownSystem, temporaryFolder } from '../support/server.js';
import { allTickets, keepDoing, wholeFeed } from './load.js';
import { health, serveProcess, WITH_SABOTEUR } from './process.js';

async function supervised(stuckMs) {
  const { server, system } = await ownSystem({}, { stuckMs });
  return { server, api: projectAt(server), crash: (name) => system.crash(name) };
}

function follow(api, { blackboard, feed } = {}) {
  return Promise.all([
    api.follow({ frames: 'patch,signals', lastEventId: blackboard }),
    api.follow({ follow: 'tickets' }, { transport: 'sse' }),
    api.follow(feed ? { lastEventId: feed } : { after: 0 }, { path: '/events/stream' }),
  ]);
}

function blackboardOf(messages) {
  let held;
  for (const { event, data } of messages) {
    if (event === 'blackboard.snapshot') held = data;
    if (event !== 'blackboard.patch') continue;
    expect(data.base).toBe(held.version);
    held = { version: data.version, blackboard: applyPatch(held.blackboard, data) };
  }
  return held?.blackboard;
}

function ticketsOf(messages) {
  const reducer = new TicketReducer();
  for (const message of messages) reducer.apply(message);
  return reducer.tickets.sort(byId);
}

const eventsOf = (messages) =>
  messages.flatMap(({ event, data }) => (event === 'feed.events' ? data.events : []));

test.each(ACTOR_NAMES)('followers end up right when the %s dies under load', async (victim) => {
  const { api, crash } = await supervised();
  const { epoch } = await api.call('blackboard/get');
  const first = await follow(api);
  const statuses = new Set();
  const acknowledged = [];
  const attempt = async (name, input) => {
    const { status, body } = await api.attempt(name, input).catch(() => ({ status: 'dropped' }));
    statuses.add(status);
    if (body?.ticket) acknowledged.push(body.ticket.id);
    return status === 200;
  };
  const load = keepDoing(
    [
      (n) => attempt('tickets/create', { agent: 'ann', title: `t${n}` }),
      (n) => attempt('claims/acquire', { agent: `b${n % 5}`, paths: [`f${n}`] }),
      (n) => attempt('peers/announce', { agent: `c${n % 5}`, intent: `i${n}` }),
      () => attempt('signals/list', { limit: 1 }),
    ],
    { pauseMs: 20 },
  );
  const progress = async () => {
    const goal = acknowledged.length + 5;
    await expect.poll(() => acknowledged.length).toBeGreaterThan(goal);
  };
  await progress();
  await crash(victim);
  await progress();
  await load.stop();

  const allowed = victim === 'gateway' ? [200, 503, 'dropped'] : [200, 503];
  expect(allowed).toEqual(expect.arrayContaining([...statuses]));
  expect(statuses).toContain(allowed.at(-1));
  expect(first.map(({ isClosed }) => isClosed)).toEqual(first.map(() => victim === 'gateway'));
  const again =
    victim === 'gateway'
      ? await follow(api, { blackboard: first[0].lastId, feed: first[2].lastId })
      : [];
  const heard = (index) => [...first[index].messages, ...(again[index]?.messages ?? [])];

  const now = await api.call('blackboard/get');
  expect(now.epoch).not.toBe(epoch);
  expect(now.blackboard.complete).toBe(true);
  await expect.poll(() => blackboardOf(heard(0))).toEqual(now.blackboard);
  expect(heard(0).findLast(({ event }) => event === 'stream.resync').data.epoch).toBe(now.epoch);
  const tickets = await allTickets(api);
  expect(tickets.map(({ id }) => id)).toEqual(expect.arrayContaining(acknowledged));
  await expect.poll(() => ticketsOf(heard(1))).toEqual(tickets.sort(byId));
  await expect.poll(() => eventsOf(heard(2))).toEqual(await wholeFeed(api));
});

test('waiting calls get 503 when the journal dies, and health and sources say why', async () => {
  const { server, api, crash } = await supervised();
  await api.call('claims/acquire', { agent: 'ann', paths: ['a'] });
  const stream = await api.follow();
  const waiting = api.refusal('claims/acquire', { agent: 'bob', paths: ['a'], waitSeconds: 45 });
  await stream.next('blackboard.snapshot', ({ blackboard }) => blackboard.waiting.length === 1);

  const mended = crash('journal');
  const down = { ok: false, reason: 'the journal is not running' };
  expect(await waiting).toMatchObject({ status: 503, message: down.reason });
  expect(await health(server)).toMatchObject({ status: 503, actors: { journal: down } });
  const { data } = await stream.next('blackboard.snapshot');
  expect(data.blackboard).toMatchObject({ complete: false, sources: { journal: down } });
  expect(data.blackboard.claims).toHaveLength(1);
  await mended;
  await stream.next('blackboard.snapshot', ({ blackboard }) => blackboard.complete);
});

test('a call that waited through a dead gateway is not granted in its absence', async () => {
  const { api, crash } = await supervised();
  await api.call('claims/acquire', { agent: 'ann', paths: ['a'] });
  const waiting = api.call('claims/acquire', { agent: 'bob', paths: ['a'], waitSeconds: 45 });
  const dropped = expect(waiting).rejects.toThrow('fetch failed');
  await expect
    .poll(async () => (await api.call('blackboard/get')).blackboard.waiting)
    .toHaveLength(1);
  await crash('gateway');
  await dropped;
  await api.call('claims/release', { agent: 'ann' });
  await api.call('tickets/create', { agent: 'ann', title: 'comes after any grant' });
  expect((await api.call('claims/list')).claims).toEqual([]);
});

test('a journal that is killed in the middle of large commits leaves a whole store', async () => {
  const { api, crash } = await supervised();
  const acknowledged = [];
  const append = async (n) => {
    const events = Array.from({ length: 200 }, () => ({ kind: 'app.part', subject: `w${n}` }));
    const { status } = await api.attempt('events/append', { agent: 'ann', events });
    if (status === 200) acknowledged.push(`w${n}`);
    return status === 200;
  };
  const load = keepDoing([append, append, append]);
  for (let round = 0; round < 3; round += 1) {
    const before = acknowledged.length;
    await expect.poll(() => acknowledged.length).toBeGreaterThan(before + 3);
    await crash('journal');
  }
  await load.stop();
  const parts = new Map(acknowledged.map((write) => [write, 0]));
  for (const { subject } of await wholeFeed(api)) parts.set(subject, (parts.get(subject) ?? 0) + 1);
  expect(new Set(parts.values())).toEqual(new Set([200]));
});

test('a crash loop ends the process with its cause', async () => {
  const DOOM_FILE = join(temporaryFolder(), 'doom');
  const env = { NODE_OPTIONS: WITH_SABOTEUR, DOOMED: 'board', DOOM_FILE };
  const server = await serveProcess(temporaryFolder(), env);
  const stream = await projectAt(server).follow();
  await stream.next('blackboard.snapshot');
  writeFileSync(DOOM_FILE, '');
  server.sabotage('board throw');
  const { code, stderr } = await server.ended;
  expect(code).toBe(1);
  expect(stderr).toContain('the board died: Error: sabotage');
  expect(stderr).toMatch(/boardcast: giving up on a crash loop, after 6 failures.*doomed/);
  await stream.next('stream.closing');
});

test('a stuck thread fails the health check, and then closes the server', async () => {
  const { server, api } = await supervised(3_000);
  const channel = new BroadcastChannel('sabotage');
  channel.postMessage('board spin');
  channel.close();
  let report;
  await expect.poll(async () => (report = await health(server)).ok, { interval: 50 }).toBe(false);
  expect(report.actors).toMatchObject({ board: { ok: false }, journal: { ok: true } });
  const call = api.refusal('peers/attach', { agent: 'ann' });
  expect((await server.closed).message).toBe(
    'the board is stuck: its thread has not turned for 3 s',
  );
  expect((await call).status).toBe(503);
});

test('a commit that never returns fails the health check, and then closes the server', async () => {
  const data = temporaryFolder();
  const { server } = await ownSystem({ data }, { stuckMs: 2_500 });
  // While another process is in a transaction, a commit waits in the kernel, as on a dead disk.
  const hold = `require('lmdb').open({ path: process.argv[1], overlappingSync: false })
    .transactionSync(() => void (fs.writeSync(1, 'held'), fs.readFileSync(0)))`;
  const holder = spawn(process.execPath, ['-e', hold, data]);
  onTestFinished(() => void holder.stdin.end());
  await once(holder.stdout, 'data');
  const write = projectAt(server).refusal('tickets/create', { agent: 'ann', title: 'Waits' });
  await expect
    .poll(() => health(server))
    .toMatchObject({
      status: 503,
      actors: { journal: { reason: expect.stringContaining('commit') } },
    });
  expect((await write).status).toBe(503);
  holder.stdin.end();
  expect((await server.closed).message).toContain('a commit has not reached the disk in 2.5 s');
});
