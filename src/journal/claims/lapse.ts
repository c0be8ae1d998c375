// What the journal decides by itself, because time has passed.
import { TIMES } from '../../protocol/limits.js';
import { type Decide, rowEvent } from '../decision.js';
import { revise } from '../tickets/revise.js';

/** Ends a lease, or a place in the queue, unless it has been renewed in the meantime. */
export function lapse(id: string, allowanceMs: number): Decide<void> {
  return (project, moment) => {
    const claim = project.claims.get(id);
    const row = claim ?? project.waiters.get(id);
    if (!row || row.expiresAtMs + allowanceMs > moment.nowMs) return { answer: undefined };
    if (!claim) return { answer: undefined, events: [rowEvent('wait.left', row.agent, row)] };

    const events = [rowEvent('claim.expired', claim.agent, claim, [claim.agent])];
    const ticket = claim.ticket === undefined ? undefined : project.tickets.get(claim.ticket);
    if (ticket?.status === 'doing' && ticket.assignee === claim.agent) {
      events.push(
        ...revise(ticket, { status: 'todo', assignee: null }, claim.agent, moment).events,
      );
    }
    return { answer: undefined, events };
  };
}

/** Nobody could renew while the journal was away, so each holder gets time to. */
export function grace(id: string): Decide<void> {
  return (project, { nowMs }) => {
    const claim = project.claims.get(id);
    const expiresAtMs = nowMs + Math.min(TIMES.graceMs, Math.ceil((claim?.ttlSeconds ?? 0) * 1000));
    if (!claim || claim.expiresAtMs >= expiresAtMs) return { answer: undefined };
    const extended = { ...claim, expiresAtMs };
    return { answer: undefined, events: [rowEvent('claim.extended', claim.agent, extended)] };
  };
}

export function leaveQueue(id: string): Decide<void> {
  return (project) => {
    const waiter = project.waiters.get(id);
    return { answer: undefined, events: waiter && [rowEvent('wait.left', waiter.agent, waiter)] };
  };
}
