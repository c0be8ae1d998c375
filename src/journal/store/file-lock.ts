import { createRequire } from 'node:module';

interface FileLocks {
  tryLock: (
    descriptor: number,
    offset?: number,
    bytes?: number,
    mode?: { shared: boolean },
  ) => boolean;
  unlock: (descriptor: number, offset: number, bytes: number) => void;
}

/** A lock belongs to its descriptor, so it parts threads too, and ends when its holder does. */
export const { tryLock, unlock } = createRequire(import.meta.url)(
  'fs-native-extensions',
) as FileLocks;
