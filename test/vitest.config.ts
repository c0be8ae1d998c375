import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';

// These replace a module, so they can't share theirs with other files.
const MOCKING = ['test/simulation/simulation.test.ts', 'test/feed/rollback.test.ts'];

const common = {
  // The actors' threads inherit it.
  execArgv: ['--require', resolve('test/faults/saboteur.cjs')],
  testTimeout: 60_000,
  hookTimeout: 60_000,
  expect: { poll: { timeout: 30_000, interval: 10 } },
};

export default defineConfig({
  test: {
    // One more than two cores can run, since many tests spend their time waiting for a process.
    maxWorkers: 3,
    globalSetup: 'test/support/scratch.ts',
    projects: [
      // Loading the source anew for each file would be a fifth of the whole run.
      {
        test: {
          ...common,
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: MOCKING,
          isolate: false,
        },
      },
      { test: { ...common, name: 'mocking', include: MOCKING } },
    ],
  },
});
