// What every write to a ticket shares.
import { isSameJson, membersOf, objectOf } from '../../common/json-text.js';
import { LIMITS } from '../../protocol/limits.js';
import { clip } from '../../protocol/text.js';
import { whyUnwanted, withdrawals } from '../landings/table.js';
import type { Attempt, Claim, Ticket } from '../../protocol/rows.js';
import { releaseEvent, renewed } from '../claims/acquire.js';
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
/** These follow from other changes, so nobody is said to have changed them. */
const BOOKKEEPING = new Set(['startedAtMs', 'attempts', 'failures']);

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
    startedAtMs: status === 'doing' ? nowMs : undefined,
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
  const edits = Object.entries(withMarksCleared(before, changes, context))
    .filter(([, value]) => value !== undefined)
    .map(([field, value]) => [field, value ?? undefined] as const)
    .filter(([field, value]) => !isSameJson(before[field as keyof Editable], value));
  if (edits.length === 0) return { ticket: before, events: [] };
  const ticket = stamped({ ...before, ...Object.fromEntries(edits) }, context);
  // Hooks record work all the time, which must not fail an `ifVersion`.
  if (edits.every(([field]) => field === 'work')) ticket.version = before.version;
  const concerned = [before.assignee, ticket.assignee].filter((other) => other !== agent);
  const changed = edits.map(([field]) => field).filter((field) => !BOOKKEEPING.has(field));
  return { ticket, events: [{ ...rowEvent('ticket.updated', agent, ticket, concerned), changed }] };
}

/**
 * `person` is said of one assignee, `abandonedBy` of a ticket that nobody has picked up, `progress`
 * and `startedAtMs` of one attempt, `hold` of work that is still to be done, and `failures` of the
 * time since a hold.
 */
function withMarksCleared(before: Ticket, changes: Changes, { nowMs }: DecisionContext): Changes {
  const { assignee = before.assignee, status = before.status } = changes;
  const isReassigned = (assignee ?? undefined) !== before.assignee;
  const isMoved = isReassigned || status !== before.status;
  const isBegun = status === 'doing' && (isReassigned || !isUnderWay(before));
  const nullIfMovedTo = (column: Ticket['status']): null | undefined =>
    status === column && before.status !== column ? null : undefined;
  return {
    ...changes,
    progress: changes.progress === undefined ? nullIfMovedTo('todo') : changes.progress,
    hold: changes.hold === undefined ? nullIfMovedTo('done') : changes.hold,
    person: changes.person ?? (isReassigned ? null : undefined),
    abandonedBy: isMoved ? (changes.abandonedBy ?? null) : changes.abandonedBy,
    startedAtMs: isBegun ? nowMs : nullIfMovedTo('todo'),
    failures: changes.hold === null && before.hold !== undefined ? null : changes.failures,
  };
}

/** The changes that record why the ticket comes back, and with what work. */
export function withAttempt(
  before: Ticket,
  { reason, ...why }: Pick<Attempt, 'cause' | 'reason' | 'landing' | 'review'>,
  { nowMs }: DecisionContext,
): Changes {
  const { assignee: agent = '', attempts = [], failures = 0 } = before;
  const work = before.work && { ...before.work, conflicts: undefined };
  const attempt = { agent, ...why, reason: clip(reason, LIMITS.noteCharacters), work, tsMs: nowMs };
  return {
    attempts: [...attempts, attempt].slice(-LIMITS.attemptsPerTicket),
    failures: failures + 1,
  };
}

/** As `revise`, and the ticket's claim and its landing end when its holder's work on it does. */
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
  const released = claims.map((claim) => releaseEvent(claim, agent));
  const isReassigned = ticket.assignee !== before.assignee;
  const unwanted = whyUnwanted(ticket) ?? (isReassigned ? 'its ticket was reassigned' : undefined);
  return {
    ticket,
    events: [
      ...told,
      ...(goesOn ? leasesResumed(project, ticket, context) : released),
      ...withdrawals(project.landings.currentOf(ticket.id), unwanted, agent, context),
    ],
  };
}

/** A claim that the board kept during a review is its agent's to renew again after it. */
function leasesResumed({ claims }: Project, ticket: Ticket, context: DecisionContext): NewEvent[] {
  const kept = ticket.status === 'doing' ? claims.ofTicket(ticket.id) : [];
  return kept
    .filter(({ unattended }) => unattended)
    .map((claim) => rowEvent('claim.extended', claim.agent, renewed(claim, context)));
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
  const attempt = isAbandoned
    ? ({ cause: 'abandoned', reason: `${claim.agent} stopped renewing its claim` } as const)
    : ({ cause: 'returned', reason: `${by} gave it back` } as const);
  // To hand back a ticket that was never worked on is no attempt.
  const noted = isAbandoned || ticket.work ? withAttempt(ticket, attempt, context) : {};
  const changes = { status: 'todo', assignee: null, abandonedBy, ...noted } as const;
  return revise(ticket, changes, by, context).events;
}
