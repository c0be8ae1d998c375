import { expect, test } from 'vitest';
import { Scheduler } from '../../src/common/scheduler.js';
import { MODEL } from '../../src/domain/registry.js';
import { Ledger } from '../../src/journal/ledger.js';
import { LmdbTables } from '../../src/store/lmdb-tables.js';
import { Store } from '../../src/store/store.js';
import { check } from '../../src/protocol/check.js';
import { OPERATIONS } from '../../src/protocol/operations/index.js';
import { ManualClock } from '../../src/runtime/index.js';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const agent = 'a';

test('past its slice, a flood takes turns with a project that comes later', async () => {
  const clock = new ManualClock(0);
  const scheduler = new Scheduler(clock);
  const order = [];
  const run = (project, at) =>
    scheduler.run(project, () => (clock.advance(1), order.push(`${project}${at}`)));
  const flood = upTo(5).map((at) => run('a', at));
  const closed = new Promise((resolve) =>
    scheduler.afterQueued(() => resolve(order.push('closed'))),
  );
  await Promise.all([...flood, closed, run('b', 1)]);
  expect(order).toEqual(['a1', 'a2', 'a3', 'b1', 'a4', 'a5', 'closed']);
});

test('a task of an idle project runs at once, between the slices of long work', async () => {
  const clock = new ManualClock(0);
  const scheduler = new Scheduler(clock);
  let steps = 0;
  const long = scheduler.run('a', function* () {
    for (; steps < 20; steps++) yield clock.advance(1);
  });
  await clock.yield();
  expect(scheduler.run('b', () => steps)).toBeLessThan(20);
  expect(await scheduler.run('a', () => steps)).toBe(20);
  await long;
});

test.each([
  [400_000, 2],
  [800_000, 1],
])(
  "beside another project's writes of %i bytes, a write is answered early",
  async (bytes, most) => {
    const journal = await ownActor('journal');
    const order = [];
    const events = [{ kind: 'app.big', data: 'x'.repeat(bytes) }];
    const append = (project, input) =>
      journal.call('events/append', { project, agent, ...input }).then(() => order.push(project));
    await Promise.all([
      ...upTo(8).map(() => append('busy', { events })),
      append('other', { events: [{ kind: 'app.small' }] }),
    ]);
    expect(order.indexOf('other')).toBe(most);
  },
);

test('of many edges, only those that change make events', async () => {
  const journal = await ownActor('journal');
  const facts = (refs) => refs.map((ref) => ({ entity: 'hub', attribute: 'uses', ref: `r${ref}` }));
  const write = (change) => journal.call('graphs/write', { agent, graph: 'root', ...change });
  await write({ assert: facts(upTo(300)) });
  const { offsets } = await write({ retract: facts([1, 2, 999]), assert: facts([2, 3, 301]) });
  expect(offsets).toHaveLength(2);
  const { entities } = await journal.call('entities/list', { graph: 'root' });
  expect(entities[0].refs.uses).toEqual(
    facts(upTo(301, 2))
      .map(({ ref }) => ref)
      .sort(),
  );
});

test.each([
  ['events/append', 'events', {}],
  ['events/append', 'events', { kind: 'wrong' }],
  ['events/append', 'events', { kind: 'app.e', stray: 1 }],
  ['graphs/write', 'assert', { entity: 'e', attribute: 'a' }],
  ['tickets/import', 'tickets', { key: '', title: '' }],
])('%s stops at the first of many bad %s: %j', (name, field, item) => {
  let reads = 0;
  const last = new Proxy(item, { get: (target, key) => (reads++, target[key]) });
  const graph = name === 'graphs/write' ? { graph: 'root' } : {};
  const input = { agent, ...graph, [field]: [...upTo(2_000).map(() => item), last] };
  expect(() => check(OPERATIONS[name].input, input)).toThrow(`${field}[0]`);
  // Each value is looked at once, to see that it can be stored.
  expect(reads).toBe(Object.keys(item).length);
});

test('a removed project is not loaded, its events are swept, and its offsets go on', async () => {
  const data = temporaryFolder();
  const append = (journal) => journal.call('events/append', { agent, events: [{ kind: 'app.e' }] });
  const first = await ownActor('journal', { data });
  await append(first);
  await first.call('projects/remove', { project: 'default', agent });
  await first.clock.advance(2_000);
  await first.stop();

  const store = new Store(new LmdbTables(data, 'write'));
  const ledger = new Ledger(store, MODEL);
  expect([[...ledger.projects], ledger.projectCount, ledger.bytes]).toEqual([[], 0, 0]);
  expect([...store.tables.keys('events', [])]).toEqual([['default', 2]]);
  await store.close();
  expect(await append(await ownActor('journal', { data }))).toEqual({ offsets: [3] });
});

test('after 1,000 removals the oldest are forgotten, and their cursors mean nothing', async () => {
  const monitor = await ownActor('monitor');
  const cycle = async (project) => {
    await monitor.call('peers/announce', { project, agent, intent: 'i' });
    await monitor.call('projects/remove', { project, agent });
  };
  const read = (project) => monitor.call('blackboard/get', { project });
  await (
    await monitor.follow({ follow: 'blackboard', project: 'unwritten' })
  ).next('blackboard.snapshot');
  await cycle('first');
  const [first, unwritten] = [await read('first'), await read('unwritten')];
  for (const batch of upTo(4)) await Promise.all(upTo(250).map((at) => cycle(`p${batch}-${at}`)));

  // The builder has seen every removal by the end of this read. One that is being read is kept.
  await read('unwritten');
  const again = await read('first');
  expect([first.cursor, again.cursor]).toEqual(['2', '0']);
  expect(again.epoch).not.toBe(first.epoch);
  expect((await read('unwritten')).epoch).toBe(unwritten.epoch);
  await cycle('first');
  const old = { project: 'first', epoch: first.epoch, after: first.cursor };
  expect((await refusalOf(monitor.call('signals/list', old))).code).toBe('cursor_pruned');
});
