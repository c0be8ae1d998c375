import { Writable } from 'node:stream';
import { expect, test } from 'vitest';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { Connections } from '../../src/gateway/fan-out/connections.js';
import { FanOut } from '../../src/gateway/fan-out/fan-out.js';
import { ManualClock } from '../../src/runtime/index.js';
import { upTo } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { intercept, ownInProcess } from '../support/in-process.js';

const agent = 'a';

test('a crowd shares the reads of a bootstrap, and no other project waits for them', async () => {
  const gateway = await ownInProcess();
  const [board, other] = [projectAt(gateway), projectAt(gateway)];
  await board.call('tickets/create', { agent, title: 'one' });
  const bystander = await other.follow({ frames: 'signals' });
  const socket = await board.multiplex();

  let release;
  const released = new Promise((resolve) => (release = resolve));
  const reads = intercept(gateway.parts.journal, 'perform', (pass) => released.then(pass));
  const crowd = upTo(60).map((at) => socket.subscribe(`s${at}`, { follow: 'tickets' }));
  await expect.poll(() => reads.messages.length).toBe(1);
  await other.call('peers/announce', { agent, intent: 'meanwhile' });
  await bystander.next('blackboard.signals');

  release();
  await Promise.all(crowd.map((stream) => stream.next('tickets.synced')));
  expect(reads.messages.length).toBeLessThan(6);
});

test('a large frame is held once, under however many names it waits', async () => {
  const requests = [];
  const clock = new ManualClock(0);
  const [connections, fanOut] = [
    new Connections(clock, 15_000),
    new FanOut({ follow: (some) => requests.push(...some) }, clock),
  ];
  for (const at of upTo(1_000)) {
    const transport = { encoding: 'json', socket: new Writable({ write() {} }), isOpen: true };
    fanOut.subscribe(connections.add(transport, fullGrant()), { topic: {} }, `s${at}`);
  }
  await expect.poll(() => requests).toHaveLength(1);
  const [{ id, channel }] = requests;
  fanOut.deliver({ batches: [], pages: [{ request: id, frames: [], live: true }] });
  const frame = Buffer.from(JSON.stringify({ event: 'e', data: 'x'.repeat(300_000) }));
  fanOut.deliver({ batches: [{ channel: channel.key, frames: [frame] }], pages: [] });
  await connections.plumbing.flusher.flushed();
  expect(connections.plumbing.unsent.bytes).toBeGreaterThan(frame.length);
  expect(connections.plumbing.unsent.bytes).toBeLessThan(6 * frame.length);
});

test('more channels than a mailbox holds close at once, and the builder hears of each', async () => {
  const server = await ownInProcess({ mailboxLimit: 100 });
  const board = projectAt(server);
  const sockets = await Promise.all(upTo(8).map(() => board.multiplex()));
  const streams = sockets.flatMap((socket, at) =>
    upTo(64).map((sub) =>
      socket.subscribe(`s${sub}`, { follow: 'blackboard', project: `p${at}-${sub}` }),
    ),
  );
  await Promise.all(streams.map((stream) => stream.next('stream.ready')));
  const unfollows = intercept(server.parts.builder, 'unfollow');
  for (const socket of sockets) socket.close();
  await expect.poll(() => unfollows.messages.length).toBe(512);
});
