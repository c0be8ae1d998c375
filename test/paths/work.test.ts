import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pathspecsOf } from '../../src/paths/area.js';
import { Budget } from '../../src/paths/budget.js';
import { PathspecIndex } from '../../src/paths/pathspec-index.js';
import { Matcher } from '../../src/paths/matcher.js';
import { OverlapTracker } from '../../src/paths/overlaps.js';
import { normalizePaths } from '../../src/paths/spelling.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { anyArea, files, paths, SEED } from './areas.js';

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n + 1_000));
const variants = (n) => `**/w${n}{,.test,.spec,.stories}.{ts,tsx,js,jsx,mjs,cjs,css,md}`;
const tangle = (n) => `${'**/a/'.repeat(190)}*${n}*.ts`;

function search(held, asked, budget = new Budget()) {
  const index = new PathspecIndex();
  for (const pathspec of pathspecsOf(held)) index.getOrInsert(pathspec, null);
  const found = index.meeting(pathspecsOf(asked), new Matcher(budget));
  return { found: Array.from(found, ({ pathspec }) => pathspec), budget };
}

test.each([
  [variants, files('src/w1007.test.tsx')],
  [variants, paths('**/w1007.*s')],
  [(n) => `**/*.e${n}`, files('src/a.e1007')],
  [(n) => `**/m${n}/**`, files('src/m1007/a.ts')],
  [(n) => `{apps,libs}/*/m${n}/*.ts`, files('libs/x/m1007/a.ts', 'a/b/c.ts')],
  [(n) => `src/p${n}/f${n}.ts`, paths('**/f1007.ts')],
  [(n) => `src/p${n}/a.ts`, paths('**/p1007/*.ts')],
  [(n) => `src/f${n}.ts`, paths('src/*1007.ts')],
  [(n) => `${'d/'.repeat(40)}f${n}.ts`, files(`${'d/'.repeat(40)}f1007.ts`)],
])('a search costs no more beside ten times as much (%#)', (make, asked) => {
  const [few, many] = [100, 1_000].map((count) => search(paths(...times(count, make)), asked));
  expect(many.found).toEqual([`p${make(1_007)}`]);
  expect(many.budget.used).toBeLessThanOrEqual(1.5 * few.budget.used);
});

test('many that all meet many cost their sum', () => {
  const [few, many] = [50, 500].map((count) =>
    search(paths(...times(count, (n) => `pkg${n}`)), paths(...times(count, (n) => `**/m${n}/**`))),
  );
  expect(many.found).toHaveLength(500);
  expect(many.budget.used).toBeLessThanOrEqual(12 * few.budget.used);
});

test('alternatives are not copies of what follows them', () => {
  const rest = `${'x/'.repeat(490)}a`;
  const [plain, chosen] = ['a/', '{a,b}/'].map((name) => {
    const matcher = new Matcher();
    expect(matcher.meet(`p${name.repeat(6)}${rest}.ts`, `p${name.repeat(6)}${rest}.js`)).toBe(
      false,
    );
    return matcher.budget.used;
  });
  expect(chosen).toBeLessThan(1.1 * plain);
});

test('wherever the budget runs out, nothing that meets is missed', () => {
  fc.assert(
    fc.property(anyArea, anyArea, fc.nat(150), (held, asked, steps) => {
      const budget = new Budget(steps);
      budget.grant = () => {};
      const [exact, { found }] = [search(held, asked).found, search(held, asked, budget)];
      expect(
        budget.isSpent ? found.filter((each) => exact.includes(each)).sort() : found.sort(),
      ).toEqual(exact.sort());
    }),
    { seed: SEED, numRuns: 300 },
  );
});

test('legal input near the limits takes bounded work, and its meetings are found', () => {
  const piece = fc.constantFrom('a/', '**/a/', '*a', '?', 'é', 'aaaaaaaa', '*/');
  const choice = fc.constantFrom('{a,b}', '{a,b/c}', '{a,b}/', '{a,?}');
  const stem = fc.tuple(choice, piece, piece).map(([chosen, ...pieces]) => {
    const unit = pieces.join('').replace(/(?<!\/)\*\*/, '*');
    return `${chosen.repeat(6)}x/${unit.repeat(950 / Buffer.byteLength(unit))}`;
  });
  fc.assert(
    fc.property(stem, stem, (one, other) => {
      const held = normalizePaths(
        times(60, (n) => `${one}x${n}.ts`),
        'paths',
      );
      const asked = normalizePaths([...times(60, (n) => `${other}x${n}.js`), held[7]], 'paths');
      const { found, budget } = search(paths(...held), paths(...asked));
      expect(found).toContain(`p${held[7]}`);
      expect(budget.used).toBeLessThan(1.5 * LIMITS.pathSteps);
    }),
    { seed: SEED, numRuns: 6 },
  );
});

test('patterns that must be resolved one alternative at a time have a budget too', () => {
  const untidy = (n) => `${'{a,b}'.repeat(6)}/./${'x'.repeat(900)}${n}`;
  expect(normalizePaths(times(2, untidy), 'paths')[0]).not.toContain('/./');
  expect(() => normalizePaths(times(900, untidy), 'paths')).toThrow(`${LIMITS.pathSteps} steps`);
});

test("overlaps that are beyond the budget say so, spare others' rows, and go with their cause", () => {
  const tracker = new OverlapTracker();
  tracker.set('a', 'a', paths(...times(40, (n) => `t/${tangle(n)}/x.ts`)));
  tracker.set('b', 'b', paths(...times(40, (n) => `t/${tangle(n)}/*.?s`)));
  tracker.set('c', 'c', paths('src/*.ts', 'src/*a?.md'));
  tracker.set('d', 'd', files('src/a.ts', 'src/a.md'));
  expect(tracker.rows()).toEqual([
    expect.objectContaining({ agents: ['a', 'b'], approximate: true }),
    { id: expect.any(String), agents: ['c', 'd'], paths: ['src/*.ts', 'src/a.ts'] },
  ]);
  tracker.delete('b');
  expect(tracker.rows().map(({ agents }) => agents)).toEqual([['c', 'd']]);
});
