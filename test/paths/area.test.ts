import fc from 'fast-check';
import picomatch from 'picomatch';
import { expect, test } from 'vitest';
import type { Area } from '../../src/paths/area.js';
import { meetingPaths } from '../../src/paths/path-index.js';
import { normalizePaths } from '../../src/paths/spelling.js';
import { files, pathOf, paths, SEED } from './areas.js';

function meet(a: Area, b: Area) {
  const found = meetingPaths(a, b);
  expect(meetingPaths(b, a)).toEqual(found);
  return found.length > 0;
}

test.each([
  ['lib/**', 'lib/db.ts', true],
  ['docs/API.md', 'docs/AP?.md', true],
  ['src/*.ts', 'src/a*', true],
  ['**/*.test.ts', 'README.md', false],
  ['**/*.test.ts', '**/*.css', false],
  ['**/*.test.ts', 'src', true],
  ['**/*.md', 'src/a.ts', false],
  ['**/*.md', '**/*.ts', false],
  ['**/*.md', 'pkg-*/a.ts', false],
  ['**/*.md', '.github', true],
  ['chart.js', 'chart.js/src', true],
  ['chart.js', 'chart.js/**', true],
  ['*.js', 'chart.js/src', true],
  ['chart.js', '*/src', false],
  ['chart.js', '*/**', false],
  ['.', 'a/b.ts', true],
  ['src/*.ts', 'src/deep/a.ts', false],
  ['src/**.ts', 'src/deep/a.ts', true],
  ['a**z.ts', 'ab/c/yz.ts', true],
  ['a**z.ts', 'az.ts', true],
  ['a**z.ts', 'b/az.ts', false],
  ['a**/z.ts', 'ab/c/z.ts', true],
  ['{a,b/{c,d}}/x', 'b/d/x', true],
  ['{a,b/{c,d}}/x', 'b/x', false],
  ['{a}', 'a', false],
  ['[ab]', 'a', false],
  ['app/[id]/*', 'app/[id]/page.tsx', true],
  ['README.md', 'readme.MD', true],
  ['ΟΔΟΣ', 'οδοσ*', true],
  ['?.md', '😀.md', true],
  ['?.md', 'İ.md', true],
])('%s and %s meet: %s', (a, b, expected) => {
  expect(meet(paths(a), paths(b))).toBe(expected);
});

test.each(['lib', 'lib/', 'lib/*.ts'])('%s holds lib/a.ts and not library/a.ts', (text) => {
  const held = paths(...normalizePaths([text], 'paths'));
  expect(meetingPaths(held, files('lib/a.ts', 'library/a.ts'))).toEqual(
    [...held.paths, 'lib/a.ts'].toSorted(),
  );
});

test.each([
  ['Makefile', '**/*.md', false],
  ['lib', 'lib/a.ts', true],
  ['lib', '*/a.ts', false],
  ['chart.js/src/a.ts', 'chart.js', true],
  ['.github/ci.yml', '**/*.yml', true],
  ['*.ts', 'a.ts', false],
  ['*.ts', '?.ts', true],
  ['{a,b}', 'a', false],
  ['.', 'a.ts', true],
])('the file %s and the path %s meet: %s', (file, path, expected) => {
  expect(meet(files(file), paths(path))).toBe(expected);
});

test('patterns that make a backtracking matcher explode get an answer', () => {
  expect(meet(paths(`${'*a'.repeat(500)}*b*`), files('a'.repeat(1_024)))).toBe(false);
  expect(meet(paths(`${'**/a/'.repeat(200)}b/**`), files(`${'a/'.repeat(510)}a.ts`))).toBe(false);
});

/** Every file of up to five segments, over names enough to witness any meeting of those below. */
const WITNESSES = [1, 2, 3, 4, 5].flatMap(function atDepth(depth): string[] {
  const names = ['a', 'b', 'ab', 'a.x', 'a.y'];
  return depth === 1 ? names : atDepth(depth - 1).flatMap((up) => names.map((n) => `${up}/${n}`));
});
const SEGMENTS = ['a', 'b', '*', '?', 'a*', '*b', 'a.x', '*.x', '*.y', '**', '**', '{a,b}'];
const matched = new Map<string, Set<string>>();

function matching(glob: string) {
  if (!matched.has(glob)) {
    const regex = picomatch.makeRe(glob.replace(/\*\*$/, '**/*'));
    matched.set(glob, new Set(WITNESSES.filter((file) => regex.test(file))));
  }
  return matched.get(glob)!;
}

const share = (a: string, b: string) => [...matching(a)].some((file) => matching(b).has(file));
const covering = (glob: string, isFile: boolean) => (isFile ? [glob] : [glob, `${glob}/**`]);
const hasExtension = (glob: string) => /\.[xy]$/.test(glob);
const spelledFolders = (glob: string) =>
  [...glob.matchAll(/(?<=^|\/)([^*?/]+|\*\.[xy])(?=\/)/g)].map((name) =>
    glob.slice(0, name.index + name[0].length),
  );

function oracle(a: string, aIsFile: boolean, b: string) {
  return (
    covering(a, aIsFile).some((x) => covering(b, hasExtension(b)).some((y) => share(x, y))) ||
    spelledFolders(b).some((folder) => share(a, folder)) ||
    spelledFolders(a).some((folder) => share(b, folder))
  );
}

test('meeting agrees with a search through every file', () => {
  const glob = pathOf(SEGMENTS, 3);
  fc.assert(
    fc.property(glob, glob, pathOf(['a', 'b', 'ab', 'a.x'], 4), (a, b, file) => {
      expect(meet(paths(a), paths(b))).toBe(oracle(a, hasExtension(a), b));
      expect(meet(files(file), paths(b))).toBe(oracle(file, true, b));
    }),
    { seed: SEED, numRuns: 400 },
  );
});

test('wildcards within a name agree with a search through every name', () => {
  const names = Array.from({ length: 510 }, (_, n) => (n + 2).toString(2).slice(1));
  const glob = fc
    .string({ unit: fc.constantFrom('0', '1', '?', '*'), minLength: 1, maxLength: 5 })
    .map((text) => text.replace(/\*+/g, '*'));
  fc.assert(
    fc.property(glob, glob, (a, b) => {
      const [x, y] = [picomatch.makeRe(a), picomatch.makeRe(b)];
      expect(meet(paths(a), paths(b))).toBe(names.some((name) => x.test(name) && y.test(name)));
    }),
    { seed: SEED, numRuns: 500 },
  );
});
