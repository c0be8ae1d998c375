import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ask } from '../access/guarded.js';
import { projectAt } from '../support/http.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();

function send(start, headers = []) {
  const { hostname, port, host } = new URL(server.url);
  const socket = connect(Number(port), hostname);
  socket.write([`${start} HTTP/1.1`, `Host: ${host}`, ...headers, '', ''].join('\r\n'));
  return socket;
}

test.each(['h2c', 'websocket'])(
  'an offer of %s with a late body is an ordinary call',
  async (offer) => {
    const body = JSON.stringify({ project: projectAt(server).project, agent: 'ann', intent: 'x' });
    const socket = send('POST /api/v1/peers/announce', [
      'Connection: Upgrade, close',
      `Upgrade: ${offer}`,
      'Expect: 100-continue',
      `Content-Length: ${body.length}`,
    ]);
    expect(String(await once(socket, 'data'))).toContain('100 Continue');
    socket.write(body);
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*"ann"/s);
  },
);

test.each([
  ['/healthz', 200, 'application/json'],
  ['/', 200, 'text/html'],
  ['/metrics', 200, 'text/plain'],
  ['/events?follow=blackboard', 200, 'text/event-stream'],
  ['/api/v1/peers/announce', 404, 'application/json'],
])('HEAD %s answers as GET does, with no body', async (path, status, type) => {
  const [head, body] = (await text(send(`HEAD ${path}`, ['Connection: close']))).split('\r\n\r\n');
  expect(head).toMatch(new RegExp(`^HTTP/1.1 ${status} .*Content-Type: ${type}`, 's'));
  expect(body).toBe('');
});

test("no event stream, not even MCP's, holds a character that a reader may end a line at", async () => {
  const api = projectAt(server);
  const odd = 'a\u0085b\u2028c\u2029d';
  await api.call('tickets/create', { agent: 'ann', title: 'Odd', body: odd });
  let heard = '';
  const socket = send(`GET /events/stream?project=${api.project}&after=0`);
  socket.setEncoding('utf8').on('data', (part) => (heard += part));
  const escaped = String.raw`a\u0085b\u2028c\u2029d`;
  await expect.poll(() => heard).toContain(escaped);
  socket.destroy();

  const answer = await ask(server, '/mcp', {
    headers: { accept: 'application/json, text/event-stream', 'content-type': 'application/json' },
    body: { jsonrpc: '2.0', id: odd, method: 'ping' },
  });
  expect(answer.headers['content-type']).toContain('text/event-stream');
  expect(answer.text).toContain(escaped);
});
