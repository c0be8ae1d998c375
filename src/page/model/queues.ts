import type { Claim, Queued } from '../../client/index.js';
import { getOrCreate, unique } from '../../common/collections.js';
import { type Hold, HoldIndex } from '../../paths/hold-index.js';
import { type Holds, holdsOf } from '../../paths/places.js';
import { oldestRowFirst } from '../../protocol/names.js';

/** Who waits for one claim, first in line first. */
export interface Queue {
  waiters: Queued[];
  /** By the path or lock of the claim that is in their way. */
  byName: Map<string, Queued[]>;
}

export interface Queues {
  byClaim: ReadonlyMap<string, Queue>;
  holds: Holds;
}

/** One path or lock of a claim. */
type Part = Hold & { id: string; claim: string; name: string };

export function heldBy({ locks, paths, files }: Omit<Hold, 'mode'>): string[] {
  return [...locks, ...paths, ...files];
}

export function agentsOf(waiters: readonly Queued[] = []): string[] {
  return unique(waiters.map(({ agent }) => agent));
}

/** A waiter that stands only behind other waiters is counted for what they wait for. */
export function queuesOf(claims: Claim[], queue: Queued[] = []): Queues {
  const holds = holdsOf({ claims, queue });
  const waitedFor = unique(queue.flatMap((waiter) => holds.claims.rivalsOf(waiter)));
  const parts = new HoldIndex(waitedFor.flatMap(partsOf));
  const causes = new Map<Queued, Part[]>();
  const byClaim = new Map<string, Queue>();

  for (const waiter of queue.toSorted(oldestRowFirst)) {
    let cause = parts.rivalsOf(waiter);
    if (cause.length === 0) {
      const ahead = holds.queue.rivalsOf(waiter, waiter.id);
      cause = unique(ahead.flatMap((other) => causes.get(other) ?? []));
    }
    causes.set(waiter, cause);
    for (const { claim, name } of cause) {
      const { waiters, byName } = getOrCreate(byClaim, claim, (): Queue => ({
        waiters: [],
        byName: new Map(),
      }));
      if (waiters.at(-1) !== waiter) waiters.push(waiter);
      getOrCreate(byName, name, () => []).push(waiter);
    }
  }
  return { byClaim, holds };
}

function partsOf(claim: Claim): Part[] {
  const { id, agent, mode } = claim;
  const none = { agent, mode, claim: id, paths: [], files: [], locks: [] };
  return (['locks', 'paths', 'files'] as const).flatMap((list) =>
    claim[list].map((name, at) => ({ ...none, id: `${id} ${list} ${at}`, name, [list]: [name] })),
  );
}
