import { build } from 'esbuild';
import { expect, test } from 'vitest';

// Each thread that loads the schemas takes 10 MB more, and a tenth of a second longer to start.
test('of all the threads, only the gateway loads the schemas', async () => {
  const loadsZod = async (entry) => {
    const { metafile } = await build({
      entryPoints: [entry],
      bundle: true,
      packages: 'external',
      platform: 'node',
      write: false,
      metafile: true,
      logLevel: 'error',
    });
    const loaded = new Set([entry]);
    for (const file of loaded) {
      const imports = metafile.inputs[file]?.imports ?? [];
      for (const { path, kind } of imports) if (kind === 'import-statement') loaded.add(path);
    }
    return loaded.has('zod') ? [entry] : [];
  };
  const entries = [
    ...['board', 'journal', 'monitor', 'builder', 'gateway', 'server'].map(
      (it) => `src/${it}/${it}`,
    ),
    ...['actor', 'bulk', 'writer'].map((it) => `workers/${it}`),
  ];
  const found = await Promise.all(entries.map((entry) => loadsZod(`dist/${entry}.js`)));
  expect(found.flat()).toEqual(['dist/src/gateway/gateway.js']);
});
