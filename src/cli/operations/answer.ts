import type { OperationName, Output, Peer } from '../../client/index.js';
import { type Fields, isFields } from '../../protocol/json.js';
import { shellWord } from '../../protocol/text.js';
import { rowLines, textOf } from '../any-row.js';
import { indented, table } from '../table.js';
import { blackboardLines, listLines } from '../views.js';

const OWN_LAYOUTS: { [Name in OperationName]?: (answer: Output<Name>) => string[] } = {
  'blackboard/get': ({ blackboard, next }) => [...blackboardLines(blackboard), ...moreLines(next)],
  'inbox/list': inboxLines,
  'diffs/get': ({ change }) =>
    change
      ? [...change.diff.trimEnd().split('\n'), ...(change.isCut ? ['(cut short)'] : [])]
      : ['No diff is attached.'],
};

export function answerLines(operation: OperationName, answer: Fields, input: Fields): string[] {
  return OWN_LAYOUTS[operation]?.(answer as never) ?? byShape(answer, input);
}

/** Lays out any answer, so that a new operation needs no code here. */
function byShape(answer: Fields, input: Fields): string[] {
  const parts = Object.entries(answer);
  const lines = parts.flatMap(([name, value], index) => {
    if (name === 'next') return moreLines(textOf(value));
    if (name === 'unknownNames') return [`No agent here has been called ${textOf(value)} yet.`];
    if (name === 'unclaimed') return [`Not claimed for you, since it isn't free: ${textOf(value)}`];
    if (name === 'toCome')
      return [value ? 'More may come: work is under way.' : 'Nothing more will come.'];
    if (name === 'peer' && value) return listLines('peers', [value as Peer]);
    if (isFields(value)) return rowLines(name, value);
    if (value === null) return [`No ${name} is ready.`];
    if (!Array.isArray(value) || !value.every(isFields)) return [`${name}: ${textOf(value)}`];
    if (value.length === 0) return Object.values(answer).some(isFields) ? [] : [emptyLine(name)];

    const singular = name.replace(/ies$/, 'y').replace(/s$/, '');
    if (singular in input) return value.flatMap((row) => rowLines(singular, row));
    const rows = listLines(name, value);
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
  return [...byShape(news, {}), ...sections];
}

function emptyLine(name: string): string {
  return name.endsWith('ed') ? `Nothing is ${name}.` : `No ${name}.`;
}

function moreLines(next: string | undefined): string[] {
  return next === undefined ? [] : [`There is more: add --after ${shellWord(next)}`];
}
