import type { Work } from '../../common/scheduler.js';
import { namesReaching, oldestFirst, reaches } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Ticket } from '../../protocol/rows.js';
import { STATUSES } from './ticket.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import { hasUnlandedWork } from '../landings/landing.js';
import { FACETS, labelsOf, laneOf } from './table.js';
import { isAssignedTo } from './holding.js';
import { isReady } from './readiness.js';

type Filters = Checked<'tickets/list'>;

/** Up to so many tickets that may be ready are sorted, rather than sought among the blocked. */
const SORTED_AT_MOST = 200;

export function* listTickets(project: Project, filters: Filters): Work<Output<'tickets/list'>> {
  const found: Ticket[] = [];
  for (const ticket of candidates(project, filters)) {
    if (isWanted(project, ticket, filters) && found.push(ticket) > filters.limit) break;
    yield;
  }
  const { rows, next } = pageOfRows(found, filters.limit);
  return { tickets: rows, next };
}

/** From the narrowest index that has all that is wanted. */
function candidates(project: Project, filters: Filters): Iterable<Ticket> {
  const { tickets } = project;
  const { ticket: name, status, assignee, label, ready, after } = filters;
  if (name !== undefined) {
    const ticket = tickets.find(name);
    return ticket ? [ticket] : [];
  }
  const few = ready ? idsIfFew(tickets.toDo.unblocked(laneOf(undefined, label))) : undefined;
  if (few)
    return rowsOf(project, few.filter((id) => oldestFirst(id, after ?? '') > 0).sort(oldestFirst));

  const statuses = status ? [status] : ready ? (['todo'] as const) : STATUSES;
  if (filters.unlanded) return tickets.withFacets([FACETS.unlanded], statuses, after);
  if (assignee !== undefined) {
    const facets = isClient(project, assignee)
      ? [FACETS.client(assignee)]
      : namesReaching(assignee).map(FACETS.assignee);
    return tickets.withFacets(facets, statuses, after);
  }
  const usual = ready ? FACETS.assignee() : FACETS.all;
  return tickets.withFacets([label === undefined ? usual : FACETS.label(label)], statuses, after);
}

/** Each as it is when its turn comes. */
function* rowsOf({ tickets }: Project, ids: string[]): Iterable<Ticket> {
  for (const id of ids) {
    const ticket = tickets.get(id);
    if (ticket) yield ticket;
  }
}

function idsIfFew(tickets: Iterable<Ticket>): string[] | undefined {
  const ids: string[] = [];
  for (const { id } of tickets) if (ids.push(id) > SORTED_AT_MOST) return undefined;
  return ids;
}

function isWanted(project: Project, ticket: Ticket, filters: Filters): boolean {
  const { status, assignee, label, ready, unlanded } = filters;
  const isListedFor = (name: string): boolean =>
    isAssignedTo(project, ticket, name) ||
    (isClient(project, name) && reaches(name, ticket.assignee ?? ''));
  const canBeTaken = (): boolean => {
    const offer = project.tickets.toDo.offerOf(ticket.id, laneOf(undefined, label));
    return offer !== undefined && !offer.group?.blockedBy.length && isReady(project, offer);
  };
  return (
    (status === undefined || ticket.status === status) &&
    (assignee === undefined || isListedFor(assignee)) &&
    (label === undefined || labelsOf(ticket).includes(label)) &&
    (unlanded === undefined ||
      (ticket.status !== 'done' && hasUnlandedWork(ticket)) === unlanded) &&
    (ready === undefined || canBeTaken() === ready)
  );
}

/** A name without `@` stands for a client's agents, unless an agent goes by that very name. */
function isClient(project: Project, name: string): boolean {
  return !name.includes('@') && !project.agents.get(name);
}
