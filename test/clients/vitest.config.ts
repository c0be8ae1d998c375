import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/clients/*.check.ts'],
    globalSetup: 'test/support/scratch.ts',
    maxWorkers: 1,
    testTimeout: 300_000,
    expect: { poll: { timeout: 30_000, interval: 50 } },
  },
});
