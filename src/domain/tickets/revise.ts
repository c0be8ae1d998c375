// What every write to a ticket shares.
import { isSameJson, membersOf, objectOf } from '../../common/json-text.js';
import type { Claim, Ticket } from '../../protocol/rows.js';
import { releaseEvent } from '../claims/acquire.js';
import { type DecisionContext, type NewEvent, rowEvent } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { isUnderWay } from './holding.js';
import { describeEdit } from './notices.js';

type Editable = Omit<Ticket, 'id' | 'version' | 'updatedAtMs'>;

/** `undefined` leaves a field as it is, and `null` clears it. */
export type Changes = { [Field in keyof Editable]?: Editable[Field] | null };

export interface Revision {
  ticket: Ticket;
  events: NewEvent[];
}

const DEFAULT_PRIORITY = 2;

export function create(
  id: string,
  given: Partial<Omit<Editable, 'hold'>> & Pick<Changes, 'hold'> & { title: string },
  agent: string,
  { nowMs }: DecisionContext,
): Revision {
  const {
    key,
    title,
    body,
    assignee,
    person,
    importedStatus,
    importedHold,
    paths = [],
    dependsOn = [],
  } = given;
  const { status = 'todo', priority = DEFAULT_PRIORITY } = given;
  const [hold, fields] = [given.hold ?? undefined, mergeFields(undefined, given.fields)];
  const content = { key, title, body, status, hold, priority, assignee, person, paths, dependsOn };
  const ticket = {
    id,
    ...content,
    fields,
    importedStatus,
    importedHold,
    version: 1,
    updatedAtMs: nowMs,
  };
  const concerned = assignee === agent ? [] : [assignee];
  return { ticket, events: [rowEvent('ticket.created', agent, ticket, concerned)] };
}

/** Each given key replaces its value, and `null` removes it. */
export function mergeFields(before: Ticket['fields'], given: Ticket['fields']): Ticket['fields'] {
  if (!given) return before;
  const merged = membersOf(before);
  for (const [key, value] of membersOf(given)) {
    if (value === null) merged.delete(key);
    else merged.set(key, value);
  }
  return objectOf(merged);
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
  const edits = Object.entries(withMarksCleared(before, changes))
    .filter(([, value]) => value !== undefined)
    .map(([field, value]) => [field, value ?? undefined] as const)
    .filter(([field, value]) => !isSameJson(before[field as keyof Editable], value));
  if (edits.length === 0) return { ticket: before, events: [] };
  const ticket = stamped({ ...before, ...Object.fromEntries(edits) }, context);
  const concerned = [before.assignee, ticket.assignee].filter((other) => other !== agent);
  const changed = edits.map(([field]) => field);
  return { ticket, events: [{ ...rowEvent('ticket.updated', agent, ticket, concerned), changed }] };
}

/**
 * `person` is said of one assignee, `abandonedBy` of a ticket that nobody has picked up, `progress`
 * of one attempt, and `hold` of work that is still to be done.
 */
function withMarksCleared(before: Ticket, changes: Changes): Changes {
  const { assignee = before.assignee, status = before.status } = changes;
  const isReassigned = (assignee ?? undefined) !== before.assignee;
  const isMoved = isReassigned || status !== before.status;
  const nullIfMovedTo = (column: Ticket['status']): null | undefined =>
    status === column && before.status !== column ? null : undefined;
  return {
    ...changes,
    progress: changes.progress === undefined ? nullIfMovedTo('todo') : changes.progress,
    hold: changes.hold === undefined ? nullIfMovedTo('done') : changes.hold,
    person: changes.person ?? (isReassigned ? null : undefined),
    abandonedBy: isMoved ? (changes.abandonedBy ?? null) : changes.abandonedBy,
  };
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
  const goesOn = ticket.assignee === before.assignee && isUnderWay(ticket);
  const claims = project.claims.ofTicket(before.id);
  const told = events.map((event) => {
    if (!event.to || ticket.assignee !== before.assignee) return event;
    return { ...event, summary: describeEdit(ticket, event.changed ?? [], goesOn ? claims : []) };
  });
  const released = goesOn ? [] : claims.map((claim) => releaseEvent(claim, agent));
  return { ticket, events: [...told, ...released] };
}

/** The ticket that an agent was doing under this claim, which has ended, returns to the queue. */
export function giveBack(
  project: Project,
  claim: Claim,
  { by, isAbandoned }: { by: string; isAbandoned: boolean },
  context: DecisionContext,
): NewEvent[] {
  const ticket = project.tickets.get(claim.ticket ?? '');
  if (ticket?.status !== 'doing' || ticket.assignee !== claim.agent || ticket.person) return [];
  const abandonedBy = isAbandoned ? claim.agent : undefined;
  return revise(ticket, { status: 'todo', assignee: null, abandonedBy }, by, context).events;
}
