import { build } from 'esbuild';
import { expect, test } from 'vitest';

test('the client bundles for a browser with no package and nothing of Node', async () => {
  const { metafile } = await build({
    entryPoints: ['dist/src/client/index.js'],
    bundle: true,
    platform: 'browser',
    format: 'esm',
    metafile: true,
    write: false,
  });
  const inputs = Object.keys(metafile.inputs);
  expect(inputs).toContain('dist/src/client/transport-browser.js');
  const own = /^dist\/src\/(client|protocol|domain)\//;
  expect(inputs.filter((input) => !own.test(input))).toEqual([]);
});
