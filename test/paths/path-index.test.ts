import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Area, entriesOf, shapesOf } from '../../src/paths/area.js';
import { EntryTrie } from '../../src/paths/entry-trie.js';
import { PathIndex } from '../../src/paths/path-index.js';
import { shapesMeet } from '../../src/paths/shape.js';
import { anyArea, files, paths, SEED } from './areas.js';

const shapesIn = (area: Area) => [...entriesOf(area)].flatMap(shapesOf);

test('the index finds what comparing every pair finds', () => {
  const step = fc.tuple(fc.nat(7), fc.option(anyArea), anyArea);
  fc.assert(
    fc.property(fc.array(step, { maxLength: 30, size: 'max' }), (steps) => {
      const index = new PathIndex<number>();
      const held = new Map<number, Area>();
      for (const [key, area, query] of steps) {
        if (area) index.set(key, area);
        else index.delete(key);
        held.set(key, area ?? paths());
        const asked = shapesIn(query);
        const expected = [...held.keys()].filter((each) =>
          shapesIn(held.get(each)!).some((a) => asked.some((b) => shapesMeet(a, b))),
        );
        expect(index.meeting(query)).toEqual(new Set(expected));
      }
    }),
    { seed: SEED },
  );
});

test('deleting every entry leaves no node', () => {
  const areas = fc.sample(anyArea, { seed: SEED, numRuns: 200 });
  const entries = areas.flatMap((area) => [...entriesOf(area)]);
  const trie = new EntryTrie<null>();
  for (const entry of entries) trie.getOrInsert(entry, null);
  expect(trie.isEmpty).toBe(false);
  for (const entry of entries) trie.delete(entry);
  expect(trie.isEmpty).toBe(true);
});

test('the largest check is answered beside 10,000 holders', () => {
  const index = new PathIndex<number>();
  for (let n = 0; n < 10_000; n++) index.set(n, paths(`pkg/${n}/**`));
  const asked = Array.from({ length: 20_000 }, (_, n) => `pkg/${n + 9_998}/a.ts`);
  expect(index.meeting(files(...asked))).toEqual(new Set([9_998, 9_999]));
});
