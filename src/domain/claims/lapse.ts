// What the journal decides by itself, because time has passed.
import type { Claim } from '../../protocol/rows.js';
import {
  type Decide,
  type DecisionContext,
  type NewEvent,
  rowEvent,
} from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { giveBack } from '../tickets/revise.js';
import type { Waiter } from './folds.js';
import { graceMsOf } from './lease.js';

/** Ends a claim, which returns an agent's ticket, or a place in the queue. */
export function expiry(
  project: Project,
  row: Claim | Waiter,
  context: DecisionContext,
): NewEvent[] {
  if (!('fence' in row)) return [rowEvent('wait.left', row.agent, row)];
  return [
    rowEvent('claim.expired', row.agent, row, [row.agent]),
    ...giveBack(project, row, { by: row.agent, isAbandoned: true }, context),
  ];
}

export function extension(row: Claim | Waiter, expiresAtMs: number): NewEvent[] {
  const extended = { ...row, expiresAtMs };
  return [rowEvent('fence' in row ? 'claim.extended' : 'wait.continued', row.agent, extended)];
}

/** Nobody could renew while the journal was away, so each holder gets time to. */
export function grace(id: string): Decide<void> {
  return (project, { nowMs }) => {
    const claim = project.claims.get(id);
    if (!claim || claim.expiresAtMs >= nowMs + graceMsOf(claim)) return { answer: undefined };
    return { answer: undefined, events: extension(claim, nowMs + graceMsOf(claim)) };
  };
}

export function leaveQueue(id: string): Decide<void> {
  return (project) => {
    const waiter = project.waiters.get(id);
    return { answer: undefined, events: waiter && [rowEvent('wait.left', waiter.agent, waiter)] };
  };
}
