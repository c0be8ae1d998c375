// Checks a backlog against the board, and cuts it into transactions that can each stand alone.
import { atLimit, invalid } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Ticket } from '../protocol/rows.js';
import { someOf } from '../protocol/text.js';
import type { CheckedBacklog, CheckedEntry } from './read.js';

export type BoardTicket = Pick<Ticket, 'id' | 'key' | 'dependsOn'>;

export interface Plan {
  /** Each entry comes after all that it depends on, so a batch may be cut anywhere. */
  batches: CheckedEntry[][];
  created: number;
  warnings: string[];
}

/** Leaves room for what events add, and keeps other writers' waits short. */
const BATCH_BYTES = LIMITS.transactionBytes / 4;
const BATCH_TICKETS = 500;
/** What an event adds to its ticket at the least, so that all that fits one transaction gets one. */
const LEAST_EVENT_BYTES = 150;

/** Whether the server would check all of it in one transaction, so that the board needn't be read. */
export function isSelfContained({ entries }: CheckedBacklog): boolean {
  const keys = new Set(entries.map(({ ticket }) => ticket.key));
  const isClosed = entries.every(({ ticket }) =>
    (ticket.dependsOn ?? []).every((key) => keys.has(key)),
  );
  return isClosed && slicesOf(entries).length <= 1;
}

export function planImport(backlog: CheckedBacklog, board: readonly BoardTicket[]): Plan {
  // A ticket is named by its key if it has one, and otherwise by its id.
  const names = new Map(board.map(({ id, key = id }) => [id, key]));
  for (const { key } of board) if (key !== undefined) names.set(key, key);
  const created = backlog.entries.filter(
    ({ ticket }) => names.get(ticket.key) !== ticket.key,
  ).length;
  if (board.length + created > LIMITS.ticketsPerProject) {
    throw atLimit('tickets in one project', LIMITS.ticketsPerProject);
  }
  const namesOf = (references: string[]): string[] =>
    references.flatMap((each) => names.get(each) ?? []);
  const graph = new Map(board.map(({ id, key = id, dependsOn }) => [key, namesOf(dependsOn)]));
  for (const { ticket } of backlog.entries) names.set(ticket.key, ticket.key);

  const missing = new Set<string>();
  const entries = backlog.entries.map((entry) => {
    const { key, dependsOn } = entry.ticket;
    if (!dependsOn) return entry;
    for (const reference of dependsOn.filter((each) => !names.has(each))) {
      const problem = `dependsOn: no ticket has the key or id ${reference}`;
      if (!backlog.mayBePartial) throw invalid(entry.location, problem);
      missing.add(reference);
    }
    graph.set(key, namesOf(dependsOn));
    return { ...entry, ticket: { ...entry.ticket, dependsOn: namesOf(dependsOn) } };
  });

  const ordered = dependenciesFirst(entries, graph);
  const fitsOne =
    entries.reduce((sum, { bytes }) => sum + bytes + LEAST_EVENT_BYTES, 0) <=
    LIMITS.transactionBytes;
  const warning = `Left out dependencies that neither the file nor the board has: ${someOf([...missing], 10)}.`;
  return {
    batches: fitsOne ? [ordered] : slicesOf(ordered),
    created,
    warnings: missing.size > 0 ? [warning] : [],
  };
}

/** A depth-first topological sort, with a stack of its own, since a chain may be very long. */
function dependenciesFirst(entries: CheckedEntry[], graph: Map<string, string[]>): CheckedEntry[] {
  const byKey = new Map(entries.map((entry) => [entry.ticket.key, entry]));
  const sorted = new Set<string>();
  const path = new Set<string>();
  const stack = [...byKey.keys()].reverse();
  for (let key = stack.at(-1); key !== undefined; key = stack.at(-1)) {
    if (path.delete(key) || sorted.has(key)) {
      sorted.add(key);
      stack.pop();
      continue;
    }
    path.add(key);
    for (const next of (graph.get(key) ?? []).toReversed()) {
      if (path.has(next)) {
        const cycle = [...[...path].slice([...path].indexOf(next)), next];
        const [entry] = cycle.flatMap((each) => byKey.get(each) ?? []);
        throw invalid(
          entry?.location ?? next,
          `dependsOn: would close the cycle ${cycle.join(' → ')}`,
        );
      }
      stack.push(next);
    }
  }
  return [...sorted].flatMap((key) => byKey.get(key) ?? []);
}

function slicesOf(entries: readonly CheckedEntry[]): CheckedEntry[][] {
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
