// Giving up, and holding back.
import { once } from 'node:events';
import { expect, test } from 'vitest';
import {
  call,
  defineActor,
  roomIn,
  simulate,
  sleep,
  stream,
  tell,
  withOptions,
} from '../../src/runtime/index.js';
import { upTo } from '../support/calls.js';

const WORKER = defineActor('worker', { wait: call(), count: stream(), take: tell() });
const BOSS = defineActor('boss', { wait: call() });

function run(scenario, { serial = false, ...options } = {}) {
  const [notes, events] = [[], []];
  const worker = ({ clock, signal }) => ({
    async wait(name, ms) {
      notes.push(`${name} begins`);
      const gone = once(signal(), 'abort').then(() => (notes.push(`${name} is left`), 'left'));
      return Promise.race([gone, sleep(clock, ms).then(() => 'done')]);
    },
    async *count(end) {
      try {
        for (let at = 0; at !== end; at++) yield (notes.push(at), at);
        throw new RangeError('no more');
      } finally {
        notes.push('ended');
      }
    },
    take: (item) => sleep(clock, 10).then(() => void notes.push(item)),
  });
  const boss = ({ ref }) => ({ wait: (...values) => ref(WORKER).wait(...values) });
  const children = [
    { actor: WORKER, create: worker, serial },
    { actor: BOSS, create: boss, neighbours: [WORKER] },
  ];
  const play = (system) => scenario({ ...system, worker: system.ref(WORKER), notes, events });
  return simulate(children, play, { onEvent: (it) => events.push(it), ...options });
}

test('a call that times out frees its place, and its handler sees that', () =>
  run(
    async ({ worker, notes }) => {
      const hasty = withOptions(worker, { timeoutMs: 100 });
      await expect(hasty.wait('a', 1_000)).rejects.toMatchObject({ code: 'timeout' });
      expect(await hasty.wait('b', 10)).toBe('done');
      expect(notes.sort()).toEqual(['a begins', 'a is left', 'b begins']);
    },
    { mailboxLimit: 1 },
  ));

test('a call that is aborted in the mailbox is never handled', () =>
  run(
    async ({ worker, notes, stats, advance }) => {
      const controller = new AbortController();
      const abortable = withOptions(worker, { signal: controller.signal });
      const first = worker.wait('a', 1_000);
      const second = abortable.wait('b', 0).catch((error) => error);
      await advance(10);
      expect(stats('worker').mailboxDepth).toBe(1);
      controller.abort('bored');
      expect(await second).toMatchObject({ code: 'aborted', cause: 'bored' });
      await expect(abortable.wait('c', 0)).rejects.toMatchObject({ code: 'aborted' });
      await first;
      await advance(10);
      expect([notes, stats('worker').mailboxDepth]).toEqual([['a begins'], 0]);
    },
    { serial: true },
  ));

test('a caller may wait for what the handler makes of its going', () =>
  run(async ({ worker }) => {
    const patient = withOptions(worker, { timeoutMs: 100, waitsForHandler: true });
    expect(await patient.wait('a', 1_000)).toBe('left');
  }));

test("a caller's death aborts the signal", () =>
  run(async ({ ref, notes, advance, crash }) => {
    const waiting = ref(BOSS)
      .wait('a', 1_000)
      .catch(({ code }) => code);
    await advance(10);
    await crash('boss');
    expect([await waiting, notes]).toEqual(['not_running', ['a begins', 'a is left']]);
  }));

test('a stream runs only a window ahead of its reader, and ends when that leaves', () =>
  run(async ({ worker, notes, advance }) => {
    for await (const at of worker.count()) {
      await advance(5);
      expect(notes.length).toBeLessThanOrEqual(at + 33);
      if (at === 100) break;
    }
    await advance(5);
    expect(notes.at(-1)).toBe('ended');
  }));

test.each([10, undefined])('an abort drops what a slow reader has not read, of %s items', (end) =>
  run(async ({ worker, advance }) => {
    const controller = new AbortController();
    const items = withOptions(worker, { signal: controller.signal }).count(end);
    await advance(10);
    expect(await items.next()).toEqual({ done: false, value: 0 });
    controller.abort();
    await expect(items.next()).rejects.toMatchObject({ code: 'aborted' });
    expect((await items.next()).done).toBe(true);
  }),
);

test("a stream's failure, or its actor's death, comes after the items that were sent", () =>
  run(async ({ worker, crash, advance }) => {
    const read = async (items) => {
      const all = [];
      try {
        for await (const item of items) all.push(item);
      } catch (error) {
        return [all.length, error.code ?? error.message];
      }
    };
    expect(await read(worker.count(50))).toEqual([50, 'no more']);
    const endless = worker.count();
    await advance(10);
    await crash('worker');
    expect(await read(endless)).toEqual([32, 'not_running']);
  }));

test('tells are bounded in bytes, and a sender that waits for room loses none', () =>
  run(
    async ({ worker, notes, advance }) => {
      const item = 'x'.repeat(1_000);
      expect(() => upTo(11).forEach(() => worker.take(item))).toThrow('mailbox is full');
      await advance(1_000);
      expect(notes.splice(0)).toHaveLength(9);
      for (const at of upTo(100)) {
        await roomIn(worker);
        worker.take([at, item]);
      }
      await advance(1_000);
      expect(notes.map(([at]) => at)).toEqual(upTo(100));
    },
    { serial: true, mailboxBytes: 10_000 },
  ));

test('the tells that a death or a stop takes are reported', () =>
  run(
    async ({ worker, notes, events, advance, crash, stop }) => {
      for (const at of upTo(10)) worker.take(at);
      while (notes.length < 3) await advance(1);
      await crash('worker');
      await stop();
      worker.take('too late');
      // The fourth had begun.
      const lost = { type: 'lost', actor: 'worker', method: 'take' };
      expect(events.filter(({ type }) => type === 'lost')).toEqual([
        { ...lost, count: 6 },
        { ...lost, count: 1 },
      ]);
    },
    { serial: true },
  ));
