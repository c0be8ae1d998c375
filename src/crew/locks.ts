// What the crews of one machine must not share. A file's lock ends with its holder, however that ends.
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { defaultDataFolder } from '../hook/identity.js';
import { tryLock } from '../store/file-lock.js';

export type Unlock = () => void;

const RETRY_MS = 50;
/** Below the ports that systems hand out by themselves. */
const PORTS = { first: 20_000, last: 32_000, each: 20 };

export function lockIfFree(file: string): Unlock | undefined {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const descriptor = openSync(file, 'a', 0o600);
  if (tryLock(descriptor, { shared: false })) return () => closeSync(descriptor);
  closeSync(descriptor);
  return undefined;
}

export async function lock(file: string, signal: AbortSignal): Promise<Unlock> {
  for (; ; await sleep(RETRY_MS, undefined, { signal })) {
    const unlock = lockIfFree(file);
    if (unlock) return unlock;
  }
}

/** A range that no other agent of this user's crews has, in any repository. */
export function reservePorts(): { first: number; last: number; unlock: Unlock } {
  for (let first = PORTS.first; first < PORTS.last; first += PORTS.each) {
    const unlock = lockIfFree(join(defaultDataFolder(), 'worktrees', 'ports', String(first)));
    if (unlock) return { first, last: first + PORTS.each - 1, unlock };
  }
  throw new Error('every range of ports is taken by another agent');
}
