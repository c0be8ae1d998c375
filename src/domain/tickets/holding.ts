// Whose a ticket is, and the claim that it is held by.
import { BoardcastError } from '../../protocol/errors.js';
import { mayActAs, reaches } from '../../protocol/names.js';
import type { Claim, Ticket } from '../../protocol/rows.js';
import { nameOf } from './ticket.js';
import type { ClaimRequest } from '../claims/acquire.js';
import type { NewEvent } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { holdFor } from './table.js';

/** `auth` reaches `auth@3fa1c2`, but not with work that an agent named just `auth` has begun. */
export function isAssignedTo(project: Project, ticket: Ticket, agent: string): boolean {
  const { id, assignee, status } = ticket;
  if (assignee === agent) return true;
  if (assignee === undefined || !reaches(assignee, agent)) return false;
  const mayBeBegun = status !== 'todo' && project.agents.get(assignee) !== undefined;
  return !mayBeBegun && project.claims.ofTicket(id).length === 0;
}

export function isUnderWay({ status }: Ticket): boolean {
  return status === 'doing' || status === 'review';
}

export function isAnothers(project: Project, ticket: Ticket, agent: string): boolean {
  return ticket.assignee !== undefined && !isAssignedTo(project, ticket, agent);
}

/** The ticket, unless it is another agent's. */
export function ownTicket(project: Project, idOrKey: string, agent: string): Ticket {
  const ticket = project.tickets.named(idOrKey);
  if (isAnothers(project, ticket, agent)) throw heldByAnother(ticket);
  return ticket;
}

export function hasHandedOver({ assignee, handedFrom = [] }: Ticket, agent: string): boolean {
  return assignee !== undefined && handedFrom.includes(agent);
}

export function heldByAnother(ticket: Ticket): BoardcastError {
  const { assignee } = ticket;
  const message = `ticket ${nameOf(ticket)} is assigned to ${assignee}`;
  return new BoardcastError('not_holder', message, { assignee });
}

export function requireUnblocked({ tickets }: Project, ticket: Ticket): void {
  const { hold } = ticket;
  if (hold !== undefined) {
    const message = `ticket ${nameOf(ticket)} is on hold: ${JSON.stringify(hold)}`;
    throw new BoardcastError('claim_conflict', message, { holders: [], hold });
  }
  const dependsOn = ticket.dependsOn.filter((id) => !tickets.isDone(id));
  if (dependsOn.length === 0) return;
  const names = dependsOn.map((id) => nameOf(tickets.require(id)));
  const message = `ticket ${nameOf(ticket)} depends on ${names.join(', ')}, not yet done`;
  throw new BoardcastError('claim_conflict', message, { holders: [], dependsOn });
}

/** Refuses unless the ticket is as its caller saw it. */
export function requireAsSeen(
  ticket: Ticket,
  { ifVersion, ifAssignee }: { ifVersion?: number; ifAssignee?: string | null },
): void {
  const { version, assignee = null } = ticket;
  const changed = (what: string): BoardcastError =>
    new BoardcastError('version_conflict', `ticket ${nameOf(ticket)} is ${what}`, { ticket });
  if (ifAssignee !== undefined && ifAssignee !== assignee) {
    throw changed(`assigned to ${assignee ?? 'nobody'}, not to ${ifAssignee ?? 'nobody'}`);
  }
  if (ifVersion !== undefined && ifVersion !== version) {
    throw changed(`at version ${version}, not ${ifVersion}`);
  }
}

/** A token that is held to some names ends the claims of no other. */
export function requireOwnReleases(events: NewEvent[], heldTo: string[] | undefined): void {
  for (const { kind, data } of events) {
    const claim = data as Claim;
    if (kind !== 'claim.released' || mayActAs(claim.agent, heldTo)) continue;
    const message = `that would end claim ${claim.id} of ${claim.agent}, which needs force`;
    throw new BoardcastError('not_holder', message, { assignee: claim.agent });
  }
}

export function pathsClaim(ticket: Ticket, agent: string, ttlSeconds: number): ClaimRequest {
  return { ...holdFor(ticket, agent), intent: ticket.title, ttlSeconds, ticket: ticket.id };
}

/** A claim of no path, which is there to run out when its holder is dead. */
export function bareLease(ticket: Ticket, agent: string, ttlSeconds: number): ClaimRequest {
  return { ...pathsClaim(ticket, agent, ttlSeconds), paths: [], locks: [`ticket:${ticket.id}`] };
}

export function isBareLease({ ticket, paths }: Claim): boolean {
  return ticket !== undefined && paths.length === 0;
}
