import { LIMITS } from '../../protocol/limits.js';
import type { Checked } from '../../protocol/operations/index.js';
import { releaseEvent } from '../claims/acquire.js';
import {
  eventsThatFit,
  type Decision,
  type DecisionContext,
  type NewEvent,
  rowEvent,
} from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { whyUnwanted, withdrawals } from '../landings/table.js';
import { supersede } from '../reviews/table.js';
import {
  hasHandedOver,
  heldByAnother,
  isAnothers,
  isUnderWay,
  requireAsSeen,
  requireOwnReleases,
} from './holding.js';
import { readyNotices } from './notices.js';
import { revise, stamped } from './revise.js';

/** Leaves room for the notices. */
const SLICE_BYTES = LIMITS.transactionBytes / 4;

export interface Removal extends Checked<'tickets/remove'> {
  /** An earlier transaction has passed the checks, and a refusal must have changed nothing. */
  hasBegun: boolean;
}

/**
 * Partial while more dependents are to be rewritten than fit. The ticket goes last, so no
 * transaction leaves a dependency on a ticket that isn't there.
 */
export function removeTicket(
  project: Project,
  removal: Removal,
  context: DecisionContext,
): Decision<{ isPartial?: true }> {
  const { agent, force, hasBegun } = removal;
  const { tickets } = project;
  if (hasBegun && !tickets.find(removal.ticket)) return { answer: {} };
  const ticket = tickets.named(removal.ticket);
  const { id, assignee } = ticket;
  const released = project.claims.ofTicket(id).map((claim) => releaseEvent(claim, agent));
  if (!hasBegun) requireAsSeen(ticket, removal);
  const isOthersWork = isUnderWay(ticket) && isAnothers(project, ticket, agent);
  if (!force && !hasBegun && (isOthersWork || hasHandedOver(ticket, agent)))
    throw heldByAnother(ticket);
  if (!force) requireOwnReleases(released, context.caller.heldTo);

  const concerned = assignee === agent ? [] : [assignee];
  const removed = rowEvent('ticket.removed', agent, stamped(ticket, context), concerned);
  function* steps(): Iterable<NewEvent[]> {
    for (const before of tickets.dependentsOf(id)) {
      const dependsOn = before.dependsOn.filter((other) => other !== id);
      yield revise(before, { dependsOn }, agent, context).events;
    }
    const stale = supersede(project.reviews.currentOf(id), agent);
    const landings = project.landings.currentOf(id);
    const withdrawn = withdrawals(landings, whyUnwanted(undefined), agent, context);
    for (const event of [...stale, ...withdrawn, ...released, removed]) yield [event];
  }
  const [first = []] = steps();
  const fitting = eventsThatFit(steps(), SLICE_BYTES);
  const events = fitting.length > 0 ? fitting : first;
  const isLast = events.at(-1) === removed;
  const others = events.filter((event) => event !== removed);
  return {
    answer: isLast ? {} : { isPartial: true },
    events: [...(isLast ? [removed] : []), ...others, ...readyNotices(project, others, agent)],
    provisional: !isLast,
  };
}
