import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { BoardcastError } from '../protocol/errors.js';

/** A load needs one at a time. The rest are for what other threads open meanwhile. */
const SPARE_DESCRIPTORS = 16;

/**
 * Loads code at its first use. It doesn't even try while descriptors are short, since that failure
 * would last: a module that threw stays failed, and Node 20 remembers a package that it couldn't
 * read as missing.
 */
export function lazily<Loaded>(load: () => Promise<Loaded>): () => Promise<Loaded> {
  let loading: Promise<Loaded> | undefined;
  return async () => {
    if (!loading) requireSpareDescriptors();
    try {
      return await (loading ??= load());
    } catch (error) {
      loading = undefined;
      throw error;
    }
  };
}

export function requireSpareDescriptors(): void {
  const spare: number[] = [];
  try {
    while (spare.length < SPARE_DESCRIPTORS) spare.push(openSync(devNull, 'r'));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'EMFILE' && code !== 'ENFILE') return;
    throw new BoardcastError('unavailable', `too many files and sockets are open (${code})`);
  } finally {
    for (const descriptor of spare) closeSync(descriptor);
  }
}
