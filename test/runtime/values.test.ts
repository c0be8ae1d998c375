import fc from 'fast-check';
import { expect, test } from 'vitest';
import { call, defineActor, tell } from '../../src/runtime/index.js';
import { started } from './support.js';

class Overdrawn extends Error {
  override name = 'Overdrawn';
}

const errors = [Overdrawn];
const BANK = defineActor(
  'bank',
  { add: call(), echo: call(), note: tell(), fail: call() },
  { errors },
);
const TELLER = defineActor('teller', { fail: call() }, { errors });

async function startBank() {
  const account = { total: 0 };
  const bank = {
    add: (amount) => ((account.total += amount), account),
    echo: (...values) => values,
    note() {},
    fail: function overdraw() {
      const cause = new AggregateError([new RangeError('inner')], 'several');
      throw Object.assign(new Overdrawn('no', { cause }), { by: 5, retry() {} });
    },
  };
  const teller = ({ ref }) => ({
    fail: async function passOn() {
      await ref(BANK).fail();
    },
  });
  const { system } = await started([
    { actor: BANK, create: () => bank },
    { actor: TELLER, create: teller, neighbours: [BANK] },
  ]);
  return { system, bank: system.ref(BANK) };
}

test('a value is captured when it is sent, and when it is returned', async () => {
  const { bank } = await startBank();
  const accounts = await Promise.all([bank.add(1), bank.add(1), bank.add(1)]);
  expect(accounts).toEqual([{ total: 1 }, { total: 2 }, { total: 3 }]);
  const sent = { list: [1], bytes: Buffer.from('a') };
  const echoed = bank.echo(sent);
  sent.list.push(2);
  sent.bytes.fill(0);
  expect(await echoed).toStrictEqual([{ list: [1], bytes: Buffer.from('a') }]);
});

test('what a structured clone keeps arrives as it would by one', async () => {
  const { bank } = await startBank();
  const kinds = { withMap: true, withSet: true, withDate: true, withBigInt: true };
  const key = fc.oneof(fc.string(), fc.constantFrom('1000', '__proto__'));
  const values = fc.array(fc.anything({ ...kinds, withTypedArray: true, key }), { maxLength: 3 });
  const same = async (all) => {
    expect(await bank.echo(...all)).toEqual(structuredClone(all));
  };
  await fc.assert(fc.asyncProperty(values, same), { seed: 1, numRuns: 200 });

  const ring = { next: undefined };
  ring.next = ring;
  const [first, second] = (await bank.echo(ring, ring)) as (typeof ring)[];
  expect([first.next === first, second === first]).toEqual([true, true]);
});

test("what can't cross is refused at the call, by name", async () => {
  const { bank } = await startBank();
  expect(() => bank.note({ done() {} })).toThrow("bank.note can't carry this function");
  expect(() => bank.note(new URL('http://localhost'))).toThrow("can't carry this URL");
  await expect(bank.echo(AbortSignal.abort())).rejects.toThrow('give it to withOptions');
  expect(await bank.add(1)).toEqual({ total: 1 });
});

test('what is thrown keeps its fields, even if it is no error', async () => {
  const thrown = Object.assign(Object.create(null), { status: 404 });
  const bank = { add() {}, echo() {}, note() {}, fail: () => Promise.reject(thrown) };
  const { system } = await started([{ actor: BANK, create: () => bank }]);
  const failure = { status: 404, message: expect.stringContaining('status: 404') };
  await expect(system.ref(BANK).fail()).rejects.toMatchObject(failure);
});

test('over two hops an error keeps its class, cause and fields, and every side of its stack', async () => {
  const { system } = await startBank();
  async function customer() {
    await system.ref(TELLER).fail();
  }
  const error = await customer().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Overdrawn);
  expect(error).toMatchObject({ message: 'no', by: 5, cause: { message: 'several' } });
  expect(error.cause.errors[0]).toBeInstanceOf(RangeError);
  expect(error.stack).toMatch(
    /overdraw.*call of bank\.fail.*passOn.*call of teller\.fail.*customer/s,
  );
});
