// CSV as Jira, Linear and spreadsheets save it.
import Papa from 'papaparse';
import { unique } from '../common/collections.js';
import { BoardcastError, invalid } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { clip } from '../protocol/text.js';
import { type Backlog, folded, keyFromTitle, type Vocabulary } from './entry.js';

/** The headings of each kind of column. Of those that a file has, the first counts. */
const HEADINGS = {
  title: ['Title', 'Summary', 'Subject', 'Task name', 'Task', 'Name'],
  key: ['Issue key', 'Work item key', 'Key', 'ID', 'Task ID', 'Ticket ID', 'Issue ID', '#'],
  body: ['Description', 'Body', 'Details', 'Notes'],
  status: ['Status', 'State'],
  priority: ['Priority'],
  labels: ['Labels', 'Label', 'Tags', 'Tag'],
  paths: ['Paths', 'Path'],
  dependsOn: ['Depends on', 'Dependencies', 'Blocked by', 'Inward issue link (Blocks)'],
  blocks: ['Blocks', 'Blocking', 'Outward issue link (Blocks)'],
};
type Role = keyof typeof HEADINGS;
const ROLES = Object.keys(HEADINGS) as Role[];

/** Their translation loses detail, so the file's own words are kept too. */
const ALSO_IN_FIELDS: (Role | undefined)[] = ['status', 'priority'];

/** The rarest in text comes first: it wins for a single column, whose commas may be unquoted. */
const DELIMITERS = ['\t', '|', ';', ','];
/** A sheet may have a title, or Excel's `sep=` line, above its headings. */
const ROWS_ABOVE_HEADER = 20;
/** With the wrong delimiter, one quoted cell can run to the end of the file. */
const HEADER_CHARACTERS = 200_000;

interface Column {
  heading: string;
  name: string;
  role: Role | undefined;
}

interface Header {
  delimiter: string;
  index: number;
  columns: Column[];
}

interface Row {
  location: string;
  /** The cells that aren't empty. Jira repeats a column for each value of a list. */
  cells: (Column & { text: string })[];
}

export function readCsv(file: string, vocabulary: Vocabulary): Backlog {
  const { columns, rows } = tableOf(file.replace(/\r\n?/g, '\n'));
  const hasRole = (wanted: Role): boolean => columns.some(({ role }) => role === wanted);
  const hasColumn = (heading: string): boolean =>
    columns.some(({ name }) => name === folded(heading));
  const isLinear = hasColumn('Team') && hasColumn('Cycle Number');
  const isJira = hasColumn('Issue key') || hasColumn('Work item key');
  const dependencies = hasRole('dependsOn') || hasRole('blocks') ? dependenciesOf(rows) : undefined;

  const hasKeys = rows.some((row) => textsOf(row, 'key').length > 0);

  const entries = rows.map((row) => {
    // A footer or a row of totals must not become a ticket.
    if (hasKeys && textsOf(row, 'key').length === 0) {
      throw invalid(row.location, 'has no key or ID, as other rows do; give it one, or delete it');
    }
    const [title, body, status, priority] = (['title', 'body', 'status', 'priority'] as const).map(
      (role) => textsOf(row, role).join('\n') || undefined,
    );
    const labels = hasRole('labels') ? listOf(row, 'labels') : undefined;
    const ticket = {
      key: keyOf(row),
      title: isLinear ? unguarded(title) : title,
      body: isLinear ? unguarded(body) : body,
      status: vocabulary.status(status, categoryOf(row, isLinear)),
      priority: vocabulary.priority(priority),
      paths: hasRole('paths') ? listOf(row, 'paths') : undefined,
      dependsOn: dependencies?.get(keyOf(row)),
      fields: { ...fieldsOf(row), ...(labels && { labels }) },
    };
    return { location: row.location, ticket };
  });
  const format = isJira ? 'Jira CSV' : isLinear ? 'Linear CSV' : 'CSV';
  return { format, entries, mayBePartial: true, warnings: [] };
}

function tableOf(text: string): { columns: Column[]; rows: Row[] } {
  const header = findHeader(text);
  let { columns } = header;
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
      if (isHeaderAgain(data, columns)) columns = columnsOf(data);
      else rows.push({ location, cells: cellsOf(data, columns, location) });
    },
  });
  return { columns: header.columns, rows: rows.filter(({ cells }) => cells.length > 0) };
}

/** The first row that some delimiter splits into a title's heading and, if possible, another known one. */
function findHeader(text: string): Header {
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
      .map((cells, index) => ({ delimiter, index, columns: columnsOf(cells) }))
      .filter(({ columns }) => columns.some(({ role }) => role === 'title'))
      .filter((header) => isSure(header) || tableStart < 0 || header.index <= tableStart);
  });
  const [best] = candidates.sort(
    (a, b) => Number(isSure(b)) - Number(isSure(a)) || a.index - b.index,
  );
  if (best) return best;
  const start = JSON.stringify(clip(text.trimStart().split('\n', 1).join(), 80));
  const wanted = `CSV with one of the columns ${HEADINGS.title.join(', ')}`;
  throw new BoardcastError('invalid', `it is neither JSON nor ${wanted}; it begins ${start}`);
}

function columnsOf(headings: string[]): Column[] {
  const names = headings.map(folded);
  const chosen = ROLES.map((role) =>
    HEADINGS[role].map(folded).find((name) => names.includes(name)),
  );
  return headings.map((heading, index) => ({
    heading: heading.trim() || `column ${index + 1}`,
    name: names[index] ?? '',
    role: ROLES[chosen.indexOf(names[index] ?? '')],
  }));
}

function isHeaderAgain(cells: string[], columns: Column[]): boolean {
  const known = columns.filter(({ role }) => role);
  return (known.length > 1 ? known : columns).every(({ heading }) => cells.includes(heading));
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

function textsOf({ cells }: Row, wanted: Role): string[] {
  return cells.filter(({ role }) => role === wanted).map(({ text }) => text);
}

function textUnder({ cells }: Row, heading: string): string | undefined {
  const wanted = folded(heading);
  return cells.find(({ name }) => name === wanted)?.text;
}

function listOf(row: Row, role: Role): string[] {
  return unique(textsOf(row, role).flatMap(itemsOf));
}

/** A comma in braces belongs to a pattern, as in `src/{a,b}`. */
function itemsOf(text: string): string[] {
  const items = text.match(/(?:\{[^{}]*\}|[^,;\n])+/g) ?? [];
  return items.map((item) => item.trim()).filter(Boolean);
}

function keyOf(row: Row): string {
  return textsOf(row, 'key')[0] ?? keyFromTitle(textsOf(row, 'title')[0]);
}

function fieldsOf({ cells }: Row): Fields {
  const texts = new Map<string, string[]>();
  for (const { heading, role, text } of cells) {
    if (role && !ALSO_IN_FIELDS.includes(role)) continue;
    texts.set(heading, [...(texts.get(heading) ?? []), text]);
  }
  return Object.fromEntries(
    Array.from(texts, ([heading, values]) => [heading, values.length > 1 ? values : values[0]]),
  );
}

/** Jira has a column for it. Linear dates each stage that an issue has reached. */
function categoryOf(row: Row, isLinear: boolean): string | undefined {
  if (isLinear) return ['Canceled', 'Completed', 'Started'].find((stage) => textUnder(row, stage));
  return textUnder(row, 'Status Category') ?? (textUnder(row, 'Resolved') && 'done');
}

/** Linear puts an apostrophe before text that a spreadsheet would take for a formula. */
function unguarded(text: string | undefined): string | undefined {
  return text?.replace(/^'(?=[-+=@>])/, '');
}

/** By key, from both ends of each link. A link may name a key, Jira's numeric id, or a title. */
function dependenciesOf(rows: readonly Row[]): Map<string, string[]> {
  const keys = new Map<string | undefined, string>([
    ...rows.map((row) => [textsOf(row, 'title')[0], keyOf(row)] as const),
    ...rows.map((row) => [textUnder(row, 'Issue id'), keyOf(row)] as const),
    ...rows.map((row) => [keyOf(row), keyOf(row)] as const),
  ]);
  const linked = (row: Row, role: Role): string[] =>
    textsOf(row, role)
      .flatMap((text) => (keys.has(text) ? [text] : itemsOf(text)))
      .map((name) => keys.get(name) ?? name);

  const dependencies = new Map(rows.map((row) => [keyOf(row), linked(row, 'dependsOn')]));
  for (const row of rows) {
    for (const blocked of linked(row, 'blocks')) dependencies.get(blocked)?.push(keyOf(row));
  }
  return dependencies;
}
