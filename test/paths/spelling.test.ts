import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { normalizeFiles, normalizePaths } from '../../src/paths/spelling.js';
import { BoardcastError } from '../../src/protocol/errors.js';
import { LIMITS } from '../../src/protocol/limits.js';
import { SEED } from './areas.js';

const pattern = (text: string) => normalizePaths([text], 'paths')[0];
const choice = (count: number) => `{${Array.from({ length: count }, (_, n) => n).join()}}`;

describe.each([
  ['paths', normalizePaths],
  ['files', normalizeFiles],
])('%s', (field, normalize) => {
  test('have one spelling, in order and without duplicates', () => {
    const texts = ['z/', './lib/a.ts', 'lib//a.ts', 'lib/x/../a.ts', 'lib\\a.ts', './', 'a/..'];
    expect(normalize(texts, field)).toEqual(['z', 'lib/a.ts', '.']);
    expect(normalize(['Cafe\u0301', 'Caf\u00e9'], field)).toEqual(['Caf\u00e9']);
  });

  test.each([
    ['', 'is empty'],
    ['/etc/hosts', 'is absolute'],
    ['C:\\x', 'is absolute'],
    ['./c:/x', 'is absolute'],
    ['\\\\server\\share', 'is absolute'],
    ['..', 'leaves the repository'],
    ['a/../../b', 'leaves the repository'],
    ['a\0b', 'NUL'],
    ['a\ud800', 'surrogate'],
  ])('refuse %j', (text, cause) => {
    expect(() => normalize(['fine', text], field)).toThrow(
      new RegExp(`^${field}\\[1\\]: .*${cause}.*relative to the repository root`),
    );
  });

  test('are limited in bytes', () => {
    const longest = 'é'.repeat(LIMITS.pathBytes / 2);
    expect(normalize([longest], field)).toEqual([longest]);
    expect(() => normalize([`${longest}a`], field)).toThrow('limit of 1024 bytes');
  });

  test('are refused as invalid, or get a spelling that is final', () => {
    const pieces = '{ { } } , , / / / \\ a b * ? [ . .. ** C: e \u0301 {a,b} {.,a/b}'.split(' ');
    const unit = fc.constantFrom(...pieces);
    fc.assert(
      fc.property(fc.oneof(fc.string({ unit }), fc.string({ unit: 'binary' })), (text) => {
        let once;
        try {
          once = normalize([text], field);
        } catch (error) {
          return error instanceof BoardcastError && error.code === 'invalid';
        }
        return normalize(once, field)[0] === once[0] && !/\\|\/\/|^\.\/|\/$/.test(once[0]);
      }),
      { seed: SEED, numRuns: 3_000 },
    );
  });
});

test.each([
  ['./src/{a,b/{c,d}}//*.ts', 'src/{a,b/{c,d}}/*.ts'],
  ['src/{,lib/}a.ts', 'src/{,lib/}a.ts'],
  ['app/[id]/(group)/!{a}/{b,c', 'app/[id]/(group)/!{a}/{b,c'],
  ['{a,b}/../c', 'c'],
  ['{a/b,c}/../d', '{a/d,d}'],
  ['{./a,b}', '{a,b}'],
  ['./{./a,e}\u0301', '{\u00e1,\u00e9}'],
])('the pattern %s is spelled %s', (text, spelling) => {
  expect(pattern(text)).toBe(spelling);
});

test.each([
  ['{a,..}/b', 'leaves the repository'],
  ['.{.,a}/b', 'leaves the repository'],
  ['{a,/etc}', 'is absolute'],
  ['{a,}', 'is empty'],
])('every alternative of %s is checked, unless it names a file', (text, cause) => {
  expect(() => pattern(text)).toThrow(cause);
  expect(normalizeFiles([text], 'files')).toEqual([text]);
});

test('alternatives are limited', () => {
  for (const text of [choice(64), '{a,b}'.repeat(6), `${'a**'.repeat(6)}a`]) {
    expect(pattern(text)).toBe(text);
  }
  const nested = `${'{a,'.repeat(255)}b${'}'.repeat(255)}`;
  for (const text of [choice(65), '{a,b}'.repeat(200), nested, `${'a**'.repeat(7)}a`]) {
    expect(() => pattern(text)).toThrow('limit of 64 alternatives');
  }
});
