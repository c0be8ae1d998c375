// Rows of JSON, and Boardcast's own format, whose rows are tickets.
import { createScanner, type JSONVisitor, printParseErrorCode, visit } from 'jsonc-parser';
import { invalid, messageOf } from '../protocol/errors.js';
import { type Fields, isFields } from '../protocol/json.js';
import { type ColumnMapping, type Entry, keyFromTitle } from './entry.js';
import { folded, type Vocabulary } from './vocabulary.js';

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

/** Renames the members that `--column` names. Labels, and what is only kept, go into `fields`. */
export function withColumns(rows: JsonRow[], mappings: readonly ColumnMapping[]): JsonRow[] {
  for (const [heading, field] of mappings) {
    let isFound = false;
    for (const row of rows) {
      const name = Object.keys(row.fields).find((each) => folded(each) === folded(heading));
      if (name === undefined) continue;
      isFound = true;
      const { [name]: value, ...rest } = row.fields;
      const kept = isFields(rest.fields) ? rest.fields : {};
      row.fields =
        field === 'fields' || field === 'labels'
          ? { ...rest, fields: { ...kept, [field === 'labels' ? field : name]: value } }
          : { ...rest, [field]: value };
    }
    if (!isFound) throw invalid('--column', `no row has a member ${JSON.stringify(heading)}`);
  }
  return rows;
}

export function withoutNulls(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
}

/** A word that is unknown is left as it is, to be refused: here it is a slip, and no team's own. */
export function fromTicket({ location, fields }: JsonRow, vocabulary: Vocabulary): Entry {
  const { id, ...ticket } = withoutNulls(fields);
  const { status, priority, dependsOn } = ticket;
  if (typeof status === 'string' && vocabulary.meaningOf(status)) {
    const state = vocabulary.state(status);
    Object.assign(ticket, state, { hold: ticket.hold ?? state.hold });
  } else if (fields.hold === null) ticket.hold = null;
  if (typeof priority === 'string') ticket.priority = vocabulary.priority(priority) ?? priority;
  if (Array.isArray(dependsOn)) ticket.dependsOn = dependsOn.map(asKey);
  const key = asKey(ticket.key ?? id) ?? keyFromTitle(ticket.title);
  return { location, ticket: { ...ticket, key } };
}

function asKey(value: unknown): unknown {
  return typeof value === 'number' ? String(value) : value;
}
