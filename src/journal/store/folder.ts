import { closeSync, existsSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { BoardcastError } from '../../protocol/errors.js';
import { forgetAddress } from './address.js';
import { FORMAT } from './layout.js';
import { damage } from './records.js';

const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as {
  tryLock: (descriptor: number) => boolean;
};

/** It is read before LMDB is opened, so a store of another format is refused untouched. */
const FORMAT_FILE = 'format.json';

/** Keeps other servers out of the data folder until it is released, or the process ends. */
export function lockFolder(folder: string): () => void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const descriptor = openSync(join(folder, 'server.lock'), 'a', 0o600);
  if (tryLock(descriptor)) {
    // A server that was killed has left its address behind.
    forgetAddress(folder);
    return () => {
      forgetAddress(folder);
      closeSync(descriptor);
    };
  }
  closeSync(descriptor);
  throw new BoardcastError('unavailable', `another server is using the data folder ${folder}`);
}

/** Whether the folder holds a store. One that this build can't read is refused. */
export function hasStore(folder: string): boolean {
  const file = join(folder, FORMAT_FILE);
  if (!existsSync(file)) return false;
  const format = /"format":\s*(\d+)/.exec(readFileSync(file, 'utf8'))?.[1];
  if (format === undefined) throw damage(`${file} is unreadable`);
  if (Number(format) === FORMAT) return true;
  const message = `the store in ${folder} has format ${format}, and this build reads ${FORMAT}`;
  throw new BoardcastError('unavailable', message);
}

export function markAsStore(folder: string): void {
  const file = join(folder, FORMAT_FILE);
  writeFileSync(`${file}.new`, `{ "format": ${FORMAT} }\n`, { mode: 0o600, flush: true });
  renameSync(`${file}.new`, file);
}
