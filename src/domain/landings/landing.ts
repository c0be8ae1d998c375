// What the rules and the clients both know of a landing. It loads no schema.
import type { Claim, Landing, Ticket } from '../../protocol/rows.js';

export const HASH = /^[0-9a-f]{7,64}$/;

/** Whoever holds it works that clone's queue. */
export function queueLock(clone: string): string {
  return `land:${clone}`;
}

export function isOpen({ state }: Pick<Landing, 'state'>): boolean {
  return state === 'queued' || state === 'checking';
}

export function needsPerson({ state, cause }: Landing): boolean {
  return state === 'queued' && (cause === 'paused' || cause === 'checkout');
}

/** A landing that names no clone is for any clone's worker. */
export function workerOf(
  { clone }: Pick<Landing, 'clone'>,
  claims: Iterable<Claim>,
): string | undefined {
  const isIts = (lock: string): boolean =>
    clone === undefined ? lock.startsWith(queueLock('')) : lock === queueLock(clone);
  for (const { agent, locks } of claims) if (locks.some(isIts)) return agent;
  return undefined;
}

export function hasUnlandedWork({ work }: Pick<Ticket, 'work'>): boolean {
  return work !== undefined && work.landedAs === undefined;
}

/** As git has it: seven or more hex digits may stand for the hash that they begin. */
export function isSameCommit(left: string, right: string): boolean {
  const areHashes = [left, right].every((commit) => HASH.test(commit));
  return left === right || (areHashes && (left.startsWith(right) || right.startsWith(left)));
}

export function shortCommit(commit: string): string {
  return commit.slice(0, 7);
}

export const NO_WORKER =
  'nobody works the queue; run `boardcast land` in the clone, or keep `boardcast land --serve` running';
