// A form over a live ticket. It keeps only the fields that were touched, each with the value that
// it replaced, so the others follow the server, and a change by somebody else can be told apart.
import type { CallInput, Ticket } from '../../client/index.js';
import { BoardcastError } from '../../protocol/errors.js';
import type { Status } from '../../protocol/rows.js';
import { clip } from '../../protocol/text.js';
import { labelsOf, nameOf } from '../../domain/tickets/ticket.js';
import type { Tickets } from './columns.js';
import { differ, searchFor } from './text.js';

/** A ticket as its form holds it. */
export interface Draft {
  title: string;
  body: string;
  status: Status;
  priority: string;
  assignee: string;
  /** With commas between. */
  labels: string;
  /** One a line. */
  paths: string;
  dependsOn: string[];
}

export type Field = keyof Draft;

export type Edits = { [Name in Field]?: { base: Draft[Name]; mine: Draft[Name] } };

export type Changes = Pick<CallInput<'tickets/update'>, Exclude<Field, 'labels'> | 'fields'>;

export const FIELD_NAMES: Record<Field, string> = {
  title: 'Title',
  body: 'Description',
  status: 'Status',
  priority: 'Priority',
  assignee: 'Assignee',
  labels: 'Labels',
  paths: 'Paths',
  dependsOn: 'Dependencies',
};

/** Somebody else has changed a field that the person has changed too. */
export class Clash extends Error {
  constructor(fields: readonly Field[]) {
    super(clashWords(fields));
  }
}

export function clashWords(fields: readonly Field[]): string {
  const names = fields.map((field) => FIELD_NAMES[field].toLowerCase());
  return `somebody else changed its ${names.join(' and ')}`;
}

/** Without a ticket, that of a new one. */
export function draftOf(ticket: Ticket | undefined, edits: Edits = {}): Draft {
  const { title = '', body = '', status = 'todo', priority = 2, assignee = '' } = ticket ?? {};
  const { paths = [], dependsOn = [] } = ticket ?? {};
  const lists = { labels: ticket ? labelsOf(ticket).join(', ') : '', paths: paths.join('\n') };
  const mine = Object.entries(edits).map(([field, edit]) => [field, edit.mine] as const);
  const theirs = { title, body, status, priority: String(priority), assignee, ...lists, dependsOn };
  return { ...theirs, ...Object.fromEntries(mine) };
}

/** A field that is typed back to what the server has follows the server again. */
export function edited<Name extends Field>(
  edits: Edits,
  live: Draft,
  field: Name,
  mine: Draft[Name],
): Edits {
  const { [field]: edit, ...others } = edits;
  if (!differ(mine, live[field])) return others;
  return { ...others, [field]: { base: edit?.base ?? live[field], mine } };
}

/** Ends a clash: the person has read the other text, and wants this one. */
export function settled<Name extends Field>(
  edits: Edits,
  live: Draft,
  field: Name,
  mine: Draft[Name],
): Edits {
  return edited({ ...edits, [field]: undefined }, live, field, mine);
}

/** Both texts, with the lines that they share at either end only once. */
export function bothOf(theirs: string, mine: string): string {
  const [left, right] = [theirs.split('\n'), mine.split('\n')];
  const most = Math.min(left.length, right.length);
  let [head, tail] = [0, 0];
  while (head < most && left[head] === right[head]) head += 1;
  while (head + tail < most && left.at(-1 - tail) === right.at(-1 - tail)) tail += 1;
  return [...left.slice(0, left.length - tail), ...right.slice(head)].join('\n');
}

export function clashesOf(edits: Edits, live: Draft): Field[] {
  return (Object.keys(edits) as Field[]).filter((field) =>
    [edits[field]?.base, edits[field]?.mine].every((value) => differ(value, live[field])),
  );
}

export function inputOf(draft: Draft): Required<Changes> {
  const { labels, ...rest } = draft;
  return {
    ...rest,
    title: draft.title.trim(),
    priority: Number(draft.priority),
    assignee: draft.assignee.trim() || null,
    paths: itemsOf(draft.paths, '\n'),
    fields: { labels: itemsOf(labels, ',') },
  };
}

/** Only what the person touched, so that a save leaves the rest as others have made it. */
export function changesOf(edits: Edits, ticket: Ticket): Changes {
  const all = Object.entries(inputOf(draftOf(ticket, edits)));
  return Object.fromEntries(all.filter(([name]) => (name === 'fields' ? 'labels' : name) in edits));
}

function itemsOf(text: string, separator: string): string[] {
  return text
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);
}

/** The server counts paths from 0 and knows tickets by id. A form has lines and titles. */
export function inFormWords(error: BoardcastError, draft: Draft, tickets: Tickets): BoardcastError {
  const [, field, index, problem = ''] = /^(\w+)(?:\[(\d+)\])?: (.*)$/s.exec(error.message) ?? [];
  const reworded = (message: string): BoardcastError =>
    new BoardcastError('invalid', message, { field });
  if (field === 'paths' && index !== undefined) {
    const path = itemsOf(draft.paths, '\n')[Number(index)] ?? '';
    const line = draft.paths.split('\n').findIndex((text) => text.trim() === path) + 1;
    return reworded(`Paths, line ${line}: ${problem}`);
  }
  const [, cycle] = /^would close the cycle (.*)$/s.exec(problem) ?? [];
  if (cycle === undefined) return error;
  const titles = cycle.split(' → ').map((name) => {
    const ticket = ticketNamed(name, tickets);
    return ticket ? `“${clip(ticket.title, 40)}”` : name;
  });
  return reworded(`Depends on: these would wait for each other for ever: ${titles.join(' → ')}`);
}

export function ticketNamed(name: string, tickets: Tickets): Ticket | undefined {
  return tickets.get(name) ?? [...tickets.values()].find(({ key }) => key === name);
}

export interface Offers {
  /** The one that the words name beyond doubt. It is the first that is offered. */
  exact: Ticket | undefined;
  offers: Ticket[];
}

/** `SHOP-12` names that ticket and no other, though it finds SHOP-129 too. */
export function offersFor(query: string, among: readonly Ticket[]): Offers {
  const [name, matches] = [query.trim(), searchFor(query)];
  const found = among.filter(({ id, key, title }) => matches(id, key, title));
  const only = (isIt: (ticket: Ticket) => boolean): Ticket | undefined => {
    const [first, second] = found.filter(isIt);
    return second ? undefined : first;
  };
  const is = (text: string): boolean => text.toLowerCase() === name.toLowerCase();
  const exact =
    only(({ id, key }) => id === name || key === name) ??
    only((ticket) => is(nameOf(ticket))) ??
    only(({ title }) => is(title));
  return { exact, offers: exact ? [exact, ...found.filter((other) => other !== exact)] : found };
}
