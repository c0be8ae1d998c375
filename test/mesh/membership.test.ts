import { expect, it } from 'vitest';
import { FORMAT } from '../../src/mesh/format.js';
import { Membership } from '../../src/mesh/membership.js';

function newMembership() {
  const told = [];
  const sharer = {
    take: (_server, change) => told.push(change),
    takeWhole: (_server, peers) => told.push(peers),
    lose: (server) => told.push(`lost ${server}`),
    sourcesChanged() {},
  };
  const membership = new Membership({ server: 'own', name: 'own' }, sharer, 5_000);
  const receive = (sequence, more) =>
    membership.receive({ format: FORMAT, server: 'b1', name: 'b', sequence, changes: [], ...more });
  const beat = (count) => Array.from({ length: count }, () => membership.tick());
  return { membership, told, receive, beat };
}

it('takes no change after a gap, and asks once for the whole state', () => {
  const { membership, told, receive } = newMembership();
  receive(1, { whole: [] });
  const asks = [2, 4, 5].map((sequence) => receive(sequence, { changes: [sequence] }));
  expect(asks).toEqual([false, true, false]);
  expect(membership.wanted).toEqual(['b1']);
  receive(6, { changes: [6], whole: [{}, { server: 'own' }, { server: 'gone' }] });
  receive(7, { changes: [7] });
  expect(told).toEqual([[], 2, [{}, { server: 'gone' }], 7]);
  expect(membership.wanted).toEqual([]);
});

it('reports a quiet server for ten minutes', () => {
  const { membership, told, receive, beat } = newMembership();
  receive(1);
  beat(5);
  expect(membership.sources).toEqual({});
  beat(1);
  expect(told).toEqual(['lost b1']);
  beat(599);
  expect(membership.sources).toMatchObject({ 'server b': { ok: false } });
  beat(1);
  expect(membership.sources).toEqual({});
});

it('does not report a server whose successor has started and stopped', () => {
  const { membership, receive, beat } = newMembership();
  receive(1);
  beat(6);
  receive(1, { server: 'b2' });
  receive(2, { server: 'b2', isLeaving: true });
  expect(membership.sources).toEqual({});
});

it('takes no peer from a server of another format, and names it until it leaves', () => {
  const { membership, told, receive } = newMembership();
  receive(1, { format: undefined, whole: [{}] });
  receive(2, { format: undefined, changes: [2] });
  expect(told.flat()).toEqual([]);
  expect(membership.sources['server b'].reason).toContain('another version');
  receive(3, { format: undefined, isLeaving: true });
  expect(membership.sources).toEqual({});
});
