import { unique } from '../../common/collections.js';
import { normalizePaths } from '../../paths/spelling.js';
import { invalid } from '../../protocol/errors.js';
import { TIMES } from '../../protocol/limits.js';
import type { Checked } from '../../protocol/operations/index.js';
import type { Claim, Ticket } from '../../protocol/rows.js';
import type { Command, Decision, DecisionContext } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { cycleClosedBy, describeCycle } from './cycles.js';
import {
  hasHandedOver,
  heldByAnother,
  isAnothers,
  isUnderWay,
  requireAsSeen,
  requireUnblocked,
} from './holding.js';
import { readyNotices } from './notices.js';
import { type Changes, create, mergeFields, reviseAndRelease, withAttempt } from './revise.js';
import { claimTicket, requireFreePaths } from './take.js';
import { requireRoom } from './ticket.js';
import { requireLanded } from './work.js';

export const createTicket: Command<'tickets/create'> = (project, input, context) => {
  const { agent } = input;
  requireRoom(project.tickets, 1);
  const starter = input.status === 'doing' && starterOf(input, input.assignee ?? agent);
  const given = { ...input, ...references(project, input), person: undefined, ...starter };
  const { ticket, events } = create(context.newId('t'), given, agent, context);
  const started = start(project, undefined, ticket, agent, context);
  const unknownNames = project.agents.unknown([input.assignee], agent);
  return {
    answer: { ticket, claim: started.answer, unknownNames },
    events: [...events, ...(started.events ?? [])],
  };
};

export const updateTicket: Command<'tickets/update'> = function* (project, input, context) {
  const { agent, title, body, status, hold, priority, progress } = input;
  const before = project.tickets.named(input.ticket);
  if (!input.force) requirePermission(project, before, input);
  requireAsSeen(before, input);
  if (status === 'done' && before.status !== 'done' && !input.force) requireLanded(project, before);
  const { paths, dependsOn } = references(project, input);
  const cycle = dependsOn && (yield* cycleClosedBy(project.tickets, [{ ...before, dependsOn }]));
  if (cycle) throw invalid('dependsOn', describeCycle(cycle));
  const fields = mergeFields(before.fields, input.fields);
  const changes = { title, body, status, hold, priority, paths, dependsOn, fields, progress };
  const { assignee, person } = assignmentOf(project, before, input);
  const handedFrom = assignee === undefined || assignee === before.assignee ? undefined : null;
  const all = {
    ...changes,
    assignee,
    person,
    handedFrom,
    abandonedBy: input.abandonedBy,
    ...returnOf(before, input, context),
  };
  const { ticket, events } = reviseAndRelease(project, before, all, agent, context);
  const started = start(project, before, ticket, agent, context);
  const unknownNames = project.agents.unknown([assignee], agent);
  return {
    answer: { ticket, claim: started.answer, unknownNames },
    events: [...events, ...(started.events ?? []), ...readyNotices(project, events, agent)],
  };
};

function returnOf(
  before: Ticket,
  { agent, status, reason, interrupted }: Checked<'tickets/update'>,
  context: DecisionContext,
): Changes {
  if (reason !== undefined && status !== 'todo') throw invalid('reason', 'goes with status todo');
  if (status !== 'todo' || interrupted || !isUnderWay(before) || !(reason ?? before.work))
    return {};
  const attempt = { cause: 'returned', reason: reason ?? `${agent} put it back` } as const;
  return withAttempt(before, attempt, context);
}

function assignmentOf(
  project: Project,
  before: Ticket,
  input: Checked<'tickets/update'>,
): Pick<Changes, 'assignee' | 'person'> {
  const { agent, assignee, status = before.status } = input;
  if (status === 'doing' && assignee) return starterOf(input, assignee);
  if (assignee !== undefined || status === before.status) return { assignee };
  // A ticket that is put back must be ready again, which it is not while it has an assignee.
  if (status === 'todo') return { assignee: null };
  return status === 'doing' && !isAnothers(project, before, agent) ? starterOf(input, agent) : {};
}

function starterOf(
  { agent, person }: { agent: string; person?: boolean },
  assignee: string,
): Pick<Ticket, 'assignee' | 'person'> {
  return { assignee, person: (assignee === agent && person) || undefined };
}

/**
 * What `tickets/take` would refuse is refused here too. Only the caller gets a claim, since another
 * assignee would not know to renew it.
 */
function start(
  project: Project,
  before: Ticket | undefined,
  ticket: Ticket,
  agent: string,
  context: DecisionContext,
): Decision<Claim | undefined> {
  const { status, assignee } = ticket;
  if (status !== 'doing') return { answer: undefined };
  const isBegun = before?.status !== 'doing';
  if (isBegun) requireUnblocked(project, ticket);
  if (assignee === agent && (isBegun || before.assignee !== agent)) {
    const terms = { agent, ttlSeconds: TIMES.leaseSeconds };
    return claimTicket(project, ticket, terms, context);
  }
  if (isBegun) requireFreePaths(project, ticket, assignee ?? '');
  return { answer: undefined };
}

function references(
  project: Project,
  { paths, dependsOn }: { paths?: string[]; dependsOn?: string[] },
): { paths?: string[]; dependsOn?: string[] } {
  return {
    paths: paths && normalizePaths(paths, 'paths'),
    dependsOn: dependsOn && unique(dependsOn.map((name) => project.tickets.named(name).id)),
  };
}

function requirePermission(
  project: Project,
  ticket: Ticket,
  input: Checked<'tickets/update'>,
): void {
  const { agent, status = ticket.status, assignee = ticket.assignee } = input;
  if (!isAnothers(project, ticket, agent)) return;
  const isMove = status !== ticket.status || assignee !== ticket.assignee;
  if (isMove || hasHandedOver(ticket, agent)) throw heldByAnother(ticket);
}
