import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { ConnectionLoad, FairLimiter } from '../../src/gateway/access/fair-limiter.js';
import { Grant } from '../../src/gateway/access/grant.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { metric } from '../support/http.js';
import { guardedGateway, issue } from './guarded.js';
import { intercept, startInProcess } from '../support/in-process.js';

const gateway = guardedGateway({}, startInProcess);
const agent = 'ann';
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Keeps the journal from answering about one project, so that a flood stands still. */
function stall(project) {
  const jam = { held: 0 };
  const released = new Promise((resolve) => (jam.release = resolve));
  intercept(gateway.parts.journal, 'perform', (pass, _name, input) => {
    if (JSON.parse(input).project !== project) return pass();
    jam.held += 1;
    return released.then(pass);
  });
  onTestFinished(() => jam.release());
  return jam;
}

const append = (data) => ({ agent, events: [{ kind: 'app.n', data }] });

test('a socket that floods is held back, and then answered in full and in order', async () => {
  const flooder = await issue(gateway, { role: 'write' });
  const jam = stall(flooder.project);
  const socket = await flooder.multiplex();
  const answers = times(3_000, (index) => socket.call('events/append', append(index)));
  await expect.poll(() => jam.held).toBe(LIMITS.sharedCalls);

  await (await issue(gateway, { role: 'write' })).call('events/append', append(0));
  expect(jam.held).toBe(LIMITS.sharedCalls);

  jam.release();
  const offsets = (await Promise.all(answers)).map(({ result }) => result.offsets[0]);
  expect(offsets).toEqual(times(3_000, (index) => index + 1));
});

test('many sockets of one client get little more room than one', async () => {
  const flooder = await issue(gateway, { role: 'write' });
  const jam = stall(flooder.project);
  const sockets = await Promise.all(times(4, () => flooder.multiplex()));
  const list = (socket) => socket.call('tickets/list');
  const answers = sockets.map(list);
  await expect.poll(() => jam.held).toBe(4);
  answers.push(...sockets.flatMap((socket) => times(50, () => list(socket))));
  // A read weighs 32.
  await expect.poll(() => jam.held).toBe(LIMITS.sharedCalls / 32);

  await flooder.call('events/append', { ...append(0), project: 'elsewhere' });
  expect(jam.held).toBe(LIMITS.sharedCalls / 32);

  jam.release();
  expect((await Promise.all(answers)).filter(({ error }) => error)).toEqual([]);
});

test('calls that wait leave room for others on their socket', async () => {
  const socket = await (await issue(gateway, { role: 'write' })).multiplex();
  const waits = times(200, () => socket.call('signals/list', { waitSeconds: 45 }));
  await socket.call('peers/announce', { agent, intent: 'wake them' });
  for (const { result } of await Promise.all(waits)) expect(result.signals).toHaveLength(1);
});

test('a subscription that was held back until its socket had closed is not kept', async () => {
  const [caller, watcher] = [
    await issue(gateway, { role: 'write' }),
    await issue(gateway, { role: 'read' }),
  ];
  const jam = stall(caller.project);
  const socket = await caller.multiplex();
  // In one packet, since a held socket is not read, and its close would wait behind a second.
  const wire = Reflect.get(socket.socket, '_socket');
  wire.cork();
  times(70, () => socket.call('tickets/list'));
  socket.subscribe('late', { follow: 'tickets' });
  times(200, () => socket.call('tickets/list'));
  wire.uncork();
  await expect.poll(() => jam.held).toBe(LIMITS.sharedCalls / 32);
  socket.close();
  await expect.poll(() => metric(gateway, 'connections', watcher.headers)).toBe(0);

  jam.release();
  await expect.poll(() => jam.held).toBe(270);
  expect(await metric(gateway, 'subscriptions', watcher.headers)).toBe(0);
});

test('what a socket sent before it closed is done, and its peers still depart', async () => {
  const caller = await issue(gateway, { role: 'write' });
  const jam = stall(caller.project);
  const socket = await caller.multiplex();
  times(70, () => socket.call('tickets/list'));
  void socket.call('peers/announce', { agent, intent: 'last words' });
  socket.socket.close();
  await expect.poll(() => jam.held).toBe(LIMITS.sharedCalls / 32);
  jam.release();
  const presence = async () => (await caller.call('blackboard/get')).blackboard.peers[0]?.presence;
  await expect.poll(presence).toBe('departed');
});

test('a flood of pipelined requests gets 429, and 200 writers at once do not', async () => {
  const flooder = await issue(gateway, { role: 'write' });
  const jam = stall(flooder.project);
  const socket = connect(Number(new URL(gateway.url).port), '127.0.0.1');
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  let answers = '';
  socket.on('data', (chunk) => (answers += chunk));
  const headers = `Host: localhost\r\nAuthorization: Bearer ${flooder.secret}`;
  const request = `GET /api/v1/tickets?project=${flooder.project} HTTP/1.1\r\n${headers}\r\n\r\n`;
  socket.write(request.repeat(100));
  await expect.poll(() => jam.held).toBe(64);

  const writers = times(200, () =>
    flooder.call('events/append', { ...append(0), project: 'busy' }),
  );
  expect(new Set((await Promise.all(writers)).flatMap(({ offsets }) => offsets)).size).toBe(200);

  jam.release();
  const count = (status) => answers.split(`HTTP/1.1 ${status}`).length - 1;
  await expect.poll(() => [count(200), count(429)]).toEqual([64, 36]);
  expect(answers).toContain('Retry-After: 1');
});

test('a client at its limits is refused, leaves others room, and can fill no mailbox', () => {
  const limiter = new FairLimiter();
  const laneOf = (id) =>
    new ConnectionLoad(new Grant({ role: 'read' }, id), { remoteAddress: '127.0.0.1' });
  const begin = (id) => limiter.begin(laneOf(id), 1);
  const waits = times(LIMITS.waitsPerClient, () => begin('greedy'));
  for (const permit of waits) permit.startWaiting();
  const calls = times(LIMITS.callsPerClient, () => begin('greedy'));

  expect(() => calls[0].startWaiting()).toThrow('12000 waiting calls of one client');
  expect(() => begin('greedy')).toThrow('20000 unanswered calls of one client');
  expect(waits.length + calls.length).toBeLessThan(LIMITS.callsPerMailbox);
  const modest = laneOf('modest');
  const room = () => times(3_000, () => limiter.hasRoom(modest) && limiter.begin(modest, 1));
  expect(room().filter(Boolean)).toHaveLength(LIMITS.sharedCalls / 2);

  for (const permit of [...waits, ...calls]) permit.end();
  // Too late to count.
  calls[0].startWaiting();
  expect(room().filter(Boolean)).toHaveLength(LIMITS.sharedCalls / 2);
});

test("one token can't take every connection or subscription", async () => {
  const usual = LIMITS.shareOfToken;
  LIMITS.shareOfToken = 1 / LIMITS.connections;
  onTestFinished(() => void (LIMITS.shareOfToken = usual));
  const greedy = await issue(gateway, { role: 'read' });
  const socket = await greedy.multiplex();
  const subscribe = (sub) => socket.subscribe(String(sub), { follow: 'tickets' });
  await Promise.all(times(5, (sub) => subscribe(sub).next('stream.ready')));

  expect((await subscribe(5).next('stream.error')).data.message).toContain('of one token');
  await expect(greedy.multiplex()).rejects.toMatchObject({ status: 429 });
  await (await issue(gateway, { role: 'read' })).follow();

  socket.close();
  await expect.poll(() => greedy.follow().then(Boolean)).toBe(true);
});
