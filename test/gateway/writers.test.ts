import { once } from 'node:events';
import { connect } from 'node:net';
import { BroadcastChannel } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { Receiver } from 'ws';
import { upTo } from '../support/calls.js';
import { metric, projectAt } from '../support/http.js';
import { ownSystem } from '../support/server.js';

const CROWD = 260;

/** A follower of one project's feed, which fails on any byte that is out of place. */
async function follow({ url }, project) {
  const socket = connect(new URL(url).port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  const reader = { socket, offset: 0, faults: [], isClosed: false };
  const receiver = new Receiver({ isServer: false });
  receiver.on('error', (error) => reader.faults.push(error.message));
  receiver.on('ping', (data) =>
    socket.write(Buffer.from([0x8a, 0x80 | data.length, 0, 0, 0, 0, ...data])),
  );
  receiver.on('message', (text) => {
    for (const { offset, data } of JSON.parse(text).data.events ?? []) {
      if (offset !== ++reader.offset || data !== dataOf(project, offset, data.length))
        reader.faults.push(`event ${offset} at ${reader.offset}: ${data.slice(0, 30)}`);
    }
  });
  socket.write(
    `GET /events/stream?project=${project}&after=0&encoding=json HTTP/1.1\r\nHost: 127.0.0.1\r\n` +
      'Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n' +
      'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n',
  );
  socket.on('close', () => (reader.isClosed = true));
  const [first] = await once(socket, 'data');
  expect(first.toString('latin1', 0, 12)).toBe('HTTP/1.1 101');
  receiver.write(first.subarray(first.indexOf('\r\n\r\n') + 4));
  socket.on('data', (bytes) => receiver.write(bytes));
  return reader;
}

const dataOf = (project, offset, length) => ''.padEnd(length, `${project}${offset} `);

async function crowded() {
  const { server, system } = await ownSystem({ writers: 2, logLevel: 'error' });
  const readers = await Promise.all(upTo(CROWD).map(() => follow(server, 'a')));
  const heads = { a: 0, b: 0 };
  const append = (project, length = 100) => {
    const events = [{ kind: 'app.x', data: dataOf(project, ++heads[project], length) }];
    return projectAt(server, project).call('events/append', { agent: 'w', events });
  };
  const shared = () => metric(server, 'writer_writes_total');
  const appendUntil = async (isDone) => {
    do await append('a');
    while (!(await isDone()));
  };
  const allHave = async (some, project) => {
    await expect.poll(() => some.filter(({ offset }) => offset !== heads[project]).length).toBe(0);
    expect(some.flatMap(({ faults }) => faults)).toEqual([]);
  };
  await appendUntil(async () => (await shared()) > 0);
  return { server, system, readers, heads, append, appendUntil, allHave, shared };
}

function sabotage(line) {
  const channel = new BroadcastChannel('sabotage');
  channel.postMessage(line);
  channel.close();
}

test('closes, resets and slow readers cost the others no byte, and no byte goes astray', async () => {
  const { server, readers, append, allHave } = await crowded();
  const [leaving, slow, steady] = [readers.slice(0, 40), readers.slice(40, 44), readers.slice(44)];
  for (const { socket } of slow) socket.pause();
  // Each of these may get a descriptor that one of the others has just given up.
  const joining = [];
  for (const [at, { socket }] of leaving.entries()) {
    const appended = append('a', at % 10 === 0 ? 70_000 : 100);
    if (at % 2) socket.resetAndDestroy();
    else socket.end();
    joining.push(follow(server, 'b'));
    await appended;
  }
  await append('b');
  await allHave(steady, 'a');
  await allHave(await Promise.all(joining), 'b');
  for (const { socket } of slow) socket.resume();
  await allHave(slow, 'a');
  expect(leaving.flatMap(({ faults }) => faults)).toEqual([]);
});

test('a write that the kernel takes only in part is finished by the stream', async () => {
  const { readers, appendUntil, allHave } = await crowded();
  const channel = new BroadcastChannel('sabotage');
  onTestFinished(() => channel.close());
  let halved = 0;
  channel.onmessage = ({ data }) => (halved += Number(data === 'halved'));
  sabotage('writer#1 write-half');
  sabotage('writer#2 write-half');
  await appendUntil(() => halved >= 200);
  await allHave(readers, 'a');
});

test('a writer that dies inside a frame costs that one connection, and is replaced', async () => {
  const { server, readers, append, appendUntil, allHave, shared } = await crowded();
  sabotage('writer#1 die-writing');
  await appendUntil(() => readers.some(({ isClosed }) => isClosed));
  const newcomer = await follow(server, 'b');
  const before = await shared();
  await appendUntil(async () => (await shared()) > before);
  await append('b');
  expect(readers.filter(({ isClosed }) => isClosed)).toMatchObject([{ faults: [] }]);
  await allHave(
    readers.filter(({ isClosed }) => !isClosed),
    'a',
  );
  await allHave([newcomer], 'b');
});

test('a gateway that dies while a writer is about to write takes that writer with it', async () => {
  const { server, system, readers, heads, append, allHave } = await crowded();
  const channel = new BroadcastChannel('sabotage');
  onTestFinished(() => channel.close());
  let isHeld = false;
  channel.onmessage = ({ data }) => (isHeld ||= data === 'held');
  sabotage('writer#1 write-late');
  const socket = await projectAt(server, 'a').multiplex();
  for (let offset = heads.a + 1; !isHeld; offset++) {
    const events = [{ kind: 'app.x', data: dataOf('a', offset, 100) }];
    await Promise.race([
      socket.call('events/append', { agent: 'w', events }).catch(() => {}),
      once(channel, 'message'),
    ]);
  }
  await system.crash('gateway');

  const newcomers = await Promise.all(upTo(CROWD).map(() => follow(server, 'b')));
  await append('b');
  await allHave(newcomers, 'b');
  await expect.poll(() => readers.every(({ isClosed }) => isClosed)).toBe(true);
  expect(readers.flatMap(({ faults }) => faults)).toEqual([]);
});
