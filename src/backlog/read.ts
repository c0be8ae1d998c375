// Tells a backlog's format, and checks all that can be checked without the board.
import { unique } from '../common/collections.js';
import { normalizePaths } from '../paths/spelling.js';
import { check } from '../protocol/check.js';
import { BoardcastError, invalid, messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { type Checked, OPERATIONS } from '../protocol/operations/index.js';
import type { Ticket } from '../protocol/rows.js';
import { isBeads, readBeads, readTaskMaster, taskListsOf } from './agent-trackers.js';
import { readCsv } from './csv.js';
import { type Backlog, type Entry, Vocabulary } from './entry.js';
import { jsonRowsOf, readTickets } from './json.js';

export interface CheckedEntry {
  /** Its rank in the file. */
  index: number;
  location: string;
  ticket: Checked<'tickets/import'>['tickets'][number];
  /** About what it adds to a transaction. */
  bytes: number;
}

export interface CheckedBacklog extends Omit<Backlog, 'entries'> {
  entries: CheckedEntry[];
}

/** A status of the tracker's, and the column that it stands for. */
export type StatusMapping = readonly [string, Ticket['status']];

/** An upper bound on what an event adds to its ticket: ids, times, and the agent's name. */
const EVENT_BYTES = 1_024;

export function readBacklog(text: string, statuses: readonly StatusMapping[] = []): CheckedBacklog {
  // What a failed `gh` leaves in a pipe. An export with no issues is `[]`.
  if (text.trim() === '') throw new BoardcastError('invalid', 'it is empty');
  const vocabulary = new Vocabulary(statuses);
  const backlog = parse(text, vocabulary);

  const locations = new Map<string, string>();
  const entries = backlog.entries.map((given, index) => {
    const entry = { ...checkEntry(given, backlog.format), index };
    const { key } = entry.ticket;
    const earlier = locations.get(key);
    if (earlier)
      throw invalid(entry.location, `has the same key as ${earlier}: ${JSON.stringify(key)}`);
    locations.set(key, entry.location);
    return entry;
  });
  return { ...backlog, entries, warnings: [...backlog.warnings, ...vocabulary.warnings] };
}

function parse(text: string, vocabulary: Vocabulary): Backlog {
  if (!/^\s*[[{]/.test(text)) return readCsv(text, vocabulary);
  const rows = jsonRowsOf(text);
  const taskLists = taskListsOf(rows);
  if (taskLists.length > 0) return readTaskMaster(taskLists, vocabulary);
  return isBeads(rows) ? readBeads(rows, vocabulary) : readTickets(rows);
}

function checkEntry(
  { location, ticket: given }: Entry,
  format: string,
): Omit<CheckedEntry, 'index'> {
  let ticket: CheckedEntry['ticket'];
  try {
    ticket = check(OPERATIONS['tickets/import'].input.shape.tickets.element, given);
    ticket.paths &&= normalizePaths(
      ticket.paths.map((path) => path.trim()),
      'paths',
    );
  } catch (error) {
    throw invalid(location, `${messageOf(error)} (read as ${format})`);
  }
  ticket.dependsOn &&= unique(ticket.dependsOn);
  // A new ticket is `todo` anyway, and a known one may have been taken since the last import.
  if (ticket.status === 'todo') delete ticket.status;

  const bytes = Buffer.byteLength(JSON.stringify(ticket));
  if (bytes + EVENT_BYTES > LIMITS.transactionBytes) {
    const limit = `${(LIMITS.transactionBytes - EVENT_BYTES) / 1024} KiB`;
    throw new BoardcastError(
      'too_large',
      `${location}: is over the limit of ${limit} for a ticket`,
    );
  }
  return { location, ticket, bytes };
}
