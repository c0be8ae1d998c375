// Going back to an older build and forward again. Such a build is this one, blind to some tables.
import { cpSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { GRAPH_TABLES, ROOT_TABLES, TABLE_NAMES } from '../../src/store/layout.js';
import { LmdbTables } from '../../src/store/lmdb-tables.js';
import { upTo } from '../support/calls.js';
import { temporaryFolder } from '../support/server.js';
import { startInProcess } from '../support/in-process.js';

// The check at the start runs in a process of its own, which knows today's layout alone.
vi.mock('../../src/store/inspection.js', () => ({ inspect: async () => ({ damage: [] }) }));

const agent = 'a';
const GRAPH_TABLE_NAMES = { ...GRAPH_TABLES };

function blindToGraphs(tables) {
  const unknown = new Set(Object.values(GRAPH_TABLE_NAMES));
  for (const method of ['scan', 'keys']) {
    const read = tables[method].bind(tables);
    tables[method] = (table, ...range) => (unknown.has(table) ? [] : read(table, ...range));
  }
}

async function withJournal(layout, data, work) {
  const { events, consumers } = ROOT_TABLES;
  if (layout === 'shared') Object.assign(GRAPH_TABLES, { events, consumers });
  try {
    const onTables = layout === 'rootOnly' ? blindToGraphs : undefined;
    const journal = await startInProcess({ data, nowMs: 0, retainMs: 1, onTables });
    return await work(journal).finally(journal.stop);
  } finally {
    Object.assign(GRAPH_TABLES, GRAPH_TABLE_NAMES);
  }
}

async function withTables(data, work) {
  const tables = new LmdbTables(data, 'write');
  return work(tables).finally(() => tables.close());
}

async function writeRoot(journal) {
  for (const data of upTo(8))
    await journal.call('events/append', { agent, events: [{ kind: 'app.n', data }] });
  await journal.call('events/commit', { consumer: 'ci', offset: 5 });
}

async function writeGraph(journal) {
  await journal.call('graphs/register', { agent, graph: 'g' });
  for (const value of upTo(6)) {
    await journal.call('graphs/write', {
      agent,
      graph: 'g',
      assert: [{ entity: 'e', attribute: 'n', value }],
    });
  }
  await journal.call('graph-events/commit', { graph: 'g', consumer: 'ci', offset: 3 });
}

async function serveAndPrune(journal) {
  const serve = async () =>
    JSON.stringify([
      await journal.call('events/list'),
      await journal.call('events/list', { consumer: 'ci' }),
      await journal.call('consumers/list'),
    ]);
  const before = await serve();
  await journal.advance(2_000);
  return [before, await serve()];
}

const graphRowsIn = (data) =>
  withTables(data, async (tables) =>
    TABLE_NAMES.flatMap((table) => [...tables.scan(table, ['default', 'g'])]),
  );

async function rollBack(layout) {
  const [plain, mixed] = [temporaryFolder(), temporaryFolder()];
  await withJournal('current', plain, writeRoot);
  cpSync(plain, mixed, { recursive: true });
  await withJournal(layout, mixed, writeGraph);
  return {
    mixed,
    rowsBefore: await graphRowsIn(mixed),
    servedAlone: await withJournal('rootOnly', plain, serveAndPrune),
    servedBeside: await withJournal('rootOnly', mixed, serveAndPrune),
    rowsAfter: await graphRowsIn(mixed),
  };
}

test('a build without graphs serves the same bytes beside them, and prunes none', async () => {
  const { mixed, servedAlone, servedBeside, rowsBefore, rowsAfter } = await rollBack('current');
  expect(servedBeside).toEqual(servedAlone);
  expect(servedBeside.map((text) => JSON.parse(text)[0].events[0].offset)).toEqual([1, 6]);
  expect(rowsAfter).toEqual(rowsBefore);
  const { events } = await withJournal('current', mixed, (journal) =>
    journal.call('graph-events/list', { graph: 'g', consumer: 'ci' }),
  );
  expect(events.map(({ data }) => data.attributes.n)).toEqual([4, 5, 6]);
});

test('the control: with shared tables, the same check finds the leak', async () => {
  const { servedAlone, servedBeside } = await rollBack('shared');
  expect(servedBeside).not.toEqual(servedAlone);
  expect(JSON.parse(servedBeside[0])[2].consumers).toMatchObject([{ id: 'ci', offset: 3 }]);
});

test("pruning stops at the checkpoint of a later build's fold, and unknown kinds are served", async () => {
  const data = temporaryFolder();
  await withJournal('current', data, writeRoot);
  const unknown = { offset: 9, tx: 9, tsMs: 0, kind: 'poll.opened', data: { id: 'p' } };
  await withTables(data, (tables) =>
    tables.write([
      { table: ROOT_TABLES.checkpoints, key: ['default', 'polls'], value: { offset: 2, rows: 0 } },
      { table: ROOT_TABLES.events, key: ['default', 9], value: unknown },
      { table: ROOT_TABLES.heads, key: ['default'], value: { offset: 9, tx: 9 } },
    ]),
  );
  const [, pruned] = await withJournal('current', data, serveAndPrune);
  const [{ events }] = JSON.parse(pruned);
  expect(events.map(({ offset }) => offset)).toEqual(upTo(9, 3));
  expect(events.at(-1)).toEqual(unknown);
});

test("a named graph is pruned by its own consumers, not the root's", async () => {
  await withJournal('current', temporaryFolder(), async (journal) => {
    await writeRoot(journal);
    await writeGraph(journal);
    await journal.advance(2_000);
    expect((await journal.call('events/list')).events[0].offset).toBe(6);
    expect((await journal.call('graph-events/list', { graph: 'g' })).events[0].offset).toBe(4);
  });
});
