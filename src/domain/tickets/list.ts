import { namesReaching, oldestFirst, reaches } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { Ticket } from '../../protocol/rows.js';
import { STATUSES } from './ticket.js';
import { pageOfRows } from '../../journal/paging.js';
import type { Project } from '../../journal/project.js';
import { FACETS, labelsOf, laneOf } from './fold.js';
import { isAssignedTo } from './holding.js';
import { isReady, Slice } from './readiness.js';

type Filters = Checked<'tickets/list'>;

/** Up to so many tickets that may be ready are sorted, rather than sought among the blocked. */
const SORTED_AT_MOST = 200;

/** Yields whenever it has passed over many tickets, and the project may change before it goes on. */
export function* listTickets(
  project: Project,
  filters: Filters,
): Generator<void, Output<'tickets/list'>> {
  const found: Ticket[] = [];
  for (let { after } = filters; ; yield) {
    const slice = new Slice();
    for (const id of candidates(project, filters, after)) {
      const ticket = project.tickets.require(id);
      if (isWanted(project, ticket, filters)) found.push(ticket);
      else slice.passOver(ticket);
      after = id;
      if (found.length > filters.limit || slice.isSpent) break;
    }
    if (found.length > filters.limit || !slice.isSpent || filters.ticket !== undefined) break;
  }
  const { rows, next } = pageOfRows(found, filters.limit, () => true);
  return { tickets: rows, next };
}

/** From the narrowest index that has all that is wanted. */
function candidates(project: Project, filters: Filters, after?: string): Iterable<string> {
  const { tickets } = project;
  const { ticket: name, status, assignee, label, ready } = filters;
  if (name !== undefined) {
    const ticket = tickets.find(name);
    return ticket ? [ticket.id] : [];
  }
  const few = ready ? idsIfFew(tickets.toDo.unblocked(laneOf(undefined, label))) : undefined;
  if (few) return few.filter((id) => oldestFirst(id, after ?? '') > 0).sort(oldestFirst);

  const statuses = status ? [status] : ready ? (['todo'] as const) : STATUSES;
  if (assignee !== undefined) {
    const facets = isClient(project, assignee)
      ? [FACETS.client(assignee)]
      : namesReaching(assignee).map(FACETS.assignee);
    return tickets.idsWith(facets, statuses, after);
  }
  const usual = ready ? FACETS.assignee() : FACETS.all;
  return tickets.idsWith([label === undefined ? usual : FACETS.label(label)], statuses, after);
}

function idsIfFew(tickets: Iterable<Ticket>): string[] | undefined {
  const ids: string[] = [];
  for (const { id } of tickets) if (ids.push(id) > SORTED_AT_MOST) return undefined;
  return ids;
}

function isWanted(project: Project, ticket: Ticket, filters: Filters): boolean {
  const { status, assignee, label, ready } = filters;
  const isListedFor = (name: string): boolean =>
    isAssignedTo(project, ticket, name) ||
    (isClient(project, name) && reaches(name, ticket.assignee ?? ''));
  const canBeTaken = (): boolean => {
    const entry = project.tickets.toDo.entryOf(ticket.id, laneOf(undefined, label));
    return entry !== undefined && !entry.group?.blockedBy.length && isReady(project, entry);
  };
  return (
    (status === undefined || ticket.status === status) &&
    (assignee === undefined || isListedFor(assignee)) &&
    (label === undefined || labelsOf(ticket).includes(label)) &&
    (ready === undefined || canBeTaken() === ready)
  );
}

/** A name without `@` stands for a client's agents, unless an agent goes by that very name. */
function isClient(project: Project, name: string): boolean {
  return !name.includes('@') && !project.agents.get(name);
}
