import { resolve } from 'node:path';

/** All that a test's child process gets of the environment, unless the test gives it more. */
export const BARE_ENV = {
  PATH: process.env.PATH,
  NODE_OPTIONS: `--require ${JSON.stringify(resolve('test/support/code-cache.cjs'))}`,
};
