import type { Claim, Queued, Waiting } from '../../client/index.js';
import { getOrCreate, unique } from '../../common/collections.js';
import { holdsOf } from '../../paths/places.js';
import { oldestRowFirst } from '../../protocol/ids.js';

/** Who waits for each claim, by the claim's id, first in line first. */
export type Queues = ReadonlyMap<string, Queued[]>;

export function heldBy({ locks, paths, files }: Claim | Waiting): string[] {
  return [...locks, ...paths, ...files];
}

/** A waiter that stands only behind other waiters is counted for the claims that they wait for. */
export function queuesOf(claims: Claim[], queue: Queued[] = []): Queues {
  const holds = holdsOf({ claims, queue });
  const causes = new Map<Queued, Claim[]>();
  const queues = new Map<string, Queued[]>();

  for (const waiter of queue.toSorted(oldestRowFirst)) {
    let cause = holds.claims.rivalsOf(waiter);
    if (cause.length === 0) {
      const ahead = holds.queue.rivalsOf(waiter, waiter.id);
      cause = unique(ahead.flatMap((other) => causes.get(other) ?? []));
    }
    causes.set(waiter, cause);
    for (const { id } of cause) getOrCreate(queues, id, () => []).push(waiter);
  }
  return queues;
}
