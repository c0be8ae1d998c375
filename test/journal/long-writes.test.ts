import { cpSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Ledger } from '../../src/journal/ledger.js';
import { LmdbTables } from '../../src/store/lmdb-tables.js';
import { byId } from '../../src/protocol/blackboard.js';
import { refusalOf, upTo } from '../support/calls.js';
import { ownActor, temporaryFolder } from '../support/server.js';

const agent = 'a';
const COUNT = 1_500;

/** Each depends on the next, so no part of them makes sense alone. */
const tickets = upTo(COUNT).map((at) => ({
  key: `k${at}`,
  title: 'Work',
  dependsOn: at < COUNT ? [`k${at + 1}`] : [],
}));
const importAll = (actor) => actor.call('tickets/import', { agent, tickets, requestId: 'r' });
const countOf = async (actor, input) =>
  (await actor.call('tickets/list', { limit: 10_000, ...input })).tickets.length;

/** Runs `act` between the second slice of the next long write and its third. */
function halfway(act) {
  const spy = vi.spyOn(Ledger.prototype, 'ingestInSlices');
  onTestFinished(() => spy.mockRestore());
  return new Promise((resolve) => {
    spy.mockImplementationOnce(function (entry, slices, around, pause) {
      let pauses = 0;
      spy.mockRestore();
      return this.ingestInSlices(entry, slices, around, async () => {
        if (++pauses === 2) resolve(await act(this));
        await pause();
      });
    });
  });
}

test('halfway through a long write, another project writes, and its own project waits', async () => {
  const journal = await ownActor('journal');
  const seen = halfway(async () => {
    const own = [countOf(journal), journal.call('tickets/take', { agent }), importAll(journal)];
    await journal.call('claims/acquire', { project: 'other', agent, locks: ['l'] });
    return { own };
  });
  const answer = await importAll(journal);
  const [count, { ticket }, repeated] = await Promise.all((await seen).own);
  expect([count, ticket.key, repeated]).toEqual([COUNT, `k${COUNT}`, answer]);
});

test('what cannot wait for a long write sees all of it, and it is applied once', async () => {
  const journal = await ownActor('journal');
  const seen = halfway((ledger) => [
    ledger.isHalfway('default'),
    ledger.project('default').tickets.size,
  ]);
  await importAll(journal);
  expect(await seen).toEqual([true, COUNT]);
  const { changes } = await journal.call('history/list', { ticket: 'k1' });
  expect(changes).toHaveLength(1);
});

test('a follower who comes halfway starts after the long write', async () => {
  const builder = await ownActor('builder');
  const seen = halfway(() => ({ following: builder.follow({ follow: 'events' }) }));
  await importAll(builder);
  const ready = await (await (await seen).following).next('stream.ready');
  const { lastOffset } = await builder.call('events/list', { limit: 10_000 });
  expect(Number(ready.data.cursor)).toBe(lastOffset);
});

test('a checkpoint and a crash halfway lose nothing', async () => {
  const [data, copy] = [temporaryFolder(), temporaryFolder()];
  const journal = await ownActor('journal', { data });
  const copied = halfway(async (ledger) => {
    await ledger.checkpoint();
    expect([...ledger.store.tables.keys('rows', ['default'])]).toEqual([]);
    cpSync(data, copy, { recursive: true });
  });
  const answer = await importAll(journal);
  await copied;
  const restarted = await ownActor('journal', { data: copy });
  expect([await countOf(restarted), await importAll(restarted)]).toEqual([COUNT, answer]);
});

test('a long write fails with the commit that it was decided on, and its project goes on', async () => {
  const journal = await ownActor('journal');
  await journal.call('tickets/create', { agent, title: 'Kept' });
  const write = vi.spyOn(LmdbTables.prototype, 'write').mockRejectedValueOnce(new Error('broken'));
  onTestFinished(() => write.mockRestore());
  // On the manual clock no slice of time ends, so the two are decided together.
  const both = [journal.call('tickets/create', { agent, title: 'Lost' }), importAll(journal)];
  const refusals = await Promise.all(both.map(refusalOf));
  expect(refusals.map(({ code }) => code)).toEqual(['unavailable', 'unavailable']);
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
