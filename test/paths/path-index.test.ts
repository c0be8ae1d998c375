import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Area, pathspecsOf } from '../../src/paths/area.js';
import { Matcher } from '../../src/paths/matcher.js';
import { PathIndex } from '../../src/paths/path-index.js';
import { anyArea, files, pathOf, paths, SEED } from './areas.js';

const meet = (a: Area, b: Area) =>
  [...pathspecsOf(a)].some((x) => [...pathspecsOf(b)].some((y) => new Matcher().meet(x, y)));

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
        const expected = [...held.keys()].filter((each) => meet(held.get(each)!, query));
        expect(index.meeting(query)).toEqual(new Set(expected));
      }
    }),
    { seed: SEED },
  );
});

test('the largest check is answered beside 10,000 holders', () => {
  const index = new PathIndex<number>();
  for (let n = 0; n < 10_000; n++) index.set(n, paths(`pkg/${n}/**`));
  const asked = Array.from({ length: 20_000 }, (_, n) => `pkg/${n + 9_998}/a.ts`);
  expect(index.meeting(files(...asked))).toEqual(new Set([9_998, 9_999]));
});

test.each([0, 15])('so it does when it is crowded, %i folders deep', (depth) => {
  const up = 'd/'.repeat(depth);
  const names = ['a', 'b', 'ab'].flatMap((stem) => [
    stem,
    ...[1, 2, 3, 4].flatMap((n) => [`${stem}${n}`, `${stem}${n}.x`]),
  ]);
  const wild = ['**', '**', '**', '*', 'a*', '*1', '*.x', 'a{1,b2}.{x,y}', '{a,b/a1}', '{,a}'];
  const area = fc.oneof(
    pathOf([...names, ...wild, ...wild], 3).map((path) => paths(up + path)),
    pathOf(names, 3).map((file) => files(up + file)),
  );
  const areas = fc.sample(fc.noBias(area), { seed: SEED, numRuns: 340 });
  const held = new Map(areas.slice(40).entries());
  const index = new PathIndex<number>();
  for (const [key, each] of held) index.set(key, each);
  for (const [key, query] of areas.slice(0, 40).entries()) {
    index.delete(key);
    held.delete(key);
    const expected = [...held.keys()].filter((each) => meet(held.get(each)!, query));
    expect(index.meeting(query)).toEqual(new Set(expected));
  }
});
