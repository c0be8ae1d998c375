import type { Claim, Waiting } from '../../client/index.js';
import { getOrCreate, MultiMap } from '../../common/collections.js';
import { PathIndex } from '../../paths/path-index.js';
import { oldestRowFirst } from '../../protocol/ids.js';

type Hold = Claim | Waiting;

/** Who waits for each claim, by the claim's id, first in line first. */
export type Queues = ReadonlyMap<string, Waiting[]>;

export function heldBy({ locks, paths, files }: Hold): string[] {
  return [...locks, ...paths, ...files];
}

/**
 * A waiter names the agents in its way, but not which of their claims. One that stands only behind
 * other waiters is counted for the claims that they wait for.
 */
export function queuesOf(claims: readonly Claim[], waiting: readonly Waiting[]): Queues {
  const inTheWay = new Set(waiting.flatMap(({ behind }) => behind));
  const held = new HoldIndex(claims.filter(({ agent }) => inTheWay.has(agent)));
  const ahead = new HoldIndex<Waiting>([]);
  const causes = new Map<Waiting, Claim[]>();
  const queues = new Map<string, Waiting[]>();

  for (const waiter of waiting.toSorted(oldestRowFirst)) {
    let cause = held.blocking(waiter);
    if (cause.length === 0) {
      cause = [...new Set(ahead.blocking(waiter).flatMap((other) => causes.get(other) ?? []))];
    }
    causes.set(waiter, cause);
    ahead.add(waiter);
    for (const { id } of cause) getOrCreate(queues, id, () => []).push(waiter);
  }
  return queues;
}

class HoldIndex<Row extends Hold> {
  readonly #byArea = new PathIndex<Row>();
  readonly #byLock = new MultiMap<string, Row>();

  constructor(rows: readonly Row[]) {
    for (const row of rows) this.add(row);
  }

  add(row: Row): void {
    this.#byArea.set(row, row);
    for (const lock of row.locks) this.#byLock.add(lock, row);
  }

  blocking(waiter: Waiting): Row[] {
    const onPaths = [...this.#byArea.meeting(waiter)].filter(({ agent }) => agent !== waiter.agent);
    const onLocks = waiter.locks.flatMap((lock) => [...this.#byLock.get(lock)]);
    const behind = new Set(waiter.behind);
    return [...new Set([...onPaths, ...onLocks])].filter(({ agent }) => behind.has(agent));
  }
}
