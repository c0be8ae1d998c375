import { existsSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { BARE_ENV } from './support/environment.js';

// These replace a module, so they can't share theirs with other files.
const MOCKING = ['test/simulation/simulation.test.ts', 'test/feed/rollback.test.ts'];

// With these, `npm test` would pass four minutes on two cores. CI runs them by `npm run test:slow`.
const SLOW = [
  'test/agents/working-day.test.ts',
  'test/crew/{again,starting}.test.ts',
  'test/faults/{backup,full-disk,kill,supervision}.test.ts',
  'test/gateway/{lag,writers}.test.ts',
  'test/land/{kills,queue}.test.ts',
  'test/limits/users-json.test.ts',
  'test/mesh/{cluster,history,outage}.test.ts',
  'test/page/{acting,connection,showing}.test.ts',
];

// A fork takes ten times as long once a worker has grown to a gigabyte, so the folders that run git
// by the thousand go first. Then come the long files, so that none is left to run alone at the end.
const FIRST = [
  ...MOCKING,
  ...'crew land agents docs mesh faults page load'.split(' ').map((it) => `test/${it}/`),
];

class InOrder extends BaseSequencer {
  override async sort(files) {
    const rank = ({ moduleId }) => [...FIRST, ''].findIndex((path) => moduleId.includes(path));
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}

/** Node runs the build's own modules faster than vitest runs the source, and with no transform. */
const fromBuild = {
  name: 'from-build',
  enforce: 'pre',
  resolveId(specifier, importer) {
    if (!importer || !specifier.startsWith('.')) return null;
    const path = relative('.', resolve(dirname(importer), specifier));
    const built = resolve('dist', path);
    return path.startsWith('src/') && existsSync(built) ? built : null;
  },
};

const common = {
  execArgv: [
    // No core is free, so more threads for V8's background work would only wait for each other.
    '--v8-pool-size=1',
    // The actors' threads inherit these.
    `--require=${resolve('test/support/code-cache.cjs')}`,
    `--require=${resolve('test/faults/saboteur.cjs')}`,
  ],
  env: BARE_ENV,
  testTimeout: process.env.SOAK ? 600_000 : 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 30_000, interval: 10 } },
};

/** Loading the source anew for each file would be a fifth of the whole run. */
const sharing = (name, include, exclude) => ({
  plugins: [fromBuild],
  test: {
    ...common,
    server: { deps: { external: [/\/dist\/src\//] } },
    name,
    include,
    exclude,
    isolate: false,
  },
});

export default defineConfig({
  test: {
    // More than two cores can run, since many tests spend their time waiting for a process.
    maxWorkers: 4,
    sequence: { sequencer: InOrder },
    globalSetup: 'test/support/scratch.ts',
    projects: [
      sharing('shared', ['test/**/*.test.ts'], [...MOCKING, ...SLOW]),
      sharing('slow', SLOW, []),
      { test: { ...common, name: 'mocking', include: MOCKING } },
    ],
  },
});
