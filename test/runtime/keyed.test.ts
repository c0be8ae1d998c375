import { expect, test } from 'vitest';
import { call, defineActor, simulate, sleep, stream, tell } from '../../src/runtime/index.js';
import { upTo } from '../support/calls.js';

const ROOM = defineActor('room', { add: call(), die: tell(), ask: call(), note: tell() });

function rooms(rules = {}, notes = []) {
  const create = ({ key, clock, ref }) => {
    let count = 0;
    if (key === 'broken') throw new Error('no such room');
    return {
      async add() {
        const before = count;
        await sleep(clock, 10);
        return (count = before + 1);
      },
      die: () => Promise.reject(new Error('boom')),
      ask: ([next, ...rest], waitMs = 0) =>
        sleep(clock, waitMs).then(() => (next ? ref(ROOM, next).ask(rest) : key)),
      note() {},
      stop: () => (notes.push(key), sleep(clock, 50)),
    };
  };
  return [{ actor: ROOM, create, keyed: true, threads: 3, neighbours: [ROOM], ...rules }];
}

test('each key has its own actor, which runs one handler at a time unless told otherwise', async () => {
  const add = ({ ref }) => Promise.all(['a', 'a', 'b', 'a'].map((key) => ref(ROOM, key).add()));
  expect(await simulate(rooms(), add, { seeds: 10 })).toEqual([1, 2, 1, 3]);
  expect(await simulate(rooms({ serial: false }), add)).toEqual([1, 1, 1, 1]);
  await expect(simulate(rooms(), ({ ref }) => ref(ROOM))).rejects.toThrow('needs a key');
});

test('keys die and restart alone, and the calls behind a death wait for the successor', async () => {
  const events = [];
  const scenario = async ({ ref, stats }) => {
    const all = upTo(100).map((key) => ref(ROOM, String(key)));
    await Promise.all(all.map((room) => room.add()));
    for (const room of all.slice(0, 6)) room.die();
    const counts = await Promise.all(all.map((room) => room.add()));
    expect(counts).toEqual(upTo(100).map((_, at) => (at < 6 ? 1 : 2)));
    expect(stats('room')).toMatchObject({ restarts: 6, actors: 100, mailboxDepth: 0 });
  };
  await simulate(rooms(), scenario, { onEvent: (it) => events.push(it.type) });
  expect(events).toEqual([...Array(6).fill('died'), ...Array(6).fill('restarted')]);
});

test('a key in a crash loop is given up with its tells, and the system goes on', async () => {
  const events = [];
  const scenario = async ({ ref, advance }) => {
    ref(ROOM, 'broken').note();
    await expect(ref(ROOM, 'broken').add()).rejects.toThrow('no such room');
    await advance(1_000);
    expect(await ref(ROOM, 'a').add()).toBe(1);
  };
  const restart = { deaths: 3, backoffMs: 100 };
  await simulate(rooms({ restart }), scenario, { onEvent: (it) => events.push(it) });
  const types = ['died', 'restart_failed', 'restart_failed', 'gave_up', 'lost'];
  expect(events).toMatchObject(types.map((type) => ({ type, actor: 'room', key: 'broken' })));
});

test('an idle actor is stopped, and a message that comes meanwhile goes to a new one', async () => {
  const stopped = [];
  await simulate(rooms({ idleMs: 1_000 }, stopped), async ({ ref, clock, stats, advance }) => {
    await ref(ROOM, 'idle').add();
    const sinceMs = clock.monotonic();
    const slow = ref(ROOM, 'busy').ask([], 3_000);
    while (stopped.length === 0) await sleep(clock, 1);
    expect(clock.monotonic() - sinceMs).toBeGreaterThanOrEqual(990);
    expect(await ref(ROOM, 'idle').add()).toBe(1);
    expect(await slow).toBe('busy');
    await advance(2_000);
    expect([stopped, stats('room').actors]).toEqual([['idle', 'idle', 'busy'], 0]);
  });
});

test('a cycle of calls fails with its path, and a long wait that is none does not', async () => {
  const scenario = async ({ ref }) => {
    await expect(ref(ROOM, 'a').ask(['b', 'c', 'a'])).rejects.toMatchObject({
      code: 'deadlock',
      path: ['room[a].ask', 'room[b].ask', 'room[c].ask', 'room[a].ask'],
    });
    await expect(ref(ROOM, 'a').ask(['a'])).rejects.toMatchObject({ code: 'deadlock' });
    // Neither call is part of the other's chain.
    const crossed = [ref(ROOM, 'a').ask(['b'], 500), ref(ROOM, 'b').ask(['a'], 500)];
    const outcomes = await Promise.allSettled(crossed);
    expect(outcomes).toContainEqual({
      status: 'rejected',
      reason: expect.objectContaining({ code: 'deadlock' }),
    });
    const slow = [ref(ROOM, 'b').ask(['c'], 5_000), ref(ROOM, 'a').ask(['b'], 200)];
    expect(await Promise.all(slow)).toEqual(['c', 'b']);
  };
  await simulate(rooms(), scenario, { seeds: 10, delayMs: 30 });
});

test('a cycle is found through a plain actor or a stream, and a timer makes none', async () => {
  const NODE = defineActor('node', { run: call(), back: stream(), arm: call() });
  const RELAY = defineActor('relay', { back: call() });
  const node = ({ key, ref, clock }) => {
    const steps = {
      relay: () => ref(RELAY).back(key),
      stream: () => ref(NODE, 'other').back(key).next(),
      other: () => ref(NODE, 'other').run('back'),
      back: () => ref(NODE, 'a').run('nothing'),
      timer: () => new Promise((resolve) => clock.after(1, () => resolve(steps.other()))),
      slow: () => sleep(clock, 1_000),
      nothing: () => 'done',
    };
    return {
      run: (step) => steps[step](),
      arm: () => void clock.after(100, () => steps.other()),
      async *back(to) {
        await sleep(clock, 1);
        yield await ref(NODE, to).run('nothing');
      },
    };
  };
  const relay = ({ ref, clock }) => ({
    back: (to) => sleep(clock, 1).then(() => ref(NODE, to).run('nothing')),
  });
  const children = [
    { actor: NODE, create: node, keyed: true, neighbours: [NODE, RELAY] },
    { actor: RELAY, create: relay, neighbours: [NODE] },
  ];
  const scenario = async ({ ref }) => {
    const a = ref(NODE, 'a');
    for (const step of ['relay', 'stream', 'timer'])
      await expect(a.run(step)).rejects.toMatchObject({ code: 'deadlock' });
    // The timer's call comes back while a handler sleeps. If it failed, the actor would die.
    await a.arm();
    await a.run('slow');
  };
  await simulate(children, scenario, { seeds: 3, limitMs: 10_000 });
});

test('an idle actor that overstays its stop is ended, and its key goes on', async () => {
  const events = [];
  const scenario = async ({ ref, advance }) => {
    await ref(ROOM, 'a').add();
    await advance(2_000);
    expect(events).toEqual([{ type: 'stop_timed_out', actor: 'room', key: 'a' }]);
    expect(await ref(ROOM, 'a').add()).toBe(1);
  };
  const onEvent = (it) => events.push(it);
  await simulate(rooms({ idleMs: 1_000, stopMs: 20 }), scenario, { onEvent });
});

test('a stop comes after the tells that were sent, and a number may be a key', async () => {
  const events = [];
  const scenario = async ({ ref, crash, stop }) => {
    await ref(ROOM, 7).add();
    await crash('room', 7);
    for (const key of 'abcdef') ref(ROOM, key).note();
    await stop();
  };
  await simulate(rooms(), scenario, { seeds: 3, onEvent: (it) => events.push(it.type) });
  expect(events).toEqual(Array(3).fill('restarted'));
});

test('a pool gives each call to the least busy, and goes on without a dead member', async () => {
  const POOL = defineActor('pool', { work: call(), die: tell() });
  let made = 0;
  const create = ({ clock }) => {
    const id = made++;
    return { work: (ms) => sleep(clock, ms).then(() => id), die: () => Promise.reject('boom') };
  };
  const scenario = async ({ ref, advance }) => {
    const pool = ref(POOL);
    const slow = [pool.work(1_000), pool.work(1_000)];
    const quick = [await pool.work(1), await pool.work(1), await pool.work(1)];
    expect([...(await Promise.all(slow)), ...quick]).toEqual([0, 1, 2, 2, 2]);
    pool.die();
    await advance(10);
    expect(new Set(await Promise.all(upTo(6).map(() => pool.work(1))))).toEqual(new Set([1, 2]));
  };
  await simulate([{ actor: POOL, create, threads: 3 }], scenario, { onEvent() {} });
});
