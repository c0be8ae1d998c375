import type { Claim, Queued, Ticket } from '../../client/index.js';
import { unique } from '../../common/collections.js';
import { HoldIndex } from '../../paths/hold-index.js';
import { oldestRowFirst } from '../../protocol/names.js';
import type { Status } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';

export type Tickets = ReadonlyMap<string, Ticket>;

export const COLUMN_NAMES: Record<Status, string> = {
  todo: 'To do',
  doing: 'Doing',
  review: 'Review',
  done: 'Done',
};

export const STATUSES = Object.keys(COLUMN_NAMES) as Status[];

/** Open tickets stand in the order that agents take them, and finished ones newest first. */
export function columnsOf(
  tickets: Tickets,
  passes: (ticket: Ticket) => boolean,
  first?: Ticket,
): Record<Status, Ticket[]> {
  const columns: Record<Status, Ticket[]> = { todo: [], doing: [], review: [], done: [] };
  for (const ticket of tickets.values()) {
    if (passes(ticket)) columns[ticket.status].push(ticket);
  }
  for (const status of STATUSES) {
    const column = columns[status].sort(status === 'done' ? newest : mostUrgent);
    if (first && column.includes(first)) column.unshift(...column.splice(column.indexOf(first), 1));
  }
  return columns;
}

/** The agents that hold a ticket's paths, or queue for them, so that it can't be taken. */
export type Holders = (ticket: Ticket) => string[];

export function holdersAmong(holds: readonly (Claim | Queued)[]): Holders {
  let index: HoldIndex<Claim | Queued> | undefined;
  const known = new WeakMap<Ticket, string[]>();
  return (ticket) => {
    const { status, paths, assignee: agent = '' } = ticket;
    if (status !== 'todo' || paths.length === 0) return [];
    const wanted = { agent, paths, files: [], locks: [], mode: 'exclusive' as const };
    const agents =
      known.get(ticket) ??
      unique((index ??= new HoldIndex(holds)).rivalsOf(wanted).map((hold) => hold.agent));
    known.set(ticket, agents);
    return agents;
  };
}

export function isBlocked(ticket: Ticket, tickets: Tickets, holders: Holders): boolean {
  const { status, hold, dependsOn } = ticket;
  if (holders(ticket).length > 0) return true;
  const isOpen = (id: string): boolean => (tickets.get(id)?.status ?? 'done') !== 'done';
  return status !== 'done' && (hold !== undefined || dependsOn.some(isOpen));
}

export function dependentsOf({ id }: Ticket, tickets: Tickets): Ticket[] {
  return [...tickets.values()].filter(({ dependsOn }) => dependsOn.includes(id)).sort(mostUrgent);
}

/** Names the unfinished tickets that one depends on, if there are any. */
export function waitsFor({ dependsOn }: Ticket, tickets: Tickets): string | undefined {
  const open = dependsOn
    .flatMap((id) => tickets.get(id) ?? [])
    .filter(({ status }) => status !== 'done');
  const titles = someOf(open.map(({ title }) => title));
  if (open.length === 0) return undefined;
  return open.length === 1 ? titles : `${open.length}: ${titles}`;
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
