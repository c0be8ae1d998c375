// Looks after the sessions of an MCP server while no hook fires.
import { watch } from 'node:fs';
import { AwakeClock } from '../common/awake-clock.js';
import { unique } from '../common/collections.js';
import { Deadlines } from '../common/deadlines.js';
import { ignore } from '../common/log.js';
import type { Worktree } from '../git/worktree.js';
import { TIMES } from '../protocol/limits.js';
import { type Clock, systemClock } from '../runtime/index.js';
import type { AgentContext } from './agent.js';
import type { LeaseKeeper } from './lease-keeper.js';

const RENEW_EVERY_MS = (TIMES.leaseSeconds * 1_000) / 3;
const RETRY_MS = 10_000;
/** Git writes the index before it moves the branch, and a rebase does both many times. */
const SETTLES_MS = 500;

/** Renews what they hold and follows their work, from now until `signal` aborts. */
export function keep(
  home: Worktree | undefined,
  served: () => AgentContext[],
  leases: LeaseKeeper,
  signal: AbortSignal,
  clock: Clock = systemClock,
): void {
  // After a sleep, a server on another machine has gone on counting.
  const timers: Deadlines<object> = new Deadlines(new AwakeClock(clock, () => after(0, renew)));
  signal.addEventListener('abort', () => timers.clear());
  let recorded: string | undefined;

  function after(delayMs: number, chore: () => Promise<void>): void {
    if (!signal.aborted) timers.after(chore, delayMs, () => void chore().catch(ignore));
  }

  async function renew(): Promise<void> {
    try {
      // A lease may be shorter than the time between these renewals, so each gets a timer too.
      for (const agent of served()) for (const claim of await agent.renew()) leases.adopt(claim);
      after(RENEW_EVERY_MS, renew);
    } catch {
      after(RETRY_MS, renew);
    }
  }

  /** Frees what a person has committed, and finishes what a person has merged. */
  async function followGit(): Promise<void> {
    for (const agent of served()) {
      for (const checkout of agent.checkouts()) await checkout.recheck('aside', checkout.edits);
      await agent.recordWork('edits');
    }
  }

  async function followHooks(): Promise<void> {
    const before = recorded;
    recorded = String(served().map(({ workMark }) => workMark));
    if (recorded !== before) await followGit();
  }

  after(0, renew);
  try {
    for (const folder of home ? unique([home.gitFolder, home.commonFolder]) : []) {
      watch(folder, { persistent: false, signal }, (_, name) => {
        if (/^(index|HEAD)(\.lock)?$/.test(name ?? 'index')) after(SETTLES_MS, followGit);
        if (name?.endsWith('-state.json')) after(0, followHooks);
      }).on('error', ignore);
    }
  } catch {
    // The system may be out of watches. The next renewal does the same.
  }
}
