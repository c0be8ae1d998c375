// What every write to a ticket shares.
import { isDeepStrictEqual } from 'node:util';
import { atLimit, BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Ticket } from '../../protocol/rows.js';
import { releaseEvent } from '../claims/commands.js';
import { type DecisionContext, type NewEvent, rowEvent } from '../decision.js';
import type { Project } from '../project.js';

type Editable = Omit<Ticket, 'id' | 'version' | 'updatedAtMs'>;

/** `undefined` leaves a field as it is, and `null` clears it. */
export type Changes = { [Field in keyof Editable]?: Editable[Field] | null };

export interface Revision {
  ticket: Ticket;
  events: NewEvent[];
}

const DEFAULT_PRIORITY = 2;

export function requireRoom(project: Project, added: number): void {
  if (project.tickets.size + added > LIMITS.ticketsPerProject) {
    throw atLimit('tickets in one project', LIMITS.ticketsPerProject);
  }
}

export function create(
  id: string,
  given: Partial<Editable> & { title: string },
  agent: string,
  { nowMs }: DecisionContext,
): Revision {
  const { key, title, body, fields, paths = [], dependsOn = [] } = given;
  const { status = 'todo', priority = DEFAULT_PRIORITY } = given;
  const content = { key, title, body, status, priority, paths, dependsOn, fields };
  const ticket = { id, ...content, version: 1, updatedAtMs: nowMs };
  return { ticket, events: [rowEvent('ticket.created', agent, ticket)] };
}

/** Followers keep the record with the highest time, so it must rise even if the clock steps back. */
export function stamped(ticket: Ticket, { nowMs }: DecisionContext): Ticket {
  const updatedAtMs = Math.max(nowMs, ticket.updatedAtMs + 1);
  return { ...ticket, version: ticket.version + 1, updatedAtMs };
}

export function revise(
  before: Ticket,
  changes: Changes,
  agent: string,
  context: DecisionContext,
): Revision {
  const edits = Object.entries(changes)
    .filter(([, value]) => value !== undefined)
    .map(([field, value]) => [field, value ?? undefined] as const)
    .filter(([field, value]) => !isDeepStrictEqual(before[field as keyof Editable], value));
  if (edits.length === 0) return { ticket: before, events: [] };
  const ticket = stamped({ ...before, ...Object.fromEntries(edits) }, context);
  const concerned = [before.assignee, ticket.assignee].filter((other) => other !== agent);
  const changed = edits.map(([field]) => field);
  return { ticket, events: [{ ...rowEvent('ticket.updated', agent, ticket, concerned), changed }] };
}

/** As `revise`, and the ticket's claim ends when its holder's work on it does. */
export function reviseAndRelease(
  project: Project,
  before: Ticket,
  changes: Changes,
  agent: string,
  context: DecisionContext,
): Revision {
  const { ticket, events } = revise(before, changes, agent, context);
  const goesOn = ticket.assignee === before.assignee && ['doing', 'review'].includes(ticket.status);
  const ended = goesOn ? [] : project.claims.ofTicket(before.id);
  return { ticket, events: [...events, ...ended.map((claim) => releaseEvent(claim, agent))] };
}

/** The ticket, unless it is another agent's. */
export function ownTicket(project: Project, id: string, agent: string): Ticket {
  const ticket = project.tickets.require(id);
  if (ticket.assignee !== undefined && ticket.assignee !== agent) throw heldByAnother(ticket);
  return ticket;
}

export function heldByAnother({ id, assignee }: Ticket): BoardcastError {
  return new BoardcastError('not_holder', `ticket ${id} is assigned to ${assignee}`, { assignee });
}
