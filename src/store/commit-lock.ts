// When a process opens LMDB, it reads the number of the last commit, and then publishes it to all
// others. A commit that falls between the two is overwritten by the next. LMDB mended that as
// ITS#9496, but the copy in lmdb 3.5 has it still, so opening and committing take turns.
// The lock must stay on data.mdb, where every build looks for it. LMDB itself locks only lock.mdb.
import { closeSync, openSync } from 'node:fs';
import { BoardcastError } from '../protocol/errors.js';
import { type LockMode, tryLock, unlock } from './file-lock.js';
import { dataFileOf } from './folder.js';

const TIMEOUT_MS = 10_000;

/** Runs `open` while no process commits. */
export function betweenCommits<Opened>(folder: string, open: () => Opened): Opened {
  const descriptor = openSync(dataFileOf(folder), 'r');
  try {
    waitFor(descriptor, { shared: true }, 'a commit');
    return open();
  } finally {
    closeSync(descriptor);
  }
}

/** The writer's side. It is held from `begin` until as many calls of `end`. */
export class CommitLock {
  readonly #descriptor: number;
  #commits = 0;
  #isClosed = false;

  constructor(folder: string) {
    this.#descriptor = openSync(dataFileOf(folder), 'r+');
  }

  begin(): void {
    if (this.#isClosed) throw new Error('the store is closed');
    if (this.#commits === 0) waitFor(this.#descriptor, { shared: false }, 'a reader');
    this.#commits += 1;
  }

  end(): void {
    if (--this.#commits === 0 && !this.#isClosed) unlock(this.#descriptor);
  }

  close(): void {
    if (!this.#isClosed) closeSync(this.#descriptor);
    this.#isClosed = true;
  }
}

/** It blocks the thread: the wait is rare and short, and writes keep their order. */
function waitFor(descriptor: number, mode: LockMode, holder: string): void {
  for (let waitedMs = 0; !tryLock(descriptor, mode); waitedMs += 1) {
    if (waitedMs === TIMEOUT_MS) {
      throw new BoardcastError('unavailable', `${holder} has held the store for ${waitedMs} ms`);
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}
