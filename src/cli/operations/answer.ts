import type { Blackboard, Output, Peer } from '../../client/index.js';
import { fromNow } from '../../common/wording.js';
import { type Fields, isFields } from '../../protocol/json.js';
import { shellWord } from '../../protocol/text.js';
import { type Columns, indented, table } from '../table.js';
import { blackboardLines, VIEWS } from '../views.js';

/** Lays out any operation's answer by its shape, so that a new operation needs no code here. */
export function answerLines(answer: Fields, input: Fields): string[] {
  if (answer.blackboard) return blackboardLines(answer.blackboard as Blackboard);
  if (answer.open) return inboxLines(answer as Output<'inbox/list'>);
  const parts = Object.entries(answer);
  const lines = parts.flatMap(([name, value], index) => {
    if (name === 'next') return [`There is more: add --after ${shellWord(textOf(value))}`];
    if (name === 'unknownNames') return [`No agent here has been called ${textOf(value)} yet.`];
    if (name === 'unclaimed') return [`Not claimed for you, since it isn't free: ${textOf(value)}`];
    if (name === 'peer' && value) return VIEWS.peers([value as Peer]);
    if (isFields(value)) return rowLines(name, value);
    if (value === null) return [`No ${name} is ready.`];
    if (!Array.isArray(value) || !value.every(isFields)) return [`${name}: ${textOf(value)}`];
    if (value.length === 0) return Object.values(answer).some(isFields) ? [] : [emptyLine(name)];

    const singular = name.replace(/ies$/, 'y').replace(/s$/, '');
    if (singular in input) return value.flatMap((row) => rowLines(singular, row));
    const rows = tableLines(name, value);
    return index === 0 ? rows : [`${name}:`, ...indented(rows)];
  });
  return lines.length > 0 ? lines : ['Done.'];
}

function inboxLines({ open, cursor: _cursor, ...news }: Output<'inbox/list'>): string[] {
  const sections = Object.entries(open).flatMap(([name, { count, first }]) => {
    const rows = table(first, {
      id: (row) => row.id,
      from: (row) => row.agent,
      summary: (row) => row.summary,
    });
    return count > 0 ? [`${name} (${count}):`, ...indented(rows)] : [];
  });
  return [...answerLines(news, {}), ...sections];
}

function emptyLine(name: string): string {
  return name.endsWith('ed') ? `Nothing is ${name}.` : `No ${name}.`;
}

function tableLines(name: string, rows: Fields[]): string[] {
  if (Object.hasOwn(VIEWS, name)) return VIEWS[name as keyof typeof VIEWS](rows as never);
  const columns: Columns<Fields> = {};
  for (const key of rows.flatMap(Object.keys)) {
    columns[labelOf(key)] ??= (row) => fieldText(key, row[key]);
  }
  return table(rows, columns);
}

/** One row in full, with nothing clipped. */
function rowLines(noun: string, { id, ...fields }: Fields): string[] {
  const shown = Object.entries(fields)
    .map(([key, value]) => ({ label: labelOf(key), text: fieldText(key, value) }))
    .filter(({ text }) => text !== '');
  const width = Math.max(0, ...shown.map(({ label }) => label.length));
  const lines = shown.flatMap(({ label, text }) =>
    text.split('\n').map((line, index) => `${(index === 0 ? label : '').padEnd(width)}  ${line}`),
  );
  return [`${noun} ${textOf(id)}`, ...indented(lines)];
}

function labelOf(key: string): string {
  return key
    .replace(/^tsMs$/, 'when')
    .replace(/AtMs$/, '')
    .replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

function fieldText(key: string, value: unknown): string {
  return /(At|^ts)Ms$/.test(key) && typeof value === 'number' ? fromNow(value) : textOf(value);
}

function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).join(', ');
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}
