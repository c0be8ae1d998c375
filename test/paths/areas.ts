import fc from 'fast-check';

export const SEED = 20_261;

export const paths = (...texts: string[]) => ({ paths: texts, files: [] });
export const files = (...texts: string[]) => ({ paths: [], files: texts });

export const pathOf = (segments: string[], maxLength: number) =>
  fc.array(fc.constantFrom(...segments), { minLength: 1, maxLength }).map((all) => all.join('/'));

const NAMES = ['a', 'A', 'b', 'c', 'a.x', 'b.y'];
const WILD = ['*', '**', 'a*', '*.x', '{a,b/c}', '**.y'];

export const anyArea = fc.record({
  paths: fc.array(pathOf([...NAMES, ...NAMES, ...WILD], 3), { maxLength: 2 }),
  files: fc.array(pathOf([...NAMES, '*'], 3), { maxLength: 2 }),
});
