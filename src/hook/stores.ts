// Which of this user's data folders is behind a local server, and the owner's token that lies there.
import { join } from 'node:path';
import { jsonOrNothing } from '../client/refusal.js';
import { textOf, type Worktree } from '../git/worktree.js';
import { DEFAULT_PORT, isLoopback } from '../protocol/routes.js';
import { addressIn, isFolderLocked, ownerTokenFileOf } from '../store/folder.js';

/** The data folder behind each port: `null` for a server on one that is not known, or a tunnel. */
export type Stores = Record<string, string | null | undefined>;

export function storesFileOf({ commonFolder }: Worktree): string {
  return join(commonFolder, 'boardcast-stores.json');
}

export function storesIn(file: string | undefined): Stores {
  return (jsonOrNothing((file && textOf(file)) ?? '') as Stores | undefined) ?? {};
}

export function isLocal({ protocol, hostname, pathname }: URL): boolean {
  return protocol === 'http:' && isLoopback(hostname) && pathname === '/';
}

/** A server that was killed has left its address behind, but not its lock. */
export function isServedFrom(folder: string, url: URL): boolean {
  const address = isLocal(url) && addressIn(folder);
  return !!address && new URL(address).port === url.port && isFolderLocked(folder);
}

/** Only while that folder's server has the port: any user of the machine may take a free one. */
export function ownerToken(
  address: string | undefined,
  worktree: Worktree | undefined,
  usualFolder: string,
): string | undefined {
  const url = new URL(address ?? `http://127.0.0.1:${DEFAULT_PORT}`);
  for (const folder of [storesIn(worktree && storesFileOf(worktree))[url.port], usualFolder]) {
    const token = folder && textOf(ownerTokenFileOf(folder));
    if (token && isServedFrom(folder, url) && isSameHost(folder, url)) return token;
  }
  return undefined;
}

/** Somebody else can listen on the same port of `::1`, which `localhost` may mean. */
export function isSameHost(folder: string, { hostname }: URL): boolean {
  return new URL(addressIn(folder) ?? 'http://none').hostname === hostname;
}
