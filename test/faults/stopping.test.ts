import { execFileSync } from 'node:child_process';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { metric, projectAt } from '../support/http.js';
import { ownServer, temporaryFolder } from '../support/server.js';
import { allTickets, keepDoing } from './load.js';
import { serveProcess, WITH_SABOTEUR } from './process.js';

test('SIGTERM answers the calls in progress, says goodbye, and exits cleanly', async () => {
  const data = temporaryFolder();
  const server = await serveProcess(data);
  const api = projectAt(server);
  await api.call('claims/acquire', { agent: 'ann', paths: ['a'] });
  const streams = [await api.follow(), await api.follow({}, { transport: 'sse' })];
  const socket = await api.multiplex();
  const quiet = { for: 'nobody', waitSeconds: 45 };
  const signals = [api.call('signals/list', quiet), socket.call('signals/list', quiet)];
  const claim = api.refusal('claims/acquire', { agent: 'bob', paths: ['a'], waitSeconds: 45 });
  await streams[0].next('blackboard.snapshot', ({ blackboard }) => blackboard.waiting.length === 1);
  const acknowledged = [];
  const create = async (n) => {
    const input = { agent: 'ann', title: `t${n}` };
    const { body } = await api.attempt('tickets/create', input).catch(() => ({}));
    if (body?.ticket) acknowledged.push(body.ticket.id);
    return body !== undefined;
  };
  const load = keepDoing(Array.from({ length: 8 }, () => create));
  await expect.poll(() => acknowledged.length).toBeGreaterThan(30);

  server.child.kill('SIGTERM');
  expect(await claim).toMatchObject({ status: 503 });
  expect(await Promise.all(signals)).toMatchObject([{ signals: [] }, { result: { signals: [] } }]);
  expect(await server.ended).toMatchObject({ code: 0, stderr: '' });
  for (const stream of [...streams, socket]) await stream.next('stream.closing');
  await load.stop();

  // Nothing was written whose answer was lost, nor the other way round.
  const tickets = await allTickets(projectAt(await ownServer({ data }), api.project));
  expect(new Set(tickets.map(({ id }) => id))).toEqual(new Set(acknowledged));
});

test('a thread that hangs in the kernel holds neither the answers nor the exit', async () => {
  const SILENT_PIPE = join(temporaryFolder(), 'pipe');
  execFileSync('mkfifo', [SILENT_PIPE]);
  const server = await serveProcess(temporaryFolder(), {
    NODE_OPTIONS: WITH_SABOTEUR,
    SILENT_PIPE,
  });
  const api = projectAt(server);
  const stream = await api.follow();
  await stream.next('blackboard.snapshot');
  server.sabotage('journal hang');
  // A pipe opens for writing only once it has a reader.
  const pipe = await open(SILENT_PIPE, 'w');
  onTestFinished(() => pipe.close());
  const write = api.refusal('tickets/create', { agent: 'ann', title: 'never' });
  await expect.poll(() => metric(server, 'mailbox_depth{actor="journal"}')).toBeGreaterThan(0);

  server.child.kill('SIGTERM');
  expect(await write).toMatchObject({ status: 503, message: 'the server is stopping' });
  await stream.next('stream.closing');
  const { signal, stderr } = await server.ended;
  expect(signal).toBe('SIGKILL');
  expect(stderr).toContain('the thread of the journal could not be ended');
});
