import { expect, it } from 'vitest';
import { Roll } from '../../src/mesh/roll.js';

function newRoll() {
  const told = [];
  const sharer = {
    take: (_server, change) => told.push(change),
    takeWhole: (_server, peers) => told.push(peers),
    lose: (server) => told.push(`lost ${server}`),
    sourcesChanged() {},
  };
  const roll = new Roll({ server: 'own', name: 'own' }, sharer, {
    beatMs: 1_000,
    timeoutMs: 5_000,
  });
  const hear = (sequence, more) =>
    roll.hear({ server: 'b1', name: 'b', sequence, changes: [], ...more });
  const beat = (count) => Array.from({ length: count }, () => roll.beat());
  return { roll, told, hear, beat };
}

it('takes no change after a gap, and asks once for the whole state', () => {
  const { roll, told, hear } = newRoll();
  hear(1, { whole: [] });
  const asks = [2, 4, 5].map((sequence) => hear(sequence, { changes: [sequence] }));
  expect(asks).toEqual([false, true, false]);
  expect(roll.wanted).toEqual(['b1']);
  hear(6, { changes: [6], whole: [{}, { server: 'own' }, { server: 'gone' }] });
  hear(7, { changes: [7] });
  expect(told).toEqual([[], 2, [{}, { server: 'gone' }], 7]);
  expect(roll.wanted).toEqual([]);
});

it('misses a quiet server for ten minutes', () => {
  const { roll, told, hear, beat } = newRoll();
  hear(1);
  beat(5);
  expect(roll.sources).toEqual({});
  beat(1);
  expect(told).toEqual(['lost b1']);
  beat(599);
  expect(roll.sources).toMatchObject({ 'server b': { ok: false } });
  beat(1);
  expect(roll.sources).toEqual({});
});

it('does not miss a server whose successor has come and said goodbye', () => {
  const { roll, hear, beat } = newRoll();
  hear(1);
  beat(6);
  hear(1, { server: 'b2' });
  hear(2, { server: 'b2', isLeaving: true });
  expect(roll.sources).toEqual({});
});
