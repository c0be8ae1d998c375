// Where the server that holds a data folder listens, for commands that are given only the folder.
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { log } from '../common/log.js';
import { messageOf } from '../protocol/errors.js';
import { explained } from './folder.js';

const FILE = 'server.url';
const RETRY_MS = 500;

/** A server on a full disk still serves reads, so it tries again until the result is called. */
export function publishAddress(folder: string, url: string): () => void {
  const reachable = url.replace('//0.0.0.0:', '//127.0.0.1:').replace('//[::]:', '//[::1]:');
  let retry: NodeJS.Timeout | undefined;
  const write = (): void => {
    try {
      writeFileSync(join(folder, FILE), `${reachable}\n`, { mode: 0o600 });
    } catch (error) {
      if (!retry) log(`${FILE} can't be written yet: ${messageOf(explained(error, folder))}`);
      retry = setTimeout(write, RETRY_MS).unref();
    }
  };
  write();
  return () => clearTimeout(retry);
}

/** Means something only while the folder is locked. Nothing, until its holder listens. */
export function addressIn(folder: string): string | undefined {
  try {
    return /^(.+)\n$/.exec(readFileSync(join(folder, FILE), 'utf8'))?.[1];
  } catch {
    return undefined;
  }
}

/** Tells one server's address from the next one's, which may read the same. */
export function addressStamp(folder: string): number | undefined {
  return statSync(join(folder, FILE), { throwIfNoEntry: false })?.mtimeMs;
}

export function forgetAddress(folder: string): void {
  rmSync(join(folder, FILE), { force: true });
}
