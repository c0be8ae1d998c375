import type { Blackboard, Claim, Overlap, Queued } from '../../client/index.js';
import { getOrCreate, unique } from '../../common/collections.js';
import type { OpenHandover, OpenReview } from '../../protocol/rows.js';
import type { Queues } from './queues.js';

export type Need = {
  /** The agents that can't go on until it is dealt with. */
  waiters: string[];
  isForMe: boolean;
} & (
  | { kind: 'review'; row: OpenReview }
  | { kind: 'handover'; row: OpenHandover }
  | { kind: 'queue'; row: Claim }
  | { kind: 'overlap'; row: Overlap }
);

/** What needs a person: where most wait first, and among equals what was asked of `me`. */
export function needsOf(board: Blackboard, queues: Queues, me: string | undefined): Need[] {
  const queued = board.claims.filter(({ id }) => queues.has(id));
  const queueOf = ({ id }: Claim): string[] => agentsOf(queues.get(id) ?? []);
  const behindTicket = new Map<string | undefined, string[]>();
  for (const claim of queued) {
    if (claim.ticket) getOrCreate(behindTicket, claim.ticket, () => []).push(...queueOf(claim));
  }
  const request = (row: OpenReview | OpenHandover, asked?: string): Omit<Need, 'kind' | 'row'> => ({
    waiters: unique([row.agent, ...(behindTicket.get(row.ticket) ?? [])]),
    isForMe: asked !== undefined && asked === me,
  });

  return [
    ...board.reviews.map((row): Need => ({ kind: 'review', row, ...request(row, row.reviewer) })),
    ...board.handovers.map((row): Need => ({ kind: 'handover', row, ...request(row, row.to) })),
    ...queued.map((row): Need => ({ kind: 'queue', row, waiters: queueOf(row), isForMe: false })),
    ...board.overlaps.map((row): Need => ({ kind: 'overlap', row, waiters: [], isForMe: false })),
  ].sort(
    (left, right) =>
      right.waiters.length - left.waiters.length || Number(right.isForMe) - Number(left.isForMe),
  );
}

export function agentsOf(queue: readonly Queued[]): string[] {
  return unique(queue.map(({ agent }) => agent));
}
