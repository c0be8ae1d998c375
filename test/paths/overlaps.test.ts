import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Area } from '../../src/paths/area.js';
import { overlapBetween, OverlapTracker } from '../../src/paths/overlaps.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { anyArea, files, paths, SEED } from './areas.js';

function fromScratch(holders: Iterable<{ agent: string; area: Area }>) {
  const areas = new Map<string, Area>();
  for (const { agent, area } of holders) {
    const held = areas.get(agent) ?? paths();
    areas.set(agent, {
      paths: [...held.paths, ...area.paths],
      files: [...held.files, ...area.files],
    });
  }
  const agents = [...areas.keys()].toSorted();
  return agents.flatMap((a, index) =>
    agents
      .slice(index + 1)
      .flatMap((b) => overlapBetween(a, areas.get(a)!, b, areas.get(b)!) ?? []),
  );
}

test('an overlap names both agents and the paths that meet, whoever asks', () => {
  const [bo, al] = [paths('src', 'docs'), files('src/a.ts', 'b.ts')];
  const overlap = overlapBetween('bo', bo, 'al', al);
  expect(overlap).toEqual({
    id: expect.stringMatching(/^o[0-9a-f]{12}$/),
    agents: ['al', 'bo'],
    paths: ['src', 'src/a.ts'],
  });
  expect(overlapBetween('al', al, 'bo', bo)).toEqual(overlap);
  expect(overlapBetween('alb', al, 'o', bo)?.id).not.toBe(overlap?.id);
  expect(overlapBetween('al', al, 'bo', paths('docs'))).toBeUndefined();
  expect(overlapBetween('al', al, 'al', al)).toBeUndefined();
});

test.each([
  { agents: 4, holders: 8, steps: 3, numRuns: 40, leastPairs: 6 },
  { agents: 36, holders: 70, steps: 60, numRuns: 3, leastPairs: 2 * LIMITS.overlapRows + 1 },
])('rows equal a fresh computation after any history of $agents agents', (size) => {
  const holder = fc.record({ agent: fc.nat(size.agents - 1).map(String), area: anyArea });
  const step = fc.tuple(fc.nat(size.holders - 1).map(String), fc.option(holder));
  const batch = fc.array(step, { minLength: size.steps, maxLength: size.steps });
  let mostPairs = 0;
  fc.assert(
    fc.property(fc.noBias(fc.array(batch, { minLength: 5, maxLength: 5 })), (batches) => {
      const tracker = new OverlapTracker();
      const holders = new Map();
      const apply = (steps) => {
        for (const [id, held] of steps) {
          if (held) tracker.set(id, held.agent, held.area);
          else tracker.delete(id);
          if (held) holders.set(id, held);
          else holders.delete(id);
        }
        const all = fromScratch(holders.values());
        mostPairs = Math.max(mostPairs, all.length);
        expect(tracker.rows()).toEqual(all.slice(0, LIMITS.overlapRows));
      };
      batches.forEach(apply);
      // The first agents leave first, which drains the kept pairs and forces refills.
      const leaving = [...holders].toSorted(([, a], [, b]) => (a.agent < b.agent ? -1 : 1));
      while (leaving.length > 0) apply(leaving.splice(0, 6).map(([id]) => [id, null]));
    }),
    { seed: SEED, numRuns: size.numRuns },
  );
  expect(mostPairs).toBeGreaterThanOrEqual(size.leastPairs);
});

test('what did not change is the same object', () => {
  const tracker = new OverlapTracker();
  for (const agent of ['b', 'c']) tracker.set(agent, agent, paths('src'));
  const rows = tracker.rows();
  tracker.set('b', 'b', paths('src', 'docs'));
  tracker.delete('c');
  tracker.set('other', 'c', paths('src'));
  tracker.delete('unknown');
  expect(tracker.rows()).toBe(rows);

  tracker.set('a', 'a', files('docs/a.md'));
  expect(tracker.rows().map((row) => row.agents.join())).toEqual(['a,b', 'b,c']);
  expect(tracker.rows()[1]).toBe(rows[0]);

  tracker.set('c', 'c', files('src/a.ts'));
  expect(tracker.rows()[1]).toEqual({ ...rows[0], paths: ['src', 'src/a.ts'] });
  expect(rows[0].paths).toEqual(['src']);
});

test('20,000 agents on one folder give the first rows, as agents leave too', () => {
  const tracker = new OverlapTracker();
  const name = (n: number) => String(n).padStart(5, '0');
  const pairs = () => tracker.rows().map((row) => row.agents);
  const expected = (first: number, second: number) =>
    Array.from({ length: LIMITS.overlapRows }, (_, n) => [name(first), name(second + n)]);
  for (let n = 0; n < 20_000; n++) tracker.set(name(n), name(n), paths('src'));
  expect(pairs()).toEqual(expected(0, 1));
  for (let n = 1; n < 150; n++) tracker.delete(name(n));
  expect(pairs()).toEqual(expected(0, 150));
  tracker.delete(name(0));
  expect(pairs()).toEqual(expected(150, 151));
});
