import { cpSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { BoardJournal } from '../../src/domain/journal.js';
import { Counters } from '../../src/contracts/counters.js';
import { byId } from '../../src/protocol/blackboard.js';
import { OPERATIONS } from '../../src/protocol/operations/index.js';
import { systemClock } from '../../src/runtime/index.js';
import { openStore } from '../../src/store/open.js';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const agent = 'a';
const COUNT = 300;

/** Each depends on the next, so no part of them makes sense alone. */
const tickets = upTo(COUNT).map((at) => ({
  key: `k${at}`,
  title: 'Work',
  dependsOn: at < COUNT ? [`k${at + 1}`] : [],
}));
const importAll = (actor) => actor.call('tickets/import', { agent, tickets, requestId: 'r' });
const countOf = async (actor, input) =>
  (await actor.call('tickets/list', { limit: 10_000, ...input })).tickets.length;

/** A journal that reads its mailbox after every step of its work, on a store that a test can break. */
async function stepping(data = temporaryFolder()) {
  const store = await openStore(data, Math.random);
  const context = {
    clock: systemClock,
    random: Math.random,
    counters: new Counters(),
    generation: { advance: () => 0 },
    ref: () => ({}),
    settings: { data, memoryMb: 100, retainMs: 1e9 },
    deferMs: 0,
    sliceMs: 0,
  };
  const journal = new BoardJournal(context, store, { close: async () => {} });
  await journal.start();
  onTestFinished(() => journal.stop());
  const call = async (name, input = {}) =>
    JSON.parse(
      await journal.perform(name, JSON.stringify(OPERATIONS[name].input.parse(input)), {}),
    );
  return { call, store, data };
}

const synced = ({ store }) =>
  expect
    .poll(() => store.head({ project: 'default', log: 'root' }).offset, { interval: 0 })
    .toBeGreaterThanOrEqual(COUNT);

test('during a long write other projects write, and its own is never seen halfway', async () => {
  const journal = await stepping();
  let isAnswered = false;
  const importing = importAll(journal).finally(() => (isAnswered = true));
  const counts = [];
  let others = 0;
  while (!isAnswered) {
    counts.push(countOf(journal));
    await journal.call('claims/acquire', { project: 'other', agent, locks: [`l${others++}`] });
  }
  expect(others).toBeGreaterThan(2);
  expect((await Promise.all(counts)).filter((count) => count !== 0 && count !== COUNT)).toEqual([]);
  expect(await importAll(journal)).toEqual(await importing);
  expect((await journal.call('history/list', { ticket: 'k1' })).changes).toHaveLength(1);
});

test('a crash between the sync of a long write and its end loses nothing', async () => {
  const [journal, copy] = [await stepping(), temporaryFolder()];
  const importing = importAll(journal);
  await synced(journal);
  cpSync(journal.data, copy, { recursive: true });
  const restarted = await ownActor('journal', { data: copy });
  expect([await countOf(restarted), await importAll(restarted)]).toEqual([COUNT, await importing]);
});

test('a long write that fails leaves no trace, and its project goes on', async () => {
  const journal = await stepping();
  await journal.call('tickets/create', { agent, title: 'Kept' });
  const { tables } = journal.store;
  tables.write = () => Promise.reject(new Error('broken'));
  const both = [importAll(journal), journal.call('tickets/create', { agent, title: 'Lost' })];
  const refusals = await Promise.all(both.map(refusalOf));
  expect(refusals.map(({ code }) => code)).toEqual(['unavailable', 'unavailable']);
  delete tables.write;
  expect(await countOf(journal)).toBe(1);
  await importAll(journal);
  expect(await countOf(journal)).toBe(COUNT + 1);
});

test('a board that is opened while its claims change shows just those that are held', async () => {
  const builder = await ownActor('builder');
  const claim = (at) => builder.call('claims/acquire', { agent: `a${at % 4}`, locks: [`l${at}`] });
  await Promise.all(upTo(2_000).map(claim));
  const [opened] = await Promise.all([
    builder.call('blackboard/get'),
    builder.call('claims/release', { agent: 'a1' }),
    claim(2_004),
  ]);
  expect(opened.blackboard.claims.filter((row) => row.agent === 'a2')).toHaveLength(500);
  const { claims } = await builder.call('claims/list', { limit: 10_000 });
  const { blackboard } = await builder.call('blackboard/get');
  expect(blackboard.claims.sort(byId)).toEqual(claims.sort(byId));
  expect(claims).toHaveLength(1_501);
});
