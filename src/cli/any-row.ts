// Shows rows of any kind, by what their fields are named and hold.
import { fromNow } from '../common/wording.js';
import type { Fields } from '../protocol/json.js';
import type { Attempt, Work } from '../protocol/rows.js';
import { clip, someOf } from '../protocol/text.js';
import { CELL_CHARACTERS, type Columns, indented, table } from './table.js';

const LAST_CELL_CHARACTERS = 200;

/** The id comes first. A column too wide to be aligned whole comes last, where less is cut. */
export function rowsTable(rows: readonly Fields[]): string[] {
  const widths = new Map<string, number>();
  for (const [key, value] of rows.flatMap((row) => Object.entries(row))) {
    widths.set(key, Math.max(widths.get(key) ?? 0, cellOf(key, value).length));
  }
  const widest = Math.max(CELL_CHARACTERS, ...widths.values());
  const rank = (key: string): number => (key === 'id' ? 0 : widths.get(key) === widest ? 2 : 1);
  const columns: Columns<Fields> = {};
  for (const key of [...widths.keys()].sort((left, right) => rank(left) - rank(right))) {
    columns[labelOf(key)] = (row) => cellOf(key, row[key]);
  }
  return table(rows, columns);
}

function cellOf(key: string, value: unknown): string {
  const text = Array.isArray(value) ? someOf(value.map(textOf)) : fieldText(key, value);
  return key === 'commit' ? shortCommit(text) : clip(text, LAST_CELL_CHARACTERS);
}

export function shortCommit(commit: string): string {
  return commit.replace(/^([0-9a-f]{10})[0-9a-f]{30,}$/, '$1');
}

/** One row in full, with nothing clipped. */
export function rowLines(noun: string, { id, ...fields }: Fields): string[] {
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

function workText({ branch, commit, uncommitted, conflicts, folder, landedAs }: Work): string {
  const parts = [
    [branch, commit && shortCommit(commit)].filter(Boolean).join(' at '),
    landedAs && `landed as ${shortCommit(landedAs)}`,
    folder && `in ${folder}`,
    uncommitted && `uncommitted: ${uncommitted.join(', ')}`,
    conflicts && `conflicts with main in ${conflicts.join(', ')}`,
  ];
  return parts.filter(Boolean).join('; ');
}

function attemptText({ agent, reason, work, tsMs }: Attempt): string {
  return `${agent}, ${fromNow(tsMs)}: ${reason}${work ? `\n  ${workText(work)}` : ''}`;
}

function fieldText(key: string, value: unknown): string {
  if (key === 'work' && value) return workText(value as Work);
  if (key === 'attempts' && value) return (value as Attempt[]).map(attemptText).join('\n');
  return /(At|^ts)Ms$/.test(key) && typeof value === 'number' ? fromNow(value) : textOf(value);
}

export function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).join(', ');
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}
