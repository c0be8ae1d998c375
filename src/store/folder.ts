// A data folder: its files, who holds it, and whether it has room.
import {
  chmodSync,
  closeSync,
  copyFileSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { log } from '../common/log.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { tryLock } from './file-lock.js';
import { FORMAT } from './layout.js';
import { damage } from './tables.js';

/** It is read before LMDB is opened, so a store of another format is refused untouched. */
const FORMAT_FILE = 'format.json';
/** Where the server that holds the folder listens, for commands that are given only the folder. */
const ADDRESS_FILE = 'server.url';
const ADDRESS_RETRY_MS = 500;
const SCRATCH_PREFIX = 'scratch.';
const SCRATCH_NAME = /^scratch\.[\da-f-]{36}$/;
/** More than an empty store takes. */
const ROOM_BYTES = 256 * 1024;
const NO_ROOM = ['ENOSPC', 'EDQUOT'];
const OWN_FILE =
  /^((data|lock)\.mdb|format\.json(\.new)?|server\.(lock|url|host)|owner\.(token|[\da-f]{64}))$/;
/** These are private from the moment that they are made. */
const OWN_SIDELINE = /^(scratch\.[\da-f-]{36}|replaced-[\d-]{11}\w{6})$/;
/** What a file system, or the Finder, leaves in any folder. */
const SYSTEM_FILES = ['lost+found', '.DS_Store'];

export function dataFileOf(folder: string): string {
  return join(folder, 'data.mdb');
}

/** LMDB's table of readers. */
export function readersFileOf(folder: string): string {
  return join(folder, 'lock.mdb');
}

export function lockFileOf(folder: string): string {
  return join(folder, 'server.lock');
}

/** Holds the secret of a token, for the commands of the folder's owner. */
export function ownerTokenFileOf(folder: string): string {
  return join(folder, 'owner.token');
}

export function isFolderLocked(folder: string): boolean {
  // Unlike `existsSync`, this doesn't take a folder that is closed to us for an empty one.
  if (!statSync(lockFileOf(folder), { throwIfNoEntry: false })) return false;
  const descriptor = openSync(lockFileOf(folder), 'r');
  try {
    return !tryLock(descriptor, { shared: true });
  } finally {
    closeSync(descriptor);
  }
}

/** Keeps other servers out of the data folder until it is released, or the process ends. */
export function lockFolder(folder: string): () => void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const descriptor = openSync(lockFileOf(folder), 'a', 0o600);
  if (tryLock(descriptor, { shared: false })) {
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

/** A server on a full disk still serves reads, so it tries again until the result is called. */
export function publishAddress(folder: string, url: string): () => void {
  const reachable = url.replace('//0.0.0.0:', '//127.0.0.1:').replace('//[::]:', '//[::1]:');
  let retry: NodeJS.Timeout | undefined;
  const write = (): void => {
    try {
      writeFileSync(join(folder, ADDRESS_FILE), `${reachable}\n`, { mode: 0o600 });
    } catch (error) {
      if (!retry)
        log(`${ADDRESS_FILE} can't be written yet: ${messageOf(explained(error, folder))}`);
      retry = setTimeout(write, ADDRESS_RETRY_MS).unref();
    }
  };
  write();
  return () => clearTimeout(retry);
}

/** Means something only while the folder is locked. Nothing, until its holder listens. */
export function addressIn(folder: string): string | undefined {
  try {
    return /^(.+)\n$/.exec(readFileSync(join(folder, ADDRESS_FILE), 'utf8'))?.[1];
  } catch {
    return undefined;
  }
}

/** Tells one server's address from the next one's, which may read the same. */
export function addressStamp(folder: string): number | undefined {
  return statSync(join(folder, ADDRESS_FILE), { throwIfNoEntry: false })?.mtimeMs;
}

function forgetAddress(folder: string): void {
  rmSync(join(folder, ADDRESS_FILE), { force: true });
}

/** Whether the folder holds a store. One that this build can't read is refused. */
export function hasStore(folder: string): boolean {
  const format = formatOf(folder);
  if (format === undefined) return existsSync(dataFileOf(folder));
  if (format <= FORMAT) return true;
  const message = `the store in ${folder} has format ${format}, and this build reads up to ${FORMAT}`;
  throw new BoardcastError('unavailable', message);
}

/** Nothing, if the folder is not marked as a store. */
export function formatOf(folder: string): number | undefined {
  if (!isMarked(folder)) return undefined;
  const file = join(folder, FORMAT_FILE);
  const format = /"format":\s*(\d+)/.exec(readFileSync(file, 'utf8'))?.[1];
  if (format === undefined) throw damage(`${file} is unreadable`);
  return Number(format);
}

/** Whether it holds a store of any format, in any state. */
export function hasStoreFiles(folder: string): boolean {
  return isMarked(folder) || existsSync(dataFileOf(folder));
}

function isMarked(folder: string): boolean {
  return existsSync(join(folder, FORMAT_FILE));
}

export function markAsStore(folder: string): void {
  const file = join(folder, FORMAT_FILE);
  try {
    writeFileSync(`${file}.new`, `{ "format": ${FORMAT} }\n`, { mode: 0o600, flush: true });
  } catch (error) {
    throw explained(error, folder);
  }
  renameSync(`${file}.new`, file);
  syncFolder(folder);
}

/** A new name for something unfinished. The next start deletes whatever is left under one. */
export function scratchPath(folder: string): string {
  return join(folder, SCRATCH_PREFIX + crypto.randomUUID());
}

export function clearScratch(folder: string): void {
  for (const name of readdirSync(folder)) {
    if (SCRATCH_NAME.test(name)) rmSync(join(folder, name), { recursive: true, force: true });
  }
}

/** Moves a closed store into a folder that has no data file. */
export function install(built: string, folder: string): void {
  rmSync(readersFileOf(folder), { force: true });
  renameSync(dataFileOf(built), dataFileOf(folder));
  syncFolder(folder);
}

/** The mark stays, so a crash at this point leaves a refusal to start, and not an empty board. */
export function setAside(folder: string): string {
  const aside = mkdtempSync(join(folder, `replaced-${new Date().toISOString().slice(0, 10)}-`));
  if (isMarked(folder)) copyFileSync(join(folder, FORMAT_FILE), join(aside, FORMAT_FILE));
  else markAsStore(folder);
  if (existsSync(dataFileOf(folder))) renameSync(dataFileOf(folder), dataFileOf(aside));
  syncFolder(aside);
  return aside;
}

/** A file's new name survives a power cut only once its folder is synced. */
export function syncFolder(folder: string): void {
  const descriptor = openSync(folder, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export function requireRoom(folder: string): void {
  if (isFull(folder)) throw diskFull(folder);
}

/** LMDB calls the short write of a full disk an input/output error, so the disk itself is asked. */
export function explained(error: unknown, folder: string): unknown {
  return isNoRoom(error) || (!(error instanceof BoardcastError) && isFull(folder))
    ? diskFull(folder)
    : error;
}

/** By trying, since the count of free blocks knows nothing of a quota. */
function isFull(folder: string): boolean {
  const probe = scratchPath(folder);
  try {
    writeFileSync(probe, Buffer.alloc(ROOM_BYTES), { mode: 0o600 });
    return false;
  } catch (error) {
    return isNoRoom(error);
  } finally {
    if (existsSync(probe)) rmSync(probe);
  }
}

function isNoRoom(error: unknown): boolean {
  return NO_ROOM.includes((error as NodeJS.ErrnoException).code ?? '');
}

function diskFull(folder: string): BoardcastError {
  return new BoardcastError('unavailable', `the disk is full: there is no room in ${folder}`);
}

/**
 * Closes the store's files to other users, as after a copy that lost their modes. The folder is
 * closed too unless it holds something else: one that was named by mistake may be `/tmp`.
 */
export function makePrivate(folder: string): void {
  const names = readdirSync(folder).filter(
    (name) => !SYSTEM_FILES.includes(name) && !OWN_SIDELINE.test(name),
  );
  const own = names.filter((name) => OWN_FILE.test(name));
  if (own.length === names.length) restrict(folder, 0o700);
  for (const name of own) restrict(join(folder, name), 0o600);
}

function restrict(path: string, mode: number): void {
  try {
    chmodSync(path, mode);
  } catch (error) {
    // A container's volume may belong to another user, and an owner's proof may be gone by now.
    if (!['EPERM', 'ENOENT'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}
