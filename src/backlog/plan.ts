// Checks a backlog against the board, and cuts it into transactions that can each stand alone.
import { MultiMap } from '../common/collections.js';
import { finish } from '../common/scheduler.js';
import type { Linked } from '../domain/tickets/cycles.js';
import { resolveRows, type TicketIndex } from '../domain/tickets/import-rows.js';
import { nameOf } from '../domain/tickets/ticket.js';
import { asRefusal, BoardcastError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Ticket } from '../protocol/rows.js';
import type { CheckedBacklog, CheckedEntry } from './entry.js';
import { refuseOtherBacklog } from './keys.js';
import { link } from './links.js';
import { checkRow } from './read.js';

export type BoardTicket = Pick<Ticket, 'id' | 'key' | 'title' | 'dependsOn'>;

export interface Plan {
  /** Each entry comes after all that it depends on, so a batch may be cut anywhere. */
  batches: CheckedEntry[][];
  created: number;
  warnings: string[];
}

export interface PlanOptions {
  prefix?: string | undefined;
  /** It is the backlog that the board has, however many of its titles are new. */
  retitle?: boolean | undefined;
}

interface Weighed extends CheckedEntry {
  /** About what it adds to a transaction. */
  bytes: number;
}

/** Leaves room for what events add, and keeps other writers' waits short. */
const BATCH_BYTES = LIMITS.transactionBytes / 4;
const BATCH_TICKETS = 500;
/** What an event adds to its ticket at the least, so that all that fits one transaction gets one. */
const LEAST_EVENT_BYTES = 150;
/** And at the most: ids, times, and the agent's name. */
const MOST_EVENT_BYTES = 1_024;

export function planImport(
  backlog: CheckedBacklog,
  tickets: readonly BoardTicket[],
  { prefix = '', retitle }: PlanOptions = {},
): Plan {
  const board = indexOf(tickets);
  const titles = new Map(tickets.map(({ key, title }) => [key, title]));
  if (!retitle) refuseOtherBacklog(backlog.entries, prefix, titles);
  const find = (name: string): Linked | undefined => board.withKey(name) ?? board.get(name);
  const { entries, order, warnings } = link(backlog, {
    nameOf: (reference) => find(reference) && nameOf(find(reference)!),
    dependenciesOf: (name) =>
      find(name)?.dependsOn.map((id) => nameOf(board.get(id) ?? { id })) ?? [],
  });

  // The server's own rules, on the whole file, so that no later transaction is refused.
  const rows = entries.map((entry) => checkRow(entry, backlog.format));
  let created = 0;
  let resolved;
  try {
    resolved = finish(resolveRows(board, rows, () => `\0${++created}`));
  } catch (error) {
    throw located(error, entries);
  }
  const byKey = new Map(
    entries.map((entry, index) => {
      const ticket = { ...entry.ticket, paths: resolved[index]!.paths };
      return [ticket.key, weighed({ ...entry, ticket })];
    }),
  );
  const ordered = order.map((key) => byKey.get(key)!);
  const bytes = ordered.reduce((sum, entry) => sum + entry.bytes + LEAST_EVENT_BYTES, 0);
  const batches = bytes <= LIMITS.transactionBytes ? [ordered] : slicesOf(ordered);
  return { batches, created, warnings };
}

/** A refusal of these entries, with each row named by its place in the file. */
export function located(error: unknown, entries: readonly CheckedEntry[]): BoardcastError {
  const { code, message, details } = asRefusal(error);
  const place = (row: string, index: string): string => entries[Number(index)]?.location ?? row;
  const text = message.replace(/^(tickets\[\d+\])\./, '$1: ').replace(/tickets\[(\d+)\]/g, place);
  return new BoardcastError(code, text, details);
}

function indexOf(tickets: readonly BoardTicket[]): TicketIndex {
  const byId = new Map(tickets.map((ticket) => [ticket.id, ticket]));
  const byKey = new Map(tickets.map((ticket) => [ticket.key, ticket]));
  const dependents = new MultiMap<string, BoardTicket>();
  for (const ticket of tickets) for (const other of ticket.dependsOn) dependents.add(other, ticket);
  return {
    size: tickets.length,
    get: (id) => byId.get(id),
    withKey: (key) => byKey.get(key),
    dependentsOf: (id) => dependents.get(id),
  };
}

function weighed(entry: CheckedEntry): Weighed {
  const bytes = Buffer.byteLength(JSON.stringify(entry.ticket));
  const most = LIMITS.transactionBytes - MOST_EVENT_BYTES;
  if (bytes <= most) return { ...entry, bytes };
  const problem = `is over the limit of ${most / 1024} KiB for a ticket`;
  throw new BoardcastError('too_large', `${entry.location}: ${problem}`);
}

function slicesOf(entries: readonly Weighed[]): CheckedEntry[][] {
  const slices: CheckedEntry[][] = [];
  let bytes = 0;
  for (const entry of entries) {
    const last = slices.at(-1);
    bytes += entry.bytes;
    if (last && last.length < BATCH_TICKETS && bytes <= BATCH_BYTES) last.push(entry);
    else {
      slices.push([entry]);
      bytes = entry.bytes;
    }
  }
  return slices;
}
