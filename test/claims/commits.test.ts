import { expect, onTestFinished, test } from 'vitest';
import { BUILDER, JOURNAL, MONITOR } from '../../src/contracts/actors.js';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { Dispatcher, neighboursOf } from '../../src/gateway/dispatcher.js';
import { ACTORS } from '../../src/server/actors.js';
import { startSystem } from '../../src/server/server.js';
import { upTo } from '../support/calls.js';

/** These actors alone, on a manual clock, and with the deferrals that such a clock usually lacks. */
async function deferring(...wanted) {
  const rows = ACTORS.filter(({ actor }) => wanted.includes(actor)).map((real) => ({
    ...real,
    create: (context) => real.create({ ...context, data: { ...context.data, deferMs: 3 } }),
  }));
  const absent = ACTORS.map(({ actor }) => actor).filter((actor) => !wanted.includes(actor));
  const { server, system, counters } = await startSystem(rows, {}, { manualTimeMs: 0, absent });
  onTestFinished(server.close);
  const dispatcher = new Dispatcher(neighboursOf((actor) => system.ref(actor)));
  const call = (name, input) => dispatcher.call(name, input, { grant: fullGrant() });
  return { system, counters, call, commits: () => counters.get('commit.runs') };
}

test('a join of a contended lock shares the next commit, or has its own after a moment', async () => {
  const { system, call, commits } = await deferring(JOURNAL);
  const queue = (agent) => call('claims/acquire', { agent, locks: ['l'], waitSeconds: 45 });

  await queue('a');
  const second = queue('b');
  await expect.poll(commits).toBe(2);
  const third = queue('c');
  await call('claims/list', {});
  await call('claims/release', { agent: 'a' });
  await second;
  expect(commits()).toBe(3);

  const fourth = queue('d');
  await call('claims/list', {});
  await system.advance(3);
  await expect.poll(commits).toBe(4);
  for (const [agent, next] of Object.entries({ b: third, c: fourth })) {
    await call('claims/release', { agent });
    await next;
  }
});

test('writers who were answered together share their next commit, or wait a moment for it', async () => {
  const { system, call, commits } = await deferring(JOURNAL);
  const append = () => call('events/append', { agent: 'a', events: [{ kind: 'app.tick' }] });
  await Promise.all(upTo(10).map(append));
  expect(commits()).toBe(1);

  const oneByOne = [];
  for (const _writer of upTo(10)) {
    oneByOne.push(append());
    await call('claims/list', {});
  }
  await Promise.all(oneByOne);
  expect(commits()).toBe(2);

  const alone = append();
  await call('claims/list', {});
  await system.advance(3);
  await alone;
  await append();
  expect(commits()).toBe(4);
});

test('changes that nobody follows share a pass, and a waiting reader hears at once', async () => {
  const { system, counters, call } = await deferring(JOURNAL, MONITOR, BUILDER);
  const claim = (lock) => call('claims/acquire', { agent: 'a', locks: [lock] });
  const built = () => counters.get('journal.built');
  for (const lock of ['a', 'b', 'c']) await claim(lock);
  expect(built()).toBe(0);
  await system.advance(30);
  await expect.poll(built).toBe(3);

  const { epoch, cursor: after } = await call('signals/list', {});
  const waiting = call('signals/list', { epoch, after, waitSeconds: 45 });
  await claim('d');
  expect((await waiting).signals).toMatchObject([{ kind: 'claim.granted', summary: 'd' }]);
});
