// What a real server can't be made to do on cue is played by a scripted one.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { BoardcastClient } from '../../src/client/index.js';
import { connectTo, manualTiming } from './connect.js';

async function scriptedServer() {
  const script = {
    url: '',
    refusal: undefined as number | undefined,
    requests: [] as IncomingMessage[],
    subscribes: [] as Record<string, string>[],
    send(event: string, data: unknown, rest = {}) {
      const message = { event, data, sub: script.subscribes.at(-1)?.sub, ...rest };
      for (const socket of sockets.clients) socket.send(JSON.stringify(message));
    },
  };
  const http = createServer((request, response) => {
    script.requests.push(request);
    response.writeHead(502).end('<html>Bad gateway</html>');
  });
  const sockets = new WebSocketServer({
    server: http,
    verifyClient({ req }, decide) {
      script.requests.push(req);
      decide(script.refusal === undefined, script.refusal);
    },
  });
  sockets.on('connection', (socket) =>
    socket.on('message', (text: Buffer) => {
      const op = JSON.parse(text.toString());
      if (op.op === 'subscribe') script.subscribes.push(op);
    }),
  );
  await once(http.listen(0, '127.0.0.1'), 'listening');
  script.url = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
  onTestFinished(() => void http.close());
  return script;
}

test('the token travels in a header, and a proxy’s error page is told as unavailable', async () => {
  const server = await scriptedServer();
  const options = { url: server.url, token: 'secret' };
  await expect(new BoardcastClient(options).call('projects/list', {})).rejects.toMatchObject({
    code: 'unavailable',
    message: expect.stringContaining('HTTP 502'),
  });
  const connection = connectTo(options);
  await expect.poll(() => connection.status).toBe('live');
  expect(server.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
    ['/api/v1/projects?project=default', 'Bearer secret'],
    ['/feed/ws?encoding=json', 'Bearer secret'],
  ]);
});

test.each([
  [401, 'unauthorized'],
  [403, 'forbidden'],
])('a refusal with %i is final, and everyone is told', async (status, code) => {
  const server = await scriptedServer();
  server.refusal = status;
  const timing = manualTiming();
  const connection = connectTo({ url: server.url, timing });
  const onError = vi.fn();
  connection.followTickets({ onError });

  await expect(connection.call('projects/list', {})).rejects.toMatchObject({ code });
  expect(connection).toMatchObject({ status: 'closed', error: { code } });
  expect(onError).toHaveBeenCalledExactlyOnceWith(connection.error);
  await expect(connection.feed().next()).rejects.toMatchObject({ code });
  expect(timing.delays()).toEqual([]);
});

test('the pause before a reconnect doubles up to a ceiling, and is jittered', async () => {
  const server = await scriptedServer();
  server.refusal = 503;
  const timing = manualTiming(0.5);
  connectTo({ url: server.url, timing });
  for (const delayMs of [187.5, 375, 750, 1_500, 3_000, 6_000, 7_500, 7_500]) {
    await expect.poll(timing.delays).toEqual([delayMs]);
    timing.fire();
  }
});

test('a link that misses its heartbeats is dropped, and resumes from the last id', async () => {
  const server = await scriptedServer();
  const timing = manualTiming();
  const connection = connectTo({ url: server.url, timing });
  const onMessage = vi.fn();
  connection.subscribe({ follow: 'blackboard' }, { onMessage });
  await expect.poll(() => server.subscribes).toHaveLength(1);
  server.send('stream.ready', { heartbeatMs: 1_000 }, { id: 'e:7' });
  await expect.poll(timing.delays).toEqual([500]);

  const pass = (elapsedMs: number) => Array.from({ length: elapsedMs / 500 }, () => timing.fire());
  pass(2_500);
  server.send('stream.lagged', { behindMs: 1 });
  await expect.poll(() => onMessage.mock.calls).toHaveLength(2);
  pass(2_500);
  expect(connection.status).toBe('live');
  pass(500);
  expect(connection.status).toBe('reconnecting');
  expect(connection.error?.message).toContain('heartbeats stopped');

  timing.fire();
  await expect.poll(() => server.subscribes[1]?.lastEventId).toBe('e:7');
});

test('a patch for another version is not applied, and a snapshot is fetched', async () => {
  const server = await scriptedServer();
  const onChange = vi.fn();
  connectTo({ url: server.url }).followBlackboard({ onChange });
  await expect.poll(() => server.subscribes).toHaveLength(1);
  server.send('blackboard.snapshot', { version: 1, blackboard: { peers: [] } });
  server.send('blackboard.patch', { base: 2, version: 3, upsert: { peers: [{ id: 'p' }] } });
  server.send('blackboard.patch', { base: 1, version: 2, upsert: { peers: [{ id: 'late' }] } });
  await expect.poll(() => server.subscribes).toHaveLength(2);
  server.send('blackboard.snapshot', { version: 3, blackboard: { peers: [{ id: 'q' }] } });
  await expect
    .poll(() => onChange.mock.calls)
    .toEqual([[{ peers: [] }], [{ peers: [{ id: 'q' }] }]]);
});

test('a gap in ticket records, or a busy server, makes the follower subscribe again', async () => {
  const server = await scriptedServer();
  connectTo({ url: server.url }).followTickets();
  await expect.poll(() => server.subscribes).toHaveLength(1);
  for (const seq of [1, 3]) {
    const record = { producerId: 'a', seq, tsMs: seq, kind: 'ticket', data: { id: 't' } };
    server.send('tickets.record', record);
  }
  await expect.poll(() => server.subscribes).toHaveLength(2);
  server.send('stream.error', { code: 'busy', message: 'too many' });
  await expect.poll(() => server.subscribes).toHaveLength(3);
});
