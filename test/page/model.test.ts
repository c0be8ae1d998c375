import fc from 'fast-check';
import { expect, test } from 'vitest';
import { agentRowsOf } from '../../src/page/model/agents.js';
import { pathRowsOf, pathTreeOf } from '../../src/page/model/claim-tree.js';
import { progressOf } from '../../src/page/model/columns.js';
import { filesOfDiff } from '../../src/page/model/diff.js';
import { mergeTexts, placeAfter } from '../../src/page/model/merge.js';
import { needsOf } from '../../src/page/model/needs.js';
import { queuesOf } from '../../src/page/model/queues.js';
import { axisTop, runsOf } from '../../src/page/model/scale.js';
import { SignalLog } from '../../src/page/model/signal-log.js';
import { timeLeft } from '../../src/page/model/text.js';
import {
  changesOf,
  clashesOf,
  draftOf,
  edited,
  offersFor,
  settled,
} from '../../src/page/model/ticket-draft.js';
import { NOBODY, passing } from '../../src/page/model/ticket-filter.js';

const hold = (id, agent, fields) => ({
  id,
  agent,
  paths: [],
  files: [],
  locks: [],
  mode: 'exclusive',
  ...fields,
});
const EMPTY = {
  peers: [],
  claims: [],
  queue: [],
  overlaps: [],
  reviews: [],
  handovers: [],
  questions: [],
  landings: [],
};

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
  const queues = [...queuesOf(claims, waiting).byClaim].map(([id, { waiters }]) => [
    id,
    waiters.map((w) => w.id),
  ]);
  expect(Object.fromEntries(queues)).toEqual({ c1: ['w9', 'w10'], c3: ['w2'] });
});

test('a queue stands under the path that it waits for', () => {
  const claims = [hold('c1', 'ann', { paths: ['docs', 'src/store'] })];
  const { byClaim } = queuesOf(claims, [hold('w2', 'bob', { files: ['src/store/a.ts'] })]);
  expect([...byClaim.get('c1').byName.keys()]).toEqual(['src/store']);
});

test('needs are ordered by how many wait, then by whether they are for me, then oldest first', () => {
  const board = {
    ...EMPTY,
    claims: [hold('c1', 'ann', { ticket: 't1', locks: ['l'] })],
    reviews: [
      { id: 'r10', agent: 'bob', createdAtMs: 5 },
      { id: 'r2', agent: 'ann', ticket: 't1' },
      { id: 'r9', agent: 'bob', createdAtMs: 5 },
    ],
    handovers: [
      { id: 'h1', agent: 'bob', to: 'me', createdAtMs: 9 },
      { id: 'h2', agent: 'bob', dead: 'done', createdAtMs: 2 },
    ],
    questions: [{ id: 'mz0', agent: 'bob', to: [], tsMs: 4 }],
  };
  const waiting = ['x', 'y', 'x'].map((agent, at) => hold(`w${at}`, agent, { locks: ['l'] }));
  const tickets = new Map([['t2', { id: 't2', abandonedBy: 'cy', updatedAtMs: 1 }]]);
  const needs = needsOf(board, tickets, queuesOf(board.claims, waiting), { me: 'me@desk' });
  expect(needs.map(({ row, waiters }) => [row.id, waiters.length]).join(' ')).toBe(
    'r2,3 c1,2 h1,1 mz0,1 r9,1 r10,1 t2,0 h2,0',
  );
});

test('a clash lasts until it is settled, and comes back with the next change', () => {
  const at = (title) => draftOf({ title, paths: [], dependsOn: [] });
  let edits = edited({}, at('Old'), 'title', 'Mine');
  expect(['Old', 'Mine', 'Theirs'].map((title) => clashesOf(edits, at(title)))).toEqual([
    [],
    [],
    ['title'],
  ]);
  edits = edited(edits, at('Theirs'), 'title', 'Mine!');
  expect(clashesOf(edits, at('Theirs'))).toEqual(['title']);
  edits = settled(edits, at('Theirs'), 'title', 'Mine!');
  expect(['Theirs', 'Again'].map((title) => clashesOf(edits, at(title)))).toEqual([[], ['title']]);
  expect(settled(edits, at('Again'), 'title', 'Again')).toEqual({});
});

test.each([
  ['a', 'a x', 'A', 'A x', true],
  ['a b', 'A b', 'a B', 'A B', true],
  ['a', 'a x', 'a y', 'a x y', true],
  ['a b', 'A b', 'A b c', 'A b c', true],
  ['a b c', 'a c', 'x a b c', 'x a c', true],
  ['a b c', 'a x c', 'a y c z', 'a x y c z', false],
  ['a b c', 'a', 'a b x c', 'a b x c', false],
])('of “%s”, “%s” and “%s” merge to “%s”', (base, theirs, mine, text, isClean) => {
  const [merged, ...given] = [text, base, theirs, mine].map((it) => it.replaceAll(' ', '\n'));
  expect(mergeTexts(...given)).toEqual({ text: merged, isClean });
});

test('a merge loses no new line, and one side alone gives that side', () => {
  const text = fc.array(fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f'), { maxLength: 7 });
  const property = fc.property(text, text, text, (base, theirs, mine) => {
    const merge = (...sides) => mergeTexts(...sides.map((it) => it.join('\n'))).text;
    expect([merge(base, base, mine), merge(base, mine, mine)]).toEqual(
      Array(2).fill(mine.join('\n')),
    );
    const added = [...theirs, ...mine].filter((line) => !base.includes(line));
    expect(merge(base, theirs, mine).split('\n')).toEqual(expect.arrayContaining(added));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect([0, 2, 7].map((at) => placeAfter('one two', 'so one two too', at))).toEqual([0, 5, 10]);
});

test('a diff is read as git writes it, and loses no line when it is cut or is none', () => {
  const diff = [
    'diff --git a/old name.sql b/new name.sql\nrename from old name.sql\n--- a/old\n+++ b/new',
    '@@ -4,2 +9,2 @@\n--- a comment\n+diff --git a/x b/x\r\n same\n\\ No newline at end of file',
    'diff --git a/a.png b/a.png\nindex 1..2\nBinary files dif',
  ].join('\n');
  const lines = (text) =>
    filesOfDiff(text).map(({ name, lines: all }) => [
      name,
      ...all.map(({ kind, number = '', text: words }) => `${kind}${number} ${words}`),
    ]);
  expect(lines(diff)).toEqual([
    [
      'new name.sql',
      'note rename from old name.sql',
      'note @@ -4,2 +9,2 @@',
      'removed4 --- a comment',
      'added9 +diff --git a/x b/x\r',
      'same10  same',
      'note \\ No newline at end of file',
    ],
    ['a.png', 'note Binary files dif'],
  ]);
  expect(lines('x'.repeat(1_001))).toEqual([['', `note ${'x'.repeat(1_000)}`, 'note x']]);
});

test('a change of labels sends no other field', () => {
  const ticket = { title: 'T', fields: { size: 3, labels: ['a'] } };
  const edits = edited({}, draftOf(ticket), 'labels', 'a\n b\n');
  expect(changesOf(edits, ticket)).toEqual({ fields: { labels: ['a', 'b'] } });
});

test('only a whole key, id or title names a ticket', () => {
  const tickets = [
    { id: 't1', key: 'SHOP-129', title: 'Twin' },
    { id: 't2', key: 'SHOP-12', title: 'Twin' },
    { id: 't3', title: 'Pay' },
  ];
  const named = [' shop-12 ', 't1', 'pay', 'SHOP-1', 'Twin'].map(
    (words) => offersFor(words, tickets).exact?.id,
  );
  expect(named).toEqual(['t2', 't1', 't3', undefined, undefined]);
});

test('tickets are filtered by blocked, assignee, label, priority and body', () => {
  const all = [
    { id: 'a', body: 'The Cache', priority: 0, assignee: 'bob@desk' },
    { id: 'b', dependsOn: ['a'], fields: { labels: ['ui'] } },
  ].map((ticket) => ({ status: 'todo', priority: 2, paths: [], dependsOn: [], ...ticket }));
  const tickets = new Map(all.map((ticket) => [ticket.id, ticket]));
  const found = (filter) =>
    all
      .filter((it) => passing(filter)(it, tickets, () => []))
      .map(({ id }) => id)
      .join('');
  const first = [{ q: 'cache' }, { blocked: 'no' }, { assignee: 'bob' }, { priority: '0' }];
  const second = [{ blocked: 'yes' }, { assignee: NOBODY }, { label: 'ui' }];
  expect([...first, ...second, { label: 'ui', priority: '0' }].map(found).join()).toBe(
    'a,a,a,a,b,b,b,',
  );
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
