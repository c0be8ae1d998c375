import { expect, onTestFinished, test } from 'vitest';
import { JOURNAL } from '../../src/contracts/actors.js';
import { fullGrant } from '../../src/gateway/access/grant.js';
import { Dispatcher, neighboursOf } from '../../src/gateway/dispatcher.js';
import { ACTORS } from '../../src/server/actors.js';
import { startSystem } from '../../src/server/server.js';

test('a join of a contended lock shares the next commit, or has its own after a moment', async () => {
  const real = ACTORS.find(({ actor }) => actor === JOURNAL);
  const create = (context) => real.create({ ...context, data: { ...context.data, deferMs: 3 } });
  const { server, system, counters } = await startSystem(
    [{ ...real, create }],
    {},
    { manualTimeMs: 0, absent: ACTORS.filter((row) => row !== real).map(({ actor }) => actor) },
  );
  onTestFinished(server.close);
  const dispatcher = new Dispatcher(neighboursOf((actor) => system.ref(actor)));
  const call = (name, input) => dispatcher.call(name, input, { grant: fullGrant() });
  const queue = (agent) => call('claims/acquire', { agent, locks: ['l'], waitSeconds: 45 });
  const commits = () => counters.get('commit.runs');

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
