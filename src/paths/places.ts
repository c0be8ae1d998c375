// Where each waiter stands, which the brief form of the blackboard leaves to its reader.
import { unique } from '../common/collections.js';
import type { Blackboard, Claim, Queued, Waiting } from '../protocol/rows.js';
import { HoldIndex } from './hold-index.js';

/** Naming all who wait ahead would make a queue as large as its square. */
const NEAREST = 10;

export interface Holds {
  claims: HoldIndex<Claim>;
  queue: HoldIndex<Queued>;
}

/** Of the claims, only those that somebody waits for. */
export function holdsOf({ claims, queue = [] }: Pick<Blackboard, 'claims' | 'queue'>): Holds {
  const waiters = new HoldIndex(queue);
  const waitedFor = queue.length > 0 ? claims.filter((claim) => waiters.lastRivalOf(claim)) : [];
  return { claims: new HoldIndex(waitedFor), queue: waiters };
}

export function waitingRow({ claims, queue }: Holds, waiter: Queued): Waiting {
  const { id, agent, paths, files, locks } = waiter;
  const ahead = queue.rivalsOf(waiter, id);
  const inTheWay = [...claims.rivalsOf(waiter), ...ahead.slice(-NEAREST)];
  const behind = unique(inTheWay.map((row) => row.agent));
  return { id, agent, paths, files, locks, position: ahead.length + 1, behind };
}

/** The full form of a blackboard that may be in the brief one. */
export function inFull({ queue, ...board }: Blackboard): Blackboard {
  if (!queue) return board;
  const holds = holdsOf({ claims: board.claims, queue });
  return { ...board, waiting: queue.map((waiter) => waitingRow(holds, waiter)) };
}
