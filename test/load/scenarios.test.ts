import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { failureLines } from '../../src/load/report.js';
import { LoadRun } from '../../src/load/run.js';
import { sharedServer } from '../support/server.js';

const server = sharedServer();
const SMALL = {
  sockets: 4,
  writers: 4,
  sample: 2,
  threads: 0,
  overlap: 1,
  holdMs: 2,
  readsLate: false,
};
const BURST = { rate: 400, durationMs: 30 };

async function measured(options, pace = BURST) {
  const run = new LoadRun({ url: server.url, ...SMALL, ...options });
  onTestFinished(() => run.close());
  await run.connect();
  return run.measure(pace);
}

/** The real server, behind a proxy that may change a call, an answer, a stream's message or a resume. */
async function tampered({ onCall, onAnswer, onMessage, onResume = (id) => id }) {
  const proxy = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(proxy, 'listening');
  onTestFinished(() => proxy.close());
  proxy.on('connection', (client, { url, headers }) => {
    const id = headers['last-event-id'] && onResume(headers['last-event-id']);
    const upstream = new WebSocket(server.url + url, {
      headers: id ? { 'last-event-id': id } : {},
    });
    const [names, state] = [new Map(), {}];
    client.pause();
    upstream.on('open', () => client.resume()).on('error', () => {});
    client.on('close', () => upstream.terminate()).on('error', () => {});
    client.on('message', (text) => {
      const call = JSON.parse(text);
      names.set(call.call, call.name);
      onCall?.(call.name, call.input);
      upstream.send(JSON.stringify(call));
    });
    upstream.on('message', (text) => {
      const message = JSON.parse(text);
      if (message.event === 'call.result')
        onAnswer?.(names.get(message.data.call), message.data.result);
      const copies = onMessage?.(message, state) ?? 1;
      for (let copy = 0; copy < copies; copy += 1) client.send(JSON.stringify(message));
    });
  });
  return `http://127.0.0.1:${proxy.address().port}`;
}

test.each([
  ['claims', 2],
  ['lock', 3],
  ['tickets', 2],
  ['feed', 2],
  ['reconnect', 1],
])('a sound server passes %s, over two projects', async (scenario, checks) => {
  const report = await measured({ scenario, projects: 2, readsLate: true });
  expect(failureLines(report)).toEqual([]);
  expect(report.checks).toHaveLength(checks);
  const { answered, conflicts } = report.changes;
  expect(answered).toBeGreaterThanOrEqual(4);
  expect(report.deliveries).toBe(2 * (answered - conflicts));
});

/** All four agents ask before any has an answer. */
const AT_ONCE = { rate: 1_000_000, durationMs: 0.004 };

test('a lock is handed from each agent to the next, and all get a turn', async () => {
  const { lock } = await measured({ scenario: 'lock' }, AT_ONCE);
  expect(lock).toMatchObject({ handOffs: 3, longestQueue: 4, mostTurns: 1, fairness: 1 });
  expect(lock.waitMs.max).toBeGreaterThan(lock.handOffMs.max);
});

const admitsAll = { onCall: (name, input) => name === 'claims/acquire' && (input.mode = 'shared') };
const inLog = (change) => ({ onAnswer: (name, page) => name === 'events/list' && change(page) });
const inStream = (wanted, change) => ({
  onMessage({ event, data }) {
    if (event === wanted) change(data);
  },
});
/** The first such message of each socket is sent so many times. */
const first = (event, copies) => ({
  onMessage: (message, state) =>
    message.event === event && !state.isDone && (state.isDone = true) ? copies : 1,
});
const ofFirstAnswer = (operation, field) => {
  let firstValue;
  return {
    onAnswer: (name, result) =>
      name === operation && (result[field] = firstValue ??= result[field]),
  };
};

const FAULTS = [
  ['claims', 'admits a rival', admitsAll, 'never two holders'],
  ['lock', 'admits a rival', admitsAll, 'never two holders'],
  [
    'claims',
    'forgets a grant',
    inLog((page) => (page.events = page.events.filter(({ kind }) => kind !== 'claim.granted'))),
    'every grant is in the log',
  ],
  [
    'lock',
    'serves the second waiter first',
    inLog(({ events }) => {
      const [one, two] = events.filter(({ kind }) => kind === 'wait.joined');
      if (two) [one.data, two.data] = [two.data, one.data];
    }),
    'served in order',
  ],
  [
    'tickets',
    'hands one ticket to all',
    ofFirstAnswer('tickets/take', 'ticket'),
    'no ticket is taken twice',
  ],
  [
    'tickets',
    'hides a ready ticket',
    { onAnswer: (name, result) => name === 'tickets/take' && (result.ticket = null) },
    'a ready ticket is handed out',
  ],
  [
    'tickets',
    'sends a stale status',
    inStream('tickets.record', (data) => (data.data.status = 'todo')),
    "a board that is not the server's: 2",
  ],
  [
    'tickets',
    'skips a record',
    inStream('tickets.record', (data) => (data.seq *= 2)),
    'missed something: 4',
  ],
  [
    'claims',
    'leaves rows out of its snapshot',
    inStream('blackboard.snapshot', (data) => (data.blackboard.peers = [])),
    "a board that is not the server's: 2",
  ],
  [
    'feed',
    'drops an event',
    inStream(
      'feed.events',
      (data) => (data.events = data.events.filter(({ offset }) => offset !== 2)),
    ),
    'missed something: 4',
  ],
  ['feed', 'repeats events', first('feed.events', 2), 'got something twice: 4'],
  [
    'feed',
    'loses an append',
    inLog(({ events }) => events.pop()),
    'every append is stored at its offset',
  ],
  [
    'feed',
    'leaves a hole in a page',
    inLog(({ events }) => events.splice(500, 1)),
    'a late reader finds no gap',
    { readsLate: true },
  ],
  ['reconnect', 'ignores the last id', { onResume: () => undefined }, 'missed something: 4'],
  ['reconnect', 'has forgotten its signals', { onResume: (id) => `x${id}` }, 'with no resync: 4'],
];

test.each(FAULTS)('%s fails on a server that %s', async (scenario, _fault, hooks, words, more) => {
  const options = { scenario, url: await tampered(hooks), encoding: 'json', settleMs: 0, ...more };
  // Only a change that is made while the sockets are away can be lost by a resume.
  const pace = scenario === 'reconnect' ? { rate: 1_000, durationMs: 90 } : AT_ONCE;
  expect(failureLines(await measured(options, pace)).join('\n')).toContain(words);
});
