import { type FSWatcher, watch } from 'node:fs';
import { AwakeClock } from '../common/awake-clock.js';
import { unique } from '../common/collections.js';
import { Deadlines } from '../common/deadlines.js';
import { ignore } from '../common/log.js';
import type { Worktree } from '../git/worktree.js';
import { TIMES } from '../protocol/limits.js';
import { type Clock, systemClock } from '../runtime/index.js';

const RENEW_EVERY_MS = (TIMES.leaseSeconds * 1_000) / 3;
const RETRY_MS = 10_000;
/** Git writes the index before it moves the branch, and a rebase does both many times. */
const SETTLES_MS = 500;

export interface Chores {
  renew(): Promise<unknown>;
  /** Somebody may have committed. */
  onGit(): Promise<unknown>;
  /** A hook has noted something, such as an edit or another conversation. */
  onState(): Promise<unknown>;
}

/** Says when to look after a session while no hook fires. */
export class Keeper {
  readonly #chores: Chores;
  readonly #timers: Deadlines<keyof Chores>;
  readonly #watchers: FSWatcher[] = [];
  #isStopped = false;

  constructor(home: Worktree | undefined, chores: Chores, clock: Clock = systemClock) {
    this.#chores = chores;
    // After a sleep, a server on another machine has gone on counting.
    this.#timers = new Deadlines(new AwakeClock(clock, () => this.renewAfter(0)));
    const onChange = (_: string, name: string | null): void => {
      if (/^(index|HEAD)(\.lock)?$/.test(name ?? 'index')) {
        this.#timers.after('onGit', SETTLES_MS, () => void chores.onGit().catch(ignore));
      }
      if (name?.endsWith('-state.json')) {
        this.#timers.after('onState', 0, () => void chores.onState().catch(ignore));
      }
    };
    try {
      for (const folder of home ? unique([home.gitFolder, home.commonFolder]) : []) {
        this.#watchers.push(watch(folder, { persistent: false }, onChange).on('error', ignore));
      }
    } catch {
      // The system may be out of watches. The next renewal does the same.
    }
  }

  renewAfter(delayMs: number): void {
    if (this.#isStopped) return;
    this.#timers.after('renew', delayMs, () => {
      this.#chores.renew().then(
        () => this.renewAfter(RENEW_EVERY_MS),
        () => this.renewAfter(RETRY_MS),
      );
    });
  }

  stop(): void {
    this.#isStopped = true;
    for (const watcher of this.#watchers) watcher.close();
    this.#timers.clear();
  }
}
