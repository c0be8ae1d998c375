import { expect, test } from 'vitest';
import { agentRowsOf } from '../../src/page/model/agents.js';
import { pathRowsOf, pathTreeOf } from '../../src/page/model/claim-tree.js';
import { progressOf } from '../../src/page/model/columns.js';
import { needsOf } from '../../src/page/model/needs.js';
import { queuesOf } from '../../src/page/model/queues.js';
import { axisTop, runsOf } from '../../src/page/model/scale.js';
import { SignalLog } from '../../src/page/model/signal-log.js';
import { timeLeft } from '../../src/page/model/text.js';

const hold = (id, agent, fields) => ({
  id,
  agent,
  paths: [],
  files: [],
  locks: [],
  mode: 'exclusive',
  ...fields,
});
const EMPTY = { peers: [], claims: [], queue: [], overlaps: [], reviews: [], handovers: [] };

test('a waiter queues at the claim that is in its way, also through another waiter', () => {
  const claims = [
    hold('c1', 'ann', { paths: ['src/**'] }),
    hold('c2', 'ann', { paths: ['docs'] }),
    hold('c3', 'ann', { locks: ['merge'] }),
  ];
  const waiting = [
    hold('w10', 'cy', { paths: ['lib'] }),
    hold('w2', 'ann', { locks: ['merge'], paths: ['docs'] }),
    hold('w9', 'bob', { files: ['SRC/a.ts', 'lib/a.ts'] }),
  ];
  const queues = [...queuesOf(claims, waiting)].map(([id, rows]) => [id, rows.map((w) => w.id)]);
  expect(Object.fromEntries(queues)).toEqual({ c1: ['w9', 'w10'], c3: ['w2'] });
});

test('needs are ordered by how many wait, then by whether they are for me', () => {
  const board = {
    ...EMPTY,
    claims: [hold('c1', 'ann', { ticket: 't1' })],
    overlaps: [{ id: 'o1' }],
    reviews: [
      { id: 'r1', agent: 'bob' },
      { id: 'r2', agent: 'ann', ticket: 't1' },
    ],
    handovers: [{ id: 'h1', agent: 'bob', to: 'me' }],
  };
  const queues = new Map([['c1', [{ agent: 'x' }, { agent: 'y' }, { agent: 'x' }]]]);
  const needs = needsOf(board, queues, 'me').map(({ row, waiters }) => [row.id, waiters.length]);
  expect(needs.join(' ')).toBe('r2,3 c1,2 h1,1 r1,1 o1,0');
});

test('the tree joins lone folders, keeps alternatives whole, and folds', () => {
  const tree = pathTreeOf([
    hold('c1', 'a', { paths: ['src/db', 'src/db/{a/b,c}.ts', 'src/ui/deep/x.ts'] }),
    hold('c2', 'b', { paths: ['src/db'], files: ['{a/b}'] }),
  ]);
  const lines = (...collapsed) =>
    Array.from(pathRowsOf(tree, new Set(collapsed)), ({ depth, label, claim }) =>
      `${'-'.repeat(depth)}${label} ${claim?.agent ?? ''}`.trim(),
    );
  expect(lines().join('|')).toBe('src|-db a|-db b|--{a/b,c}.ts a|-ui/deep/x.ts a|{a/b} b');
  expect(lines('src')).toEqual(['src', '{a/b} b']);
});

test('an agent is one row, and is as present as its most present peer', () => {
  const peer = (agent, presence, idle, intent) => {
    return { agent, presence, idle, announcements: [{ intent, tsMs: 0 }] };
  };
  const peers = [
    peer('a', 'departed', false, 'left'),
    peer('b', 'attached', true, 'resting'),
    peer('c', 'departed', false, 'old'),
    peer('c', 'attached', false, 'new'),
  ];
  const rows = agentRowsOf({ ...EMPTY, peers, claims: [hold('c1', 'd')] });
  expect(
    rows.map((row) => [row.agent, row.state, ...row.announcements.map((a) => a.intent)].join(' ')),
  ).toEqual(['c active new', 'd away', 'b idle resting', 'a departed left']);
});

test('signals that were both read and pushed are shown once, in order', () => {
  const signals = (text) => Array.from(text, (cursor) => ({ cursor }));
  for (const [early, late] of [
    ['', 'cde'],
    ['c', 'de'],
    ['cde', ''],
  ]) {
    const log = new SignalLog();
    log.add(signals(early));
    log.setPast(signals('abcd'));
    log.add(signals(late));
    expect(log.signals).toEqual(signals('abcde'));
  }
});

test('progress of any form is put into words', () => {
  const forms = [0, 0.456, 40, 'half', { done: 1, total: 4 }, { step: 'lint', of: [1] }];
  expect(forms.map((progress) => progressOf({ progress }))).toEqual([
    { share: 0, words: '0%' },
    { share: 0.456, words: '46%' },
    { words: '40' },
    { words: 'half' },
    { share: 0.25, words: '1/4' },
    { words: 'step: lint, of: [1]' },
  ]);
});

test('times and axes are round', () => {
  const times = [-5, 1, 59_001, 3_725_000, 90_000_000].map(timeLeft);
  expect(times).toEqual(['ending', '1s', '1m 00s', '1h 02m', '1d 1h']);
  expect([0, 2.1, 100, 101, 850].map((peak) => axisTop(peak, 2))).toEqual([2, 4, 100, 200, 1_000]);
  const points = [0, 1, 9].map((tsMs) => ({ tsMs }));
  expect(runsOf(points, 5)).toEqual([points.slice(0, 2), points.slice(2)]);
});
