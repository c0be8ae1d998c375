import type { Ticket } from '../../client/index.js';
import { getOrCreate } from '../../common/collections.js';
import { reaches } from '../../protocol/names.js';
import { labelsOf } from '../../domain/tickets/ticket.js';
import { type Holders, isBlocked, type Tickets } from './columns.js';
import { folded, NAME_ORDER, wordsOf } from './text.js';

export type TicketFilter = Partial<
  Record<'q' | 'blocked' | 'assignee' | 'label' | 'priority', string>
>;

/** No agent can have this name. */
export const NOBODY = '@';

export function passing(
  filter: TicketFilter,
): (ticket: Ticket, tickets: Tickets, holders: Holders) => boolean {
  const { q = '', blocked, assignee, label, priority } = filter;
  const words = wordsOf(q);
  // Bodies are long, and a change to one ticket shouldn't have them all read again.
  const found = new WeakMap<Ticket, boolean>();
  const hasWords = (ticket: Ticket): boolean =>
    getOrCreate(found, ticket, () => words.every((word) => textOf(ticket).includes(word)));
  return (ticket, tickets, holders) =>
    (!priority || ticket.priority === Number(priority)) &&
    (!assignee || reaches(assignee, ticket.assignee ?? NOBODY)) &&
    (!label || labelsOf(ticket).includes(label)) &&
    (!blocked || isBlocked(ticket, tickets, holders) === (blocked === 'yes')) &&
    (!q || hasWords(ticket));
}

const texts = new WeakMap<Ticket, string>();

/** It is kept, since every letter that is typed searches all tickets. */
function textOf(ticket: Ticket): string {
  return getOrCreate(texts, ticket, () => {
    const { id, key, title, body, assignee, paths, fields } = ticket;
    const labels = fields && labelsOf(ticket).join(' ');
    return folded([id, key, title, body, assignee, paths.join(' '), labels].join('\n'));
  });
}

/** What there is to filter by. */
export function choicesOf(tickets: Tickets): Record<'assignee' | 'label' | 'priority', string[]> {
  const [assignees, labels, priorities] = [new Set<string>(), new Set<string>(), new Set<number>()];
  for (const ticket of tickets.values()) {
    if (ticket.assignee !== undefined) assignees.add(ticket.assignee);
    if (ticket.fields) for (const label of labelsOf(ticket)) labels.add(label);
    priorities.add(ticket.priority);
  }
  return {
    assignee: [NOBODY, ...[...assignees].sort(NAME_ORDER.compare)],
    label: [...labels].sort(NAME_ORDER.compare),
    priority: [...priorities].sort((left, right) => left - right).map(String),
  };
}
