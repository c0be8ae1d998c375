import { ROOT } from '../protocol/position.js';
import type { Random } from '../runtime/index.js';
import type { Decision, DecisionContext } from './decision.js';
import type { JournalRecord } from './entry.js';
import { makeId } from './ids.js';
import type { Project } from './project.js';

export function contextFor(
  project: Project,
  { nowMs, epoch }: Pick<DecisionContext, 'nowMs' | 'epoch'>,
  random: Random,
): DecisionContext {
  let offset = project.root.head.offset;
  let fence = project.fence.last;
  return {
    nowMs,
    epoch,
    newId: (prefix) => makeId(prefix, ++offset, random),
    // Following the clock makes a fence grow across a restore from an older backup too.
    newFence: () => (fence = Math.max(fence + 1, nowMs * 1000)),
  };
}

/** Gives a decision's events their offsets. */
export function recordsOf(
  project: Project,
  { events = [], log = ROOT, records = [] }: Decision<unknown>,
  tsMs: number,
): JournalRecord[] {
  if (events.length === 0) return [...records];
  const { offset, tx } = project.log(log).head;
  const numbered = events.map((event, index) => ({
    offset: offset + 1 + index,
    tx: tx + 1,
    tsMs,
    ...event,
  }));
  return [{ type: 'events', log, events: numbered }, ...records];
}
