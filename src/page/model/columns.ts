import type { Ticket } from '../../client/index.js';
import { oldestRowFirst } from '../../journal/ids.js';
import type { Status } from '../../protocol/rows.js';
import { searchFor } from './search.js';

export type Tickets = ReadonlyMap<string, Ticket>;

export const COLUMN_NAMES: Record<Status, string> = {
  todo: 'To do',
  doing: 'Doing',
  review: 'Review',
  done: 'Done',
};

export const STATUSES = Object.keys(COLUMN_NAMES) as Status[];

/** Open tickets stand in the order that agents take them, and finished ones newest first. */
export function columnsOf(tickets: Tickets, query: string): Record<Status, Ticket[]> {
  const matches = searchFor(query);
  const columns: Record<Status, Ticket[]> = { todo: [], doing: [], review: [], done: [] };
  for (const ticket of tickets.values()) {
    const { id, key, title, assignee, paths, status } = ticket;
    if (matches(id, key, title, assignee, ...paths)) columns[status].push(ticket);
  }
  for (const status of STATUSES) columns[status].sort(status === 'done' ? newest : mostUrgent);
  return columns;
}

export function blockersOf({ dependsOn }: Ticket, tickets: Tickets): Ticket[] {
  return dependsOn.flatMap((id) => tickets.get(id) ?? []).filter(({ status }) => status !== 'done');
}

/** Progress is a share, a few words, or an object of the agent's own design. */
export function progressOf({ progress }: Ticket): { share?: number; words: string } | undefined {
  if (progress === undefined) return undefined;
  if (typeof progress === 'string') return { words: progress };
  if (typeof progress === 'number') {
    if (progress < 0 || progress > 1) return { words: String(progress) };
    return { share: progress, words: `${Math.round(progress * 100)}%` };
  }
  const { done, total } = progress;
  if (typeof done === 'number' && typeof total === 'number' && total > 0) {
    return { share: Math.min(Math.max(done / total, 0), 1), words: `${done}/${total}` };
  }
  const parts = Object.entries(progress).map(
    ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  return { words: parts.join(', ') };
}

function mostUrgent(left: Ticket, right: Ticket): number {
  return left.priority - right.priority || oldestRowFirst(left, right);
}

function newest(left: Ticket, right: Ticket): number {
  return right.updatedAtMs - left.updatedAtMs || oldestRowFirst(right, left);
}
