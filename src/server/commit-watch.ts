// LMDB syncs on a thread of its own, so the journal keeps turning while its disk hangs, and the
// runtime's watchdog sees nothing. This one looks at the commit that is under way.
import type { Counters } from '../contracts/counters.js';
import { type Cancel, every, systemClock } from '../runtime/index.js';

const STUCK_MS = 30_000;
const LOOKS = 30;

export interface CommitWatch {
  /** Resolves, with the cause to report, if one commit has been under way for too long. */
  stuck: Promise<Error>;
  cancel: Cancel;
}

/** It counts its looks and not the time, so a suspended process is held against nobody. */
export function watchCommits(counters: Counters, stuckMs = STUCK_MS): CommitWatch {
  const lookMs = stuckMs / LOOKS;
  let [seen, stillLooks] = [0, 0];
  let onStuck: (cause: Error) => void;
  const cancel = every(systemClock, lookMs, () => {
    const commit = counters.get('commit.number');
    stillLooks = commit !== 0 && commit === seen ? stillLooks + 1 : 0;
    seen = commit;
    counters.set('commit.stillMs', stillLooks * lookMs);
    if (stillLooks < LOOKS) return;
    onStuck(
      new Error(`the store is stuck: a commit has not reached the disk in ${stuckMs / 1000} s`),
    );
  });
  return { stuck: new Promise((resolve) => (onStuck = resolve)), cancel };
}
