import { expect, test } from 'vitest';
import {
  call,
  defineActor,
  simulate,
  sleep,
  stream,
  tell,
  withOptions,
} from '../../src/runtime/index.js';

const METHODS = { note: tell(), die: tell(), work: call(), items: stream() };
const [KEYED, POOL, LONE] = ['keyed', 'pool', 'lone'].map((name) => defineActor(name, METHODS));
const ALL = [KEYED, POOL, LONE];

/** Everybody sends everything to everybody, while actors, threads and callers come and go. */
function story(seed) {
  const count = { sent: 0, handled: 0, lost: 0 };
  const overtaken = [];
  const send = ({ ref, random }, hops) => {
    const pick = (items) => items[Math.floor(random() * items.length)];
    const actor = pick(ALL);
    const plain = ref(actor, actor === KEYED ? pick(['a', 'b', 'c', 'd']) : undefined);
    const to = withOptions(plain, { timeoutMs: pick([5, Infinity]) });
    const kind = random() < 0.03 ? 'die' : pick(['note', 'work', 'items']);
    if (kind === 'note') return to.note(hops, ++count.sent);
    if (kind === 'die') return to.die();
    const read = async () => {
      for await (const at of to.items()) if (Number(at) > 40 * random()) break;
    };
    return (kind === 'work' ? to.work(hops) : read()).catch((error) => {
      expect(error.code).toBeDefined();
    });
  };
  const create = (context) => {
    let last = 0;
    return {
      note(hops, number) {
        count.handled += 1;
        // Only the scenario sends with all three hops left.
        if (hops === 3 && number < last) overtaken.push(number);
        if (hops === 3) last = number;
        if (hops > 0) void send(context, hops - 1);
      },
      die: () => Promise.reject(new Error('planned')),
      work: (hops) => sleep(context.clock, 3).then(() => hops > 0 && send(context, hops - 1)),
      async *items() {
        for (let at = 0; at < 50; at++) yield at;
      },
      stop: () => sleep(context.clock, 5),
    };
  };
  const rules = { create, neighbours: ALL, restart: { deaths: 1_000, backoffMs: 5, withinMs: 20 } };
  const children = [
    { actor: KEYED, keyed: true, threads: 2, idleMs: 20, ...rules },
    { actor: POOL, threads: 2, serial: true, ...rules },
    { actor: LONE, ...rules },
  ];
  const scenario = async (system) => {
    const pending = [];
    for (let step = 0; step < 100; step++) {
      pending.push(send(system, 3));
      await sleep(system.clock, 6 * system.random());
    }
    await Promise.all(pending);
    return system;
  };
  const onEvent = (event) => {
    if (event.cause) expect(event.cause).toContain('planned');
    if (event.method === 'note') count.lost += event.count;
  };
  const options = {
    seed,
    onEvent,
    delayMs: 20,
    crashes: { of: ALL, everyMs: 150 },
    limitMs: 60_000,
  };
  return simulate(children, scenario, options).then((system) => ({ system, count, overtaken }));
}

test(
  'every call ends, and every tell is handled in order or reported, whatever dies',
  { timeout: 300_000 },
  async () => {
    let lost = 0;
    for (let seed = 140; seed < (process.env.SOAK ? 1_140 : 155); seed++) {
      const { system, count, overtaken } = await story(seed);
      const depths = ALL.map(({ name }) => system.stats(name).mailboxDepth);
      expect({ seed, overtaken, depths, accounted: count.handled + count.lost }).toEqual({
        seed,
        overtaken: [],
        depths: [0, 0, 0],
        accounted: count.sent,
      });
      lost += count.lost;
    }
    expect(lost).toBeGreaterThan(0);
  },
);
