// Makes tickets of a table's rows: a spreadsheet's, or an export of Jira, Linear, Asana and the like.
import { MultiMap, unique } from '../common/collections.js';
import { invalid } from '../protocol/errors.js';
import type { Fields } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { clip, someOf } from '../protocol/text.js';
import { type Backlog, type ColumnMapping, keyFromTitle } from './entry.js';
import { type Column, type Row, tableOf } from './table.js';
import { folded, isNo, isYes, type Role, type State, type Vocabulary } from './vocabulary.js';

/** A ticket holds these in full. The other columns are kept in `fields`, in the file's own words. */
const TAKEN_WHOLE: Role[] = ['title', 'key', 'body', 'labels', 'paths', 'dependsOn', 'blocks'];
const OF_STATE: Role[] = ['status', 'section', 'category', 'completed', 'resolved', 'hold'];

/** By headings that only they have. */
const TRACKERS = {
  Jira: ['Issue key'],
  Linear: ['Team', 'Cycle Number'],
  Asana: ['Section/Column'],
  Trello: ['Card ID'],
  'Azure DevOps': ['Work Item Type', 'State'],
};

const DATE = /\d{4}|\d[-/.]\w+[-/.]\d/;
/** So many commas of a title are looked past, where a cell lists titles. */
const TITLE_COMMAS = 8;

export function readCsv(
  text: string,
  vocabulary: Vocabulary,
  mappings: readonly ColumnMapping[],
): Backlog {
  const { columns, rows } = tableOf(text, mappings);
  const has = (...roles: Role[]): boolean =>
    columns.some(({ role }) => role && roles.includes(role));
  const tracker = trackerOf(columns);
  const plain = tracker === 'Linear' ? unguarded : (text?: string) => text;
  wholeKeys(rows);
  const references = new References(rows);
  const dependencies = has('dependsOn', 'blocks') ? dependenciesOf(rows, references) : undefined;
  const parents = parentsOf(rows, references);
  const hasKeys = rows.some((row) => textOf(row, 'key'));

  const entries = rows.map((row) => {
    // A footer or a row of totals must not become a ticket.
    if (hasKeys && !textOf(row, 'key')) {
      throw invalid(row.location, 'has no key or ID, as other rows do; give it one, or delete it');
    }
    const ticket = {
      key: keyOf(row),
      title: plain(textOf(row, 'title')),
      body: plain(textOf(row, 'body')),
      ...(has(...OF_STATE) && stateOf(row, vocabulary)),
      priority: vocabulary.priority(textOf(row, 'priority')),
      paths: has('paths') ? listOf(row, 'paths') : undefined,
      dependsOn: dependencies?.get(keyOf(row)),
      fields: { ...fieldsOf(row), ...(has('labels') && { labels: listOf(row, 'labels') }) },
    };
    return { location: row.location, ticket, parent: parents.get(row) };
  });

  const unread = unique(columns.filter(({ role }) => !role).map(({ heading }) => heading));
  const warning = `No status was read. If one of ${someOf(unread, 10)} has it, give --column 'HEADING=status'.`;
  return {
    format: tracker ? `${tracker} CSV` : 'CSV',
    entries,
    mayBePartial: true,
    warnings: has(...OF_STATE) || unread.length === 0 ? [] : [warning],
  };
}

/** Where a program took the ids for numbers, and wrote 1 as 1.0. */
function wholeKeys(rows: readonly Row[]): void {
  const keys = rows.flatMap(({ cells }) => cells.filter(({ role }) => role === 'key'));
  if (!keys.every(({ text }) => /^\d+\.0$/.test(text))) return;
  for (const cell of keys) cell.text = cell.text.slice(0, -2);
}

function trackerOf(columns: Column[]): string | undefined {
  const names = columns.map(({ name }) => name);
  const fits = (headings: string[]): boolean => headings.every((it) => names.includes(folded(it)));
  return Object.entries(TRACKERS).find(([, headings]) => fits(headings))?.[0];
}

function textsOf({ cells }: Row, wanted: Role): string[] {
  return cells.filter(({ role }) => role === wanted).map(({ text }) => text);
}

function textOf(row: Row, role: Role): string | undefined {
  return textsOf(row, role).join('\n') || undefined;
}

function listOf(row: Row, role: Role): string[] {
  const filled = textsOf(row, role).filter((text) => !/^(n\/a|none|\p{Pd})$/iu.test(text));
  return unique(filled.flatMap(itemsOf));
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
    if (role && TAKEN_WHOLE.includes(role)) continue;
    texts.set(heading, [...(texts.get(heading) ?? []), text]);
  }
  return Object.fromEntries(
    Array.from(texts, ([heading, values]) => [heading, values.length > 1 ? values : values[0]]),
  );
}

function stateOf(row: Row, vocabulary: Vocabulary): State {
  const isSet = (role: Role): boolean =>
    textsOf(row, role).some((text) => isYes(text) || DATE.test(text));
  // Asana and Trello leave a finished task in whatever list it was.
  if (isSet('completed')) return { status: 'done', hold: null };

  // A section may as well be a topic, so only a known one counts as a status.
  const section = textsOf(row, 'section').find((text) => vocabulary.meaningOf(text));
  const remark = textsOf(row, 'completed').find((text) => !isNo(text));
  const byDates = isSet('resolved') ? 'done' : isSet('started') ? 'doing' : undefined;
  const category = vocabulary.meaningOf(textOf(row, 'category') ?? '') ?? byDates;
  const state = vocabulary.state(textOf(row, 'status') ?? remark ?? section, category);

  const hold = textOf(row, 'hold');
  if (!hold || isNo(hold) || state.status === 'done') return state;
  return { ...state, hold: isYes(hold) ? 'It is marked so' : clip(hold, LIMITS.noteCharacters) };
}

/** Linear puts an apostrophe before text that a spreadsheet would take for a formula. */
function unguarded(text?: string): string | undefined {
  return text?.replace(/^'(?=[-+=@>])/, '');
}

/** A link may name a key, Jira's numeric id, or a title. */
class References {
  readonly #byId = new Map<string, string>();
  readonly #byTitle = new MultiMap<string, string>();

  constructor(rows: readonly Row[]) {
    for (const row of rows) {
      this.#byTitle.add(folded(textOf(row, 'title') ?? ''), keyOf(row));
      for (const number of textsOf(row, 'number')) this.#byId.set(number, keyOf(row));
    }
    for (const row of rows) this.#byId.set(keyOf(row), keyOf(row));
  }

  /** The keys that a row's cells name. What no row answers to is left as it is. */
  of(row: Row, role: Role): string[] {
    return textsOf(row, role).flatMap((text) => {
      const items = itemsOf(text);
      const keys: string[] = [];
      while (items.length > 0) {
        let count = Math.min(items.length, TITLE_COMMAS + 1);
        while (count > 1 && !this.#find(items.slice(0, count).join(', '), row)) count -= 1;
        const name = items.splice(0, count).join(', ');
        const words = name.split(/[\s&+]+/).map((word) => this.#find(word, row));
        const found = this.#find(name, row) ?? (words.every(Boolean) ? words.flat() : undefined);
        keys.push(...((found as string[] | undefined) ?? (isNo(name) ? [] : [keyFromTitle(name)])));
      }
      return keys;
    });
  }

  #find(name: string, from: Row): string[] | undefined {
    const key = this.#byId.get(name) ?? this.#byId.get(name.replace(/^#|[.,]0+$/g, ''));
    if (key !== undefined) return [key];
    const titled = [...this.#byTitle.get(folded(name))].filter((other) => other !== keyOf(from));
    return titled.length > 0 ? titled : undefined;
  }
}

/** By key, from both ends of each link. */
function dependenciesOf(rows: readonly Row[], references: References): Map<string, string[]> {
  const dependencies = new Map(rows.map((row) => [keyOf(row), references.of(row, 'dependsOn')]));
  for (const row of rows) {
    for (const blocked of references.of(row, 'blocks')) dependencies.get(blocked)?.push(keyOf(row));
  }
  return dependencies;
}

function parentsOf(rows: readonly Row[], references: References): Map<Row, string | undefined> {
  const places = new Map(rows.map((row, index) => [keyOf(row), index]));
  const trail: string[] = [];
  return new Map(
    rows.map((row, index) => {
      const depth = row.cells.find((cell) => cell.depth)?.depth ?? 0;
      trail.length = depth;
      const above = trail.findLast(Boolean);
      trail.push(keyOf(row));
      // Asana names a parent by its title, which several may have, and lists it before its parts.
      const named = references.of(row, 'parent');
      const nearest = named.findLast((key) => (places.get(key) ?? Infinity) < index);
      return [row, nearest ?? named[0] ?? above];
    }),
  );
}
