// Finds the table in CSV as trackers and spreadsheets save it, and tells what each column holds.
import Papa from 'papaparse';
import { BoardcastError, invalid } from '../protocol/errors.js';
import { clip } from '../protocol/text.js';
import type { ColumnMapping } from './entry.js';
import { folded, HEADINGS, type Role } from './vocabulary.js';

/** The rarest in text comes first: it wins for a single column, whose commas may be unquoted. */
const DELIMITERS = ['\t', '|', ';', ','];
/** A sheet may have a title, or Excel's `sep=` line, above its headings. */
const ROWS_ABOVE_HEADER = 20;
/** With the wrong delimiter, one quoted cell can run to the end of the file. */
const HEADER_CHARACTERS = 200_000;
/** Of these roles every column counts. Of the others, only that with the best heading does. */
const MANY_COLUMNS: Role[] = ['completed', 'dependsOn', 'blocks'];

export interface Column {
  heading: string;
  name: string;
  role: Role | undefined;
  /** Azure DevOps shows a tree by putting each title in `Title 1`, `Title 2` and so on. */
  depth: number | undefined;
}

export interface Row {
  location: string;
  /** The cells that aren't empty. Jira repeats a column for each value of a list. */
  cells: (Column & { text: string })[];
}

interface Header {
  delimiter: string;
  index: number;
  columns: Column[];
}

type Mappings = readonly ColumnMapping[];

export function tableOf(text: string, mappings: Mappings): { columns: Column[]; rows: Row[] } {
  const header = findHeader(text, mappings) ?? refuseHeadless(text);
  let { columns } = header;
  for (const [heading] of mappings) {
    if (columns.some(({ name }) => name === folded(heading))) continue;
    const headings = clip(columns.map((column) => column.heading).join(', '), 300);
    throw invalid('--column', `no column is headed ${JSON.stringify(heading)}, only ${headings}`);
  }
  const rows: Row[] = [];
  let [count, line, offset] = [0, 1, 0];
  Papa.parse<string[]>(text, {
    delimiter: header.delimiter,
    newline: '\n',
    step({ data, errors: [error], meta: { cursor } }) {
      const location = `row ${++count} (line ${line})`;
      line += text.slice(offset, cursor).split('\n').length - 1;
      offset = cursor;
      if (count <= header.index + 1) return;
      if (error) throw invalid(location, `has a quote that is out of place (${error.message})`);
      // Exports that were joined: Jira's pages each have a header, and their columns differ.
      if (isHeaderAgain(data, columns)) columns = columnsOf(data, mappings);
      else if (!isRule(data)) rows.push({ location, cells: cellsOf(data, columns, location) });
    },
  });
  return { columns: header.columns, rows };
}

/** Whether its first lines are those of a table, and not of a document that may hold one. */
export function hasHeader(text: string): boolean {
  const header = findHeader(text, []);
  if (!header) return false;
  const above = text.split('\n', header.index + 1);
  return header.columns.length > 1 && !above.some((line) => /^\s*([|`~]|[-*+#]+ )/.test(line));
}

/** The first row that some delimiter splits into a title's heading and, if possible, another known one. */
function findHeader(text: string, mappings: Mappings): Header | undefined {
  const isSure = ({ columns }: Header): boolean => columns.filter(({ role }) => role).length > 1;
  const candidates = DELIMITERS.flatMap((delimiter) => {
    const preview = ROWS_ABOVE_HEADER + 1;
    const { data } = Papa.parse<string[]>(text.slice(0, HEADER_CHARACTERS), {
      delimiter,
      newline: '\n',
      preview,
    });
    // Inside a table, one cell that says "Task" or "Name" is only a value.
    const tableStart = data.findIndex((cells) => cells.filter((cell) => cell.trim()).length > 1);
    return data
      .map((cells, index) => ({ delimiter, index, columns: columnsOf(cells, mappings) }))
      .filter(({ columns }) => columns.some(({ role }) => role === 'title'))
      .filter((header) => isSure(header) || tableStart < 0 || header.index <= tableStart);
  });
  const [best] = candidates.sort(
    (a, b) => Number(isSure(b)) - Number(isSure(a)) || a.index - b.index,
  );
  return best;
}

function refuseHeadless(text: string): never {
  const start = JSON.stringify(clip(text.trimStart().split('\n', 1).join(), 80));
  throw new BoardcastError(
    'invalid',
    `it is not JSON, has no tasks such as "- [ ] Title", and no column of titles; it begins ${start}. ` +
      "If it is CSV, name that column with --column 'HEADING=title'",
  );
}

function columnsOf(headings: string[], mappings: Mappings): Column[] {
  const given = new Map(mappings.map(([heading, field]) => [folded(heading), field]));
  const names = headings.map(folded);
  const isTree = names.includes('title1') && !names.includes('title');
  const depths = names.map((name) => (isTree ? /^title(\d)$/.exec(name)?.[1] : undefined));
  const plain = names.map((name, index) => (depths[index] ? 'title' : name));

  const roles = new Map(given);
  for (const [role, known] of HEADINGS) {
    if ([...given.values()].includes(role)) continue;
    const present = known.filter((name) => plain.includes(name) && !roles.has(name));
    for (const name of MANY_COLUMNS.includes(role) ? present : present.slice(0, 1)) {
      roles.set(name, role);
    }
  }
  return headings.map((heading, index) => {
    const role = given.get(names[index]!) ?? roles.get(plain[index]!);
    return {
      heading: heading.trim() || `column ${index + 1}`,
      name: names[index]!,
      role: role === 'fields' ? undefined : role,
      depth: Number(depths[index]) || undefined,
    };
  });
}

function isHeaderAgain(cells: string[], columns: Column[]): boolean {
  const known = columns.filter(({ role }) => role);
  const headings = cells.map((cell) => cell.trim());
  return (known.length > 1 ? known : columns).every(({ heading }) => headings.includes(heading));
}

/** An empty row, or the line under the headings of a Markdown table. */
function isRule(cells: string[]): boolean {
  return cells.every((cell) => /^(:?-+:?)?$/.test(cell.trim()));
}

function cellsOf(texts: string[], columns: Column[], location: string): Row['cells'] {
  return texts.flatMap((text, index) => {
    const column = columns[index];
    if (text.trim() === '') return [];
    if (column) return [{ ...column, text: text.trim() }];
    throw invalid(
      location,
      `has more cells than the ${columns.length} headings; is a quote missing?`,
    );
  });
}
