import { expect, onTestFinished, test } from 'vitest';
import { call, defineActor, simulate, sleep, startActors, tell } from '../../src/runtime/index.js';

const METHODS = { die: tell(), roll: call(), later: tell() };
const [A, B, C] = ['a', 'b', 'c'].map((name) => defineActor(name, METHODS));

/** An actor that notes all that happens to it. */
function noting(notes, actor, rules = {}, more = {}) {
  const note = (what) => () => void notes.push(`${actor.name} ${what}`);
  const create = ({ clock, random }) => ({
    start: note('starts'),
    stop: note('stops'),
    dispose: note('is disposed of'),
    neighbourUp: (name) => note(`has ${name}`)(),
    neighbourDown: (name) => note(`loses ${name}`)(),
    die: () => Promise.reject(new Error('boom')),
    roll: () => random(),
    later: (ms) => void clock.after(ms, () => note(`rings at ${clock.now()}`)()),
    ...more,
  });
  return { actor, create, ...rules };
}

async function own(starting) {
  const system = await starting;
  onTestFinished(() => system.stop());
  return system;
}

test('children start in order, restart by their rules, and stop in the reverse', async () => {
  const notes = [];
  const system = await own(
    startActors([
      noting(notes, A),
      noting(notes, B, { restartOn: 'any-death' }),
      noting(notes, C, { neighbours: [A] }),
    ]),
  );
  expect(notes.splice(0)).toEqual(['a starts', 'b starts', 'c starts', 'c has a']);
  await system.crash('a');
  expect(notes.splice(0)).toEqual([
    'a is disposed of',
    'c loses a',
    'b stops',
    'a starts',
    'c has a',
    'b starts',
  ]);
  await system.stop();
  expect(notes).toEqual(['c stops', 'b stops', 'a stops']);
  expect(await system.closed).toBeUndefined();
});

test('a neighbour with several places is up only while all of them are', async () => {
  const notes = [];
  const children = [noting([], A, { threads: 3 }), noting(notes, C, { neighbours: [A] })];
  const scenario = async ({ ref, crash, advance }) => {
    await crash('a');
    ref(A).die();
    await advance(100);
    expect(() => ref(B)).toThrow('there is no actor named b');
    return notes.splice(0);
  };
  const twice = ['c loses a', 'c has a', 'c loses a', 'c has a'];
  expect(await simulate(children, scenario, { onEvent() {} })).toEqual([
    'c starts',
    'c has a',
    ...twice,
  ]);
});

test('a failed start stops those before it', async () => {
  const notes = [];
  const start = () => Promise.reject(new Error('no disk'));
  await expect(startActors([noting(notes, A), noting(notes, B, {}, { start })])).rejects.toThrow(
    'no disk',
  );
  expect(notes).toEqual(['a starts', 'b is disposed of', 'a stops']);
});

test('each death doubles the pause, and the sixth ends the system', async () => {
  const [pauses, events] = [[], []];
  const dying = async ({ ref, clock, advance, closed }) => {
    for (let death = 1; death <= 5; death++) {
      ref(A).die();
      while (events.length < 2 * death - 1) await sleep(clock, 1);
      const diedAtMs = clock.monotonic();
      while (events.length < 2 * death) await sleep(clock, 1);
      pauses.push(Math.round((clock.monotonic() - diedAtMs) / 10) * 10);
    }
    await advance(1);
    ref(A).die();
    await closed;
  };
  const run = simulate([noting([], A)], dying, { onEvent: (it) => events.push(it) });
  await expect(run).rejects.toThrow(/crash loop, after 6 failures.*boom/);
  expect(pauses).toEqual([50, 100, 200, 400, 800]);
});

test('one that overstays its stop is killed, and the rest still stop', async () => {
  const [notes, events] = [[], []];
  const slow = noting(notes, B, { stopMs: 10 }, { stop: () => new Promise(() => {}) });
  const system = await startActors([noting(notes, A), slow], { onEvent: (it) => events.push(it) });
  await system.stop();
  expect(events).toEqual([{ type: 'stop_timed_out', actor: 'b' }]);
  expect(notes.at(-1)).toBe('a stops');
});

test('one whose stop throws is reported, and the rest still stop', async () => {
  const [notes, events] = [[], []];
  const failing = noting(notes, B, {}, { stop: () => Promise.reject(new Error('no disk')) });
  const onEvent = (it) => events.push(it);
  await (await startActors([noting(notes, A), failing], { onEvent })).stop();
  expect(events).toEqual([{ type: 'died', actor: 'b', cause: expect.stringContaining('no disk') }]);
  expect(notes.at(-1)).toBe('a stops');
});

test('a death during the first start spares one that is still starting', async () => {
  let onEvent;
  const isBack = new Promise((resolve) => (onEvent = (it) => it.type === 'restarted' && resolve()));
  const create = ({ ref }) => ({ start: () => (ref(A).die(), isBack) });
  const slow = { actor: defineActor('slow', {}), create, neighbours: [A], restartOn: 'any-death' };
  const system = await own(startActors([noting([], A), slow], { onEvent }));
  expect(['a', 'slow'].map((name) => system.stats(name).restarts)).toEqual([1, 0]);
});

test('a failure settles before the answer that followed it', async () => {
  const roll = (fails) => {
    if (fails) throw new Error('boom');
  };
  const a = (await own(startActors([noting([], A, {}, { roll })]))).ref(A);
  const order = [];
  const note = (what) => () => order.push(what);
  await Promise.all([true, false].map((it) => a.roll(it).then(note('answer'), note('failure'))));
  expect(order).toEqual(['failure', 'answer']);
});

test('timers run on the manual clock, and end with their actor', async () => {
  const notes = [];
  const system = await own(startActors([noting(notes, A)], { manualTimeMs: 1_000 }));
  const ring = async (ms) => (system.ref(A).later(ms), system.ref(A).roll());
  await Promise.all([ring(5), ring(50)]);
  await system.advance(10);
  await system.crash('a');
  await ring(7);
  await system.advance(100);
  expect(notes.filter((note) => note.includes('rings'))).toEqual([
    'a rings at 1005',
    'a rings at 1017',
  ]);
});

test('a seed repeats, and no two actors or lives share their chance', async () => {
  const rolls = async (seed) => {
    const system = await own(startActors([noting([], A), noting([], B)], { seed }));
    const before = [await system.ref(A).roll(), await system.ref(B).roll()];
    await system.crash('a');
    return [...before, await system.ref(A).roll()];
  };
  const [first, again, other] = await Promise.all([rolls(1), rolls(1), rolls(2)]);
  expect(again).toEqual(first);
  expect(new Set([...first, ...other]).size).toBe(6);
});

test('deaths count against their own child, and restarts do not wait for each other', async () => {
  const actors = Array.from({ length: 100 }, (_, at) => defineActor(`n${at}`, METHODS));
  const scenario = async ({ ref, advance, stats }) => {
    for (const actor of actors.slice(0, 6)) ref(actor).die();
    await advance(70);
    return actors.slice(0, 7).map(({ name }) => stats(name).restarts);
  };
  const children = actors.map((actor) => noting([], actor));
  expect(await simulate(children, scenario, { onEvent() {} })).toEqual([1, 1, 1, 1, 1, 1, 0]);
});

test('a table that could not work is refused at the start', async () => {
  const starting = (rules) => startActors([noting([], A, rules)]);
  await expect(starting({ neighbours: [B] })).rejects.toThrow("the a's neighbour b is no child");
  await expect(starting({ threads: 0 })).rejects.toThrow('threads must be a whole number');
  await expect(starting({ idleMs: -1 })).rejects.toThrow('idleMs must be above 0');
});
