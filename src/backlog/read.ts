// Tells a backlog's format, and checks the shape of each of its rows.
import { stripVTControlCharacters } from 'node:util';
import type { ImportRow } from '../domain/tickets/import-rows.js';
import { check } from '../protocol/check.js';
import { asRefusal, BoardcastError, invalid } from '../protocol/errors.js';
import { OPERATIONS } from '../protocol/operations/index.js';
import { isBeads, readBeads, readTaskMaster, taskListsOf } from './agent-trackers.js';
import { readChecklist, tasksIn } from './checklist.js';
import { readCsv } from './csv.js';
import type { Backlog, CheckedBacklog, ColumnMapping, Entry } from './entry.js';
import { isIssue, readIssues } from './github.js';
import { fromTicket, jsonRowsOf, withColumns } from './json.js';
import { hasHeader } from './table.js';
import { type Meaning, Vocabulary } from './vocabulary.js';

/** A status of the tracker's, and what it stands for. */
export type StatusMapping = readonly [string, Meaning];

export interface ReadOptions {
  /** The file's name, as the tickets should give it. */
  file?: string | undefined;
  status?: readonly StatusMapping[] | undefined;
  column?: readonly ColumnMapping[] | undefined;
  /** Goes before every key. */
  prefix?: string | undefined;
}

export function readBacklog(text: string, options: ReadOptions = {}): CheckedBacklog {
  // What a failed `gh` leaves in a pipe. An export with no issues is `[]`.
  if (text.trim() === '') throw new BoardcastError('invalid', 'it is empty');
  const vocabulary = new Vocabulary(options.status ?? []);
  const backlog = parse(text.replace(/\r\n?/g, '\n'), vocabulary, options);
  const { prefix = '' } = options;
  const prefixed = (key: string): string => prefix + key;
  const entries = backlog.entries.map((entry, index) => {
    const ticket = checkRow(entry, backlog.format);
    return {
      index,
      location: entry.location,
      ticket: { ...ticket, key: prefixed(ticket.key), dependsOn: ticket.dependsOn?.map(prefixed) },
      parent: entry.parent && prefixed(entry.parent),
      follows: entry.follows?.map(prefixed),
    };
  });
  return { ...backlog, entries, warnings: [...backlog.warnings, ...vocabulary.warnings] };
}

function parse(text: string, vocabulary: Vocabulary, { file, column = [] }: ReadOptions): Backlog {
  if (/^\s*(\/\/.*\n\s*)*(\{|\[\s*([[\]{"\d]|$))/.test(text))
    return readJson(text, vocabulary, column);
  // A cell of a table may hold a checklist, or a fence.
  if (column.length > 0 || hasHeader(text)) return readCsv(text, vocabulary, column);
  const tasks = tasksIn(stripVTControlCharacters(text));
  if (tasks.length > 0) return readChecklist(text, tasks, vocabulary, file);
  const fence = text.split('\n').findIndex((line) => /^\s*(```|~~~)/.test(line));
  if (fence < 0) return readCsv(text, vocabulary, column);
  throw invalid(`line ${fence + 1}`, 'begins a Markdown code fence; save only what is inside it');
}

function readJson(text: string, vocabulary: Vocabulary, column: readonly ColumnMapping[]): Backlog {
  const rows = withColumns(jsonRowsOf(text), column);
  const taskLists = taskListsOf(rows);
  if (taskLists.length > 0) return readTaskMaster(taskLists, vocabulary);
  if (isBeads(rows)) return readBeads(rows, vocabulary);
  if (rows.some(isIssue)) return readIssues(rows, vocabulary);
  const entries = rows.map((row) => fromTicket(row, vocabulary));
  return { format: 'Boardcast JSON', entries, mayBePartial: false, warnings: [] };
}

export function checkRow({ location, ticket }: Entry, format: string): ImportRow {
  try {
    return check(OPERATIONS['tickets/import'].input.shape.tickets.element, ticket);
  } catch (error) {
    const { message, details } = asRefusal(error);
    throw invalid(location, `${message} (read as ${format})${remedyFor(message, details?.field)}`);
  }
}

function remedyFor(message: string, field: unknown): string {
  if (field === 'status') return ". Say what it means with --status 'NAME=todo'";
  if (!message.endsWith('is not a known field')) return '';
  return `. Say what it holds with --column, as in '${String(field)}=body' or '${String(field)}=fields'`;
}
