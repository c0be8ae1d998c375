import { defineConfig } from 'vitest/config';

// `.ci/check-promises` runs these. They are no part of `npm test`, since they need the history.
export default defineConfig({
  test: {
    include: ['test/released/*.check.ts'],
    globalSetup: 'test/support/scratch.ts',
    maxWorkers: 2,
    isolate: false,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 10 } },
    // Both builds are loaded by Node itself, as a user's program would load them.
    server: { deps: { external: [/\/dist\//] } },
  },
});
