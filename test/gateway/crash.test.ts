import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor } from '../support/server.js';

const POST =
  'POST /session HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n' +
  `${'1\r\n \r\n'.repeat(2_000)}0\r\n\r\n`;

/** Keeps the gateway's parser busy. Resolves at the first answer. */
function post({ url }) {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
  const more = () => socket.write(POST);
  more();
  return new Promise((resolve) => socket.on('data', more).once('data', resolve));
}

test('a gateway on a thread comes back when it is crashed in the middle of POSTs', async () => {
  const gateway = await ownActor('gateway', { thread: true });
  for (const _round of upTo(4)) {
    await Promise.all(upTo(4).map(() => post(gateway)));
    await gateway.crash();
  }
  expect((await projectAt(gateway).call('tickets/list')).tickets).toEqual([]);
});
