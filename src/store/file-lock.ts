// A lock belongs to its descriptor, so it parts threads too, and ends when its holder does.
import { createRequire } from 'node:module';
import { BoardcastError, messageOf } from '../protocol/errors.js';

interface Addon {
  tryLock: (descriptor: number, offset: number, bytes: number, mode: LockMode) => boolean;
  unlock: (descriptor: number, offset: number, bytes: number) => void;
}

export interface LockMode {
  shared: boolean;
}

/** Its offset and length. It is the only range that macOS locks. */
const WHOLE_FILE = [0, 0] as const;

let addon: Addon | undefined;

export function tryLock(descriptor: number, mode: LockMode): boolean {
  return loaded().tryLock(descriptor, ...WHOLE_FILE, mode);
}

export function unlock(descriptor: number): void {
  loaded().unlock(descriptor, ...WHOLE_FILE);
}

/** Loaded late, so that commands which only call a server work where it has no build. */
function loaded(): Addon {
  try {
    return (addon ??= createRequire(import.meta.url)('fs-native-extensions') as Addon);
  } catch (error) {
    const system = `${process.platform}-${process.arch}`;
    const cause = messageOf(error).includes(`${system}-musl`)
      ? 'has no build for musl, the C library of Alpine. Use a system with glibc, such as the image node:22-slim'
      : `could not be loaded on ${system}: ${messageOf(error).split('\n')[0]}`;
    const message = `a data folder needs file locks, and fs-native-extensions ${cause}`;
    throw new BoardcastError('unavailable', message);
  }
}
