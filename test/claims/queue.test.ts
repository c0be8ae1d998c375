import { expect, test } from 'vitest';
import { pending, refusalOf } from '../support/calls.js';
import { projectAt } from '../support/http.js';
import { ownActor, temporaryFolder } from '../support/server.js';

async function startQueue(name = 'builder', options = {}) {
  const actor = await ownActor(name, options);
  const acquire = (agent, paths, input) => actor.call('claims/acquire', { agent, paths, ...input });
  const board = async () => (await actor.call('blackboard/get')).blackboard;
  return {
    actor,
    acquire,
    release: (agent) => actor.call('claims/release', { agent }),
    wait: async (agent, paths, input) => {
      const call = pending(acquire(agent, paths, { waitSeconds: 10, ...input }));
      await actor.clock.advance(0);
      return call;
    },
    holders: async () => (await board()).claims.map(({ agent }) => agent),
    queue: async () =>
      (await board()).waiting.map(
        (row) => `${row.position} ${row.agent} behind ${row.behind.join()}`,
      ),
  };
}

test('first come, first served among those that overlap, and nobody jumps in', async () => {
  const { actor, acquire, release, wait, queue } = await startQueue();
  await acquire('a', ['lib/a.ts']);
  const wide = await wait('b', ['lib']);
  const narrow = await wait('c', ['lib/c.ts']);
  expect(await queue()).toEqual(['1 b behind a', '2 c behind b']);
  expect(await refusalOf(acquire('d', ['lib/d.ts']))).toMatchObject({
    details: { waiting: ['b'] },
  });
  await actor.call('tickets/create', { agent: 'd', title: 't', paths: ['lib/d.ts'] });
  expect(await actor.call('tickets/take', { agent: 'd' })).toEqual({ ticket: null, toCome: true });
  await acquire('d', ['docs']);

  await release('a');
  expect((await wide.ended).claim.agent).toBe('b');
  expect(await queue()).toEqual(['1 c behind b']);
  await release('b');
  expect((await narrow.ended).claim.agent).toBe('c');
});

test('shared waiters go in together, and a later one does not pass an exclusive one', async () => {
  const { acquire, release, wait, queue } = await startQueue();
  await acquire('a', ['x']);
  const readers = [
    await wait('b', ['x'], { mode: 'shared' }),
    await wait('c', ['x'], { mode: 'shared' }),
  ];
  await wait('d', ['x']);
  await wait('e', ['x'], { mode: 'shared' });
  await release('a');
  await Promise.all(readers.map(({ ended }) => ended));
  expect(await queue()).toEqual(['1 d behind b,c', '2 e behind d']);
});

test('when the holder vanishes, its lease ends and the next is granted', async () => {
  const { actor, acquire, wait } = await startQueue();
  const { claim } = await acquire('a', ['x'], { ttlSeconds: 5 });
  const next = await wait('b', ['x']);
  await actor.clock.advance(5_000);
  expect((await next.ended).claim.fence).toBeGreaterThan(claim.fence);
});

test('a wait that times out keeps its turn, and is granted only when it asks again', async () => {
  const { actor, acquire, release, wait, holders, queue } = await startQueue();
  await acquire('a', ['x']);
  const waits = [await wait('b', ['x']), await wait('c', ['x'])];
  await actor.clock.advance(10_000);
  expect(await Promise.all(waits.map(({ ended }) => ended))).toMatchObject([
    { status: 409, code: 'claim_conflict', details: { position: 1, holders: [{ agent: 'a' }] } },
    { status: 409, code: 'claim_conflict', details: { position: 2 } },
  ]);

  await release('a');
  await actor.clock.advance(59_999);
  await wait('c', ['x']);
  expect(await holders()).toEqual([]);
  expect((await acquire('b', ['x'])).claim.agent).toBe('b');
  expect(await queue()).toEqual(['1 c behind b']);
});

test('a place that is not taken up within 60 s goes to the next', async () => {
  const { actor, acquire, release, wait } = await startQueue();
  await acquire('a', ['x']);
  await wait('b', ['x']);
  await actor.clock.advance(10_000);
  await release('a');
  await actor.clock.advance(59_999);
  const next = await wait('c', ['x']);
  expect(next.outcome).toBeUndefined();
  await actor.clock.advance(1);
  expect((await next.ended).claim.agent).toBe('c');
});

test.each(['HTTP', 'a socket'])('a caller that leaves %s is never granted', async (way) => {
  const { actor, acquire, release, wait, queue } = await startQueue('gateway');
  await acquire('a', ['x']);
  const input = { agent: 'gone', paths: ['x'], waitSeconds: 45 };
  const leaving = new AbortController();
  if (way === 'HTTP') {
    const request = { method: 'POST', body: JSON.stringify(input), signal: leaving.signal };
    pending(fetch(`${actor.url}/api/v1/claims/acquire`, request));
  } else {
    const socket = await projectAt(actor, 'default').multiplex();
    void socket.call('claims/acquire', input);
    leaving.signal.addEventListener('abort', socket.close);
  }
  await expect.poll(queue).toEqual(['1 gone behind a']);
  const next = await wait('b', ['x']);
  leaving.abort();
  await expect.poll(queue).toEqual(['1 b behind a']);
  await release('a');
  expect((await next.ended).claim.agent).toBe('b');
});

test('a wait that would close a cycle is refused, and names it', async () => {
  const { acquire, wait, queue } = await startQueue();
  await acquire('a', ['x']);
  await acquire('b', [], { locks: ['y'] });
  await acquire('c', ['z']);
  await wait('a', [], { locks: ['y'] });
  await wait('b', ['z']);
  expect(await (await wait('c', ['x'])).ended).toMatchObject({
    status: 409,
    code: 'deadlock',
    details: { cycle: ['c', 'a', 'b', 'c'] },
  });
  expect(await queue()).toEqual(['1 a behind b', '1 b behind c']);
});

test('a cycle may run through the queue itself', async () => {
  const { acquire, wait } = await startQueue();
  await acquire('a', ['x']);
  await wait('b', ['x', 'y']);
  expect(await (await wait('a', ['y'])).ended).toMatchObject({
    details: { cycle: ['a', 'b', 'a'] },
  });
});

test('tasks of one agent queue for a lock one after another', async () => {
  const { acquire, release, wait, queue } = await startQueue();
  const lock = { locks: ['merge:main'] };
  await acquire('a', [], lock);
  const tasks = [await wait('a', [], lock), await wait('a', [], lock)];
  expect(await queue()).toEqual(['1 a behind a', '2 a behind a']);
  for (const task of tasks) {
    expect(task.outcome).toBeUndefined();
    await release('a');
    expect((await task.ended).claim.locks).toEqual(['merge:main']);
  }
});

test('the queue outlives a restart', async () => {
  const data = temporaryFolder();
  const before = await startQueue('builder', { data });
  await before.acquire('a', ['x']);
  const interrupted = await before.wait('b', ['x']);
  await before.actor.stop();
  expect((await interrupted.ended).status).toBe(503);

  const after = await startQueue('builder', { data, nowMs: before.actor.clock.now() });
  await after.release('a');
  expect((await refusalOf(after.acquire('c', ['x']))).code).toBe('claim_conflict');
  expect((await after.acquire('b', ['x'])).claim.agent).toBe('b');
});

test('a release and the grants that it frees share one commit', async () => {
  const { actor, acquire, release, wait, holders } = await startQueue('gateway');
  const commits = async () => {
    const metrics = await (await fetch(`${actor.url}/metrics`)).text();
    return Number(/stage_runs_total\{stage="commit"\} (\d+)/.exec(metrics)[1]);
  };
  await acquire('a', ['x']);
  const readers = [];
  for (const agent of ['b', 'c']) readers.push(await wait(agent, ['x'], { mode: 'shared' }));
  await wait('d', ['x']);
  const before = await commits();
  await release('a');
  await Promise.all(readers.map(({ ended }) => ended));
  expect([await holders(), await commits()]).toEqual([['b', 'c'], before + 1]);
});

test('a waiter that a release frees does not bring back a project removed just after', async () => {
  const { actor, acquire, release, wait } = await startQueue();
  await acquire('a', ['x']);
  const next = await wait('b', ['x']);
  await Promise.all([
    release('a'),
    actor.call('projects/remove', { agent: 'a', project: 'default' }),
  ]);
  await next.ended;
  expect((await actor.call('claims/list')).claims).toEqual([]);
});
