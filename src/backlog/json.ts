// Rows of JSON, and the two formats whose rows are nearly tickets: Boardcast's own, and `gh`'s.
import { createScanner, type JSONVisitor, printParseErrorCode, visit } from 'jsonc-parser';
import { invalid, messageOf } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { valueFromText } from '../protocol/query.js';
import { type Backlog, keyFromTitle } from './entry.js';

export interface JsonRow {
  /** Such as `row 3 (line 14)`. */
  location: string;
  fields: Fields;
}

/**
 * Finds the objects in JSON arrays, JSON Lines or a run of printed objects. It only looks for where
 * each begins and ends, which `JSON.parse` can't tell and which a message about a bad row needs.
 */
export function jsonRowsOf(text: string): JsonRow[] {
  const rows: JsonRow[] = [];
  const scanner = createScanner(text, true);
  const line = (): number => scanner.getTokenStartLine() + 1;
  let isInArray = false;
  let open: { location: string; line: number; start: number; depth: number } | undefined;

  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const index = scanner.getTokenOffset();
    const token = text.slice(index, scanner.getPosition()).trim();
    if (open) {
      if (token === '{') open.depth += 1;
      if (token === '}' && --open.depth === 0) {
        rows.push(parseRow(open.location, open.line, text.slice(open.start, index + 1)));
        open = undefined;
      }
    } else if (token === (isInArray ? ']' : '[')) isInArray = !isInArray;
    else if (token !== ',' && token !== '') {
      const location = `row ${rows.length + 1} (line ${line()})`;
      if (token !== '{') throw invalid(location, 'is not a JSON object such as {"title": "..."}');
      open = { location, line: line(), start: index, depth: 1 };
    }
  }
  if (open) throw invalid(open.location, 'is not JSON (its closing } is missing)');
  if (isInArray)
    throw invalid(`line ${line()}`, 'the closing ] is missing; was the file cut short?');
  return rows;
}

function parseRow(location: string, firstLine: number, text: string): JsonRow {
  try {
    return { location, fields: JSON.parse(text) as Fields };
  } catch (error) {
    // A row may be a whole file, and `JSON.parse` doesn't say on which line it failed.
    let cause: string | undefined;
    const onError: JSONVisitor['onError'] = (code, _offset, _length, line) => {
      cause ??= `${printParseErrorCode(code)} on line ${firstLine + line}`;
    };
    visit(text, { onError }, { disallowComments: true });
    throw invalid(location, `is not JSON (${cause ?? messageOf(error)})`);
  }
}

/** What `gh issue list` stops at, unless it is given --limit. */
const GH_DEFAULT_LIMIT = 30;

export function readTickets(rows: readonly JsonRow[]): Backlog {
  const entries = rows.map(({ location, fields }) => {
    const given = withoutNulls(fields);
    const ticket = 'number' in fields ? fromIssue(given, location) : fromTicket(given);
    if (typeof ticket.priority === 'string')
      ticket.priority = valueFromText(['number'], ticket.priority);
    return { location, ticket };
  });
  const issues = rows.filter(({ fields }) => 'number' in fields).length;
  const format = issues > 0 && issues === rows.length ? 'GitHub JSON' : 'Boardcast JSON';
  const warnings =
    issues === GH_DEFAULT_LIMIT
      ? [`gh lists only ${issues} open issues, unless it is given --state all and --limit.`]
      : [];
  return { format, entries, mayBePartial: false, warnings };
}

export function withoutNulls(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
}

function fromTicket({ id, ...ticket }: Fields): Fields {
  if (Array.isArray(ticket.dependsOn)) ticket.dependsOn = ticket.dependsOn.map(asKey);
  return { ...ticket, key: asKey(ticket.key ?? id) ?? keyFromTitle(ticket.title) };
}

function asKey(value: unknown): unknown {
  return typeof value === 'number' ? String(value) : value;
}

/** A row of `gh issue list --json`. What a ticket has no field for is kept in `fields`. */
function fromIssue(issue: Fields, location: string): Fields {
  const { number, title, body, state = 'open', labels, ...rest } = issue;
  const { key, status, priority, paths, dependsOn, ...others } = rest;
  if (!/^[1-9]\d*$/.test(String(number))) throw invalid(location, 'number: must be a whole number');
  if (typeof state !== 'string' || !/^(open|closed|merged)$/i.test(state)) {
    throw invalid(location, `state: must be OPEN or CLOSED, not ${JSON.stringify(state)}`);
  }
  if (labels !== undefined && !Array.isArray(labels))
    throw invalid(location, 'labels: must be a list');
  const names = labels?.map((label: Fields | string | null) =>
    typeof label === 'object' ? label?.name : label,
  );
  return {
    key: key ?? `gh-${Number(number)}`,
    title,
    body,
    status: status ?? (state.toLowerCase() === 'open' ? undefined : 'done'),
    priority,
    paths,
    dependsOn,
    fields: { ...others, number: Number(number), labels: names },
  };
}
