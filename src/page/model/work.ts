// Where a ticket's work stands, in words.
import { isOpen, needsPerson, shortCommit } from '../../domain/landings/landing.js';
import { oldestRowFirst } from '../../protocol/names.js';
import type { Attempt, Landing, Ticket } from '../../protocol/rows.js';

export interface Badge {
  words: string;
  tone: 'plain' | 'accent' | 'good' | 'warn' | 'bad';
}

export const WHY_BACK: Record<Attempt['cause'], string> = {
  conflict: 'Conflict',
  check: 'Check failed',
  changes: 'Changes asked',
  missing: 'Commit missing',
  abandoned: 'Abandoned',
  returned: 'Given back',
};

export function badgeOfLanding(landing: Landing): Badge {
  if (needsPerson(landing)) return { words: 'Paused', tone: 'bad' };
  if (landing.state === 'queued' && landing.cause === 'approval')
    return { words: 'Needs approval', tone: 'warn' };
  const badges: Record<Landing['state'], Badge> = {
    queued: { words: 'Waiting', tone: 'plain' },
    checking: { words: 'Checking', tone: 'accent' },
    landed: { words: 'Landed', tone: 'good' },
    returned: { words: 'Handed back', tone: 'bad' },
    withdrawn: { words: 'Withdrawn', tone: 'plain' },
  };
  return badges[landing.state];
}

/** Only git's word makes a ticket landed. `landing` is its open one. */
export function badgeOfWork({ status, work }: Ticket, landing?: Landing): Badge | undefined {
  if (work?.landedAs) return { words: `Landed as ${shortCommit(work.landedAs)}`, tone: 'good' };
  if (status === 'done' && work) return { words: 'Marked done, not on main', tone: 'bad' };
  if (status === 'done') return { words: 'Marked done, no commit', tone: 'plain' };
  if (landing) {
    const { words, tone } = badgeOfLanding(landing);
    return { words: `In the queue: ${words.toLowerCase()}`, tone };
  }
  return work && { words: work.branch, tone: work.conflicts?.length ? 'warn' : 'plain' };
}

/** What is being checked, then who waits in their order, then the latest that ended. */
export function queueOrder(open: readonly Landing[], ended: readonly Landing[]): Landing[] {
  const done = new Set(ended.map(({ id }) => id));
  const isChecked = ({ state }: Landing): number => Number(state === 'checking');
  return [
    ...open
      .filter(({ id }) => !done.has(id))
      .sort((left, right) => isChecked(right) - isChecked(left) || oldestRowFirst(left, right)),
    ...ended.filter((it) => !isOpen(it)).sort((a, b) => b.updatedAtMs - a.updatedAtMs),
  ];
}
