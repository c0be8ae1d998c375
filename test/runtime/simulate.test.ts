import { expect, test } from 'vitest';
import { call, defineActor, probe, simulate, sleep, tell } from '../../src/runtime/index.js';
import { never } from './support.js';

const LOG = defineActor('log', { add: tell(), all: call() });
const SENDER = defineActor('sender', { send: call() });

const log = {
  actor: LOG,
  create() {
    const items = [];
    return { add: (item) => void items.push(item.toString()), all: () => items };
  },
};
const senders = {
  actor: SENDER,
  keyed: true,
  neighbours: [LOG],
  create: ({ key, ref }) => ({ send: () => ref(LOG).add(key) }),
};

async function order({ ref, advance }) {
  await Promise.all(['a', 'b', 'c'].map((key) => ref(SENDER, key).send()));
  await advance(0);
  return (await ref(LOG).all()).join('');
}

test('the seed decides the order of messages, and replays it', async () => {
  const orders = [];
  for (let seed = 0; seed < 40; seed++)
    orders.push(await simulate([log, senders], order, { seed }));
  expect(new Set(orders).size).toBe(6);
  expect(await simulate([log, senders], order, { seed: 7 })).toBe(orders[7]);
});

test("one key's messages may have another's between them", async () => {
  const handled = [];
  const keys = { ...senders, create: ({ key }) => ({ send: () => void handled.push(key) }) };
  const orders = new Set();
  const scenario = async ({ ref }) => {
    await Promise.all(['a', 'b', 'a'].map((key) => ref(SENDER, key).send()));
    orders.add(handled.splice(0).join(''));
  };
  await simulate([log, keys], scenario, { seeds: 20 });
  expect(orders).toEqual(new Set(['aab', 'aba', 'baa']));
});

test('a failure has its seed, and the messages in words', async () => {
  const scenario = async (system) => expect(await order(system)).not.toBe('cba');
  const failure = await simulate([log, senders], scenario, { seeds: 100 }).catch((it) => it);
  expect(failure.message).toContain(`Replay it with { seed: ${failure.seed} }`);
  expect(failure.message).toMatch(/\d ms {2}sender\[c\] → log\.add\('c'\)/);
  expect(await simulate([log, senders], order, { seed: failure.seed })).toBe('cba');
});

test('a death, and a scenario that can never end, are failures', async () => {
  await expect(simulate([log], ({ ref }) => ref(LOG).add(null))).rejects.toThrow('the log died');
  const endless = ({ clock }) => sleep(clock, 2_000);
  await expect(simulate([log], endless, { limitMs: 1_000 })).rejects.toThrow('has not ended');
  await expect(simulate([log], never)).rejects.toThrow('nothing is left to happen');
});

test('crashes are injected', async () => {
  const scenario = async ({ advance, stats }) => (await advance(10_000), stats('log').restarts);
  const restarts = await simulate([log], scenario, { crashes: { of: [LOG], everyMs: 500 } });
  expect(restarts).toBeGreaterThan(10);
});

test('a probe records what it gets, and answers as it is told', async () => {
  const standIn = probe(LOG);
  const scenario = async ({ ref }) => {
    void ref(SENDER, 'a').send();
    expect(await standIn.next('add')).toEqual({ method: 'add', values: ['a'] });
    await expect(ref(LOG).all()).rejects.toThrow('given no answer to all');
    standIn.answers.all = () => 'scripted';
    return ref(LOG).all();
  };
  expect(await simulate([standIn, senders], scenario)).toBe('scripted');
  expect(standIn.received.map(({ method }) => method)).toEqual(['add', 'all', 'all']);
});
