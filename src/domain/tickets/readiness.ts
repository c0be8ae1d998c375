// Whether a ticket can be taken now. What is found in the way is noted in the take queue.
import { createHash } from 'node:crypto';
import { getOrCreate } from '../../common/collections.js';
import type { Work } from '../../common/scheduler.js';
import type { Ticket } from '../../protocol/rows.js';
import type { Hold } from '../claims/tables.js';
import { GIVING_WAY, obstacleTo } from '../claims/queue.js';
import type { Project } from '../../journal/project.js';
import { FACETS, holdFor, laneOf, workOn } from './table.js';
import type { Offer, Obstacle } from './take-queue.js';

/** The kinds of event after which a ticket may have become ready. */
export const MAY_FREE = ['ticket.created', 'ticket.updated', 'ticket.removed', ...GIVING_WAY];

const digests = new WeakMap<Hold, string>();

/** The most urgent ready ticket of these lanes. A blocked one is passed over only once. */
export function* firstReady(
  project: Project,
  lanes: string[],
  agent: string,
): Work<Ticket | undefined> {
  for (let offer; (offer = project.tickets.toDo.first(lanes, agent)); yield) {
    if (isReady(project, offer, agent)) return offer.ticket;
  }
  return undefined;
}

/** Notes what is in the way of each ticket that waits for its assignee. */
export function* noteBlocked(project: Project): Work<void> {
  const { tickets } = project;
  for (const { id, assignee, paths } of tickets.withFacets([FACETS.all], ['todo'])) {
    const offer = assignee && paths.length > 0 && tickets.toDo.offerOf(id, laneOf(assignee));
    if (offer) isReady(project, offer, assignee);
    yield;
  }
}

/** Without an agent, everybody's claims are in the way. */
export function isReady(project: Project, offer: Offer, agent = ''): boolean {
  const { tickets } = project;
  const { ticket } = offer;
  const obstacle = tickets.blockingDependency(ticket) ?? blockingHold(project, ticket, agent);
  if (obstacle) tickets.toDo.block(offer, obstacle);
  return !obstacle;
}

function blockingHold(project: Project, ticket: Ticket, agent: string): Obstacle | undefined {
  const hold = ticket.paths.length > 0 ? obstacleTo(project, holdFor(ticket, agent)) : undefined;
  if (hold) return { id: hold.id, agent: hold.agent, cause: causeOf(ticket, hold) };
  const begun = project.tickets.begunBefore(ticket);
  return begun && workOn(begun);
}

/**
 * The wider of the two areas, since that outlasts the claim: the next claim of it, or the next under
 * a ticket's one folder, finds the tickets grouped already.
 */
function causeOf({ paths }: Ticket, hold: Hold): string {
  const [first = ''] = [...hold.paths.slice(0, 1), ...hold.files.slice(0, 1)];
  if (paths.length === 1 && first.startsWith(`${paths[0]}/`)) return `${paths[0]}/`;
  return getOrCreate(digests, hold, () =>
    createHash('sha256')
      .update(JSON.stringify([hold.paths, hold.files]))
      .digest('base64url'),
  );
}
