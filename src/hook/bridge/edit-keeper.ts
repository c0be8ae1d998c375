import { type FSWatcher, watch } from 'node:fs';
import type { BoardcastClient } from '../../client/index.js';
import { AwakeClock } from '../../common/awake-clock.js';
import { unique } from '../../common/collections.js';
import { Deadlines } from '../../common/deadlines.js';
import { ignore } from '../../common/log.js';
import { TIMES } from '../../protocol/limits.js';
import { type Clock, systemClock } from '../../runtime/index.js';
import { Checkout } from '../checkout.js';
import { type Worktree, worktreeAt } from '../../git/worktree.js';
import { areKin } from '../sessions.js';
import { readState } from '../state.js';

const RENEW_EVERY_MS = (TIMES.leaseSeconds * 1_000) / 3;
const RETRY_MS = 10_000;
/** Git writes the index before it moves the branch, and a rebase does both many times. */
const GIT_SETTLES_MS = 500;

/**
 * Looks after a session's edits while no hook fires: it renews the claims on dirty files as long as
 * the session lives, and frees those that a person commits or restores.
 */
export class EditKeeper {
  readonly #home: Worktree;
  readonly #agent: string;
  readonly #boardOf: (worktree: Worktree) => BoardcastClient;
  readonly #timers: Deadlines<'renew' | 'free'>;
  readonly #watcher: FSWatcher | undefined;
  #isStopped = false;

  constructor(
    home: Worktree,
    agent: string,
    boardOf: (worktree: Worktree) => BoardcastClient,
    clock: Clock = systemClock,
  ) {
    this.#home = home;
    this.#agent = agent;
    this.#boardOf = boardOf;
    // After a sleep, a server on another machine has gone on counting.
    this.#timers = new Deadlines(new AwakeClock(clock, () => this.#renewAfter(0)));
    this.#renewAfter(RENEW_EVERY_MS);
    try {
      this.#watcher = watch(home.gitFolder, { persistent: false }, (_, name) => {
        if (/^(index|HEAD)(\.lock)?$/.test(name ?? 'index')) this.#freeSoon();
      }).on('error', ignore);
    } catch {
      // The system may be out of watches. The next renewal frees them too.
    }
  }

  stop(): void {
    this.#isStopped = true;
    this.#watcher?.close();
    this.#timers.clear();
  }

  #freeSoon(): void {
    const free = (): void => void this.#each((checkout) => checkout.freeClean());
    this.#timers.after('free', GIT_SETTLES_MS, free);
  }

  #renewAfter(delayMs: number): void {
    if (this.#isStopped) return;
    this.#timers.after('renew', delayMs, () => {
      void this.#each((checkout) => checkout.hold()).then((isDone) =>
        this.#renewAfter(isDone ? RENEW_EVERY_MS : RETRY_MS),
      );
    });
  }

  /** Whether it worked in every worktree that the session has edited. */
  async #each(work: (checkout: Checkout) => Promise<void>): Promise<boolean> {
    const { sessions, edits } = readState(this.#home);
    const roots = unique([
      ...sessions.flatMap((session) => (session.agent === this.#agent ? session.roots : [])),
      ...edits.flatMap(({ agent, root }) => (areKin(agent, this.#agent) ? root : [])),
    ]);
    let isDone = true;
    for (const root of roots) {
      try {
        const worktree = worktreeAt(root);
        if (worktree?.root === root) await work(new Checkout(this.#boardOf(worktree), worktree));
      } catch {
        isDone = false;
      }
    }
    return isDone;
  }
}
