import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { LmdbTables } from '../../src/store/lmdb-tables.js';
import { keepDoing } from '../faults/load.js';
import { temporaryFolder } from '../support/server.js';

const OPEN_AGAIN_AND_AGAIN = `
  import { LmdbTables } from './dist/src/store/lmdb-tables.js';
  for (let times = 0; times < 400; times += 1) await new LmdbTables(process.argv[1], 'read').close();
`;

test('no commit is lost while other processes open the store, as `verify` does', async () => {
  const data = temporaryFolder();
  const tables = new LmdbTables(data, 'write');
  onTestFinished(() => tables.close());
  const written = [];
  const write = async (value) => {
    await tables.write([{ table: 'meta', key: [value], value }]);
    written.push(value);
  };
  const load = keepDoing([write], { pauseMs: 1 });
  const words = ['--input-type=module', '--eval', OPEN_AGAIN_AND_AGAIN, data];
  await Promise.all([1, 2, 3].map(() => promisify(execFile)(process.execPath, words)));
  await load.stop();
  expect(Array.from(tables.scan('meta', []), ({ value }) => value)).toEqual(written);
});
