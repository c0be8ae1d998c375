// A form over a live ticket. It keeps only the fields that were touched, each with the value that
// it replaced, so the others follow the server, and a change by somebody else can be told apart.
import type { CallInput, Ticket } from '../../client/index.js';
import { BoardcastError } from '../../protocol/errors.js';
import type { Status } from '../../protocol/rows.js';
import { clip } from '../../protocol/text.js';
import { labelsOf, nameOf } from '../../domain/tickets/ticket.js';
import type { Tickets } from './columns.js';
import { linesOf, mergeSets, mergeTexts } from './merge.js';
import { differ, folded, searchFor } from './text.js';

/** A ticket as its form holds it. */
export interface Draft {
  title: string;
  body: string;
  status: Status;
  priority: string;
  assignee: string;
  hold: string;
  /** One a line, as `paths`: a label may have a comma. */
  labels: string;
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
  hold: 'Hold',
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
  const { hold = '', paths = [], dependsOn = [] } = ticket ?? {};
  const lists = { labels: ticket ? labelsOf(ticket).join('\n') : '', paths: paths.join('\n') };
  const mine = Object.entries(edits).map(([field, edit]) => [field, edit.mine] as const);
  const theirs = { title, body, status, priority: String(priority), assignee, hold, dependsOn };
  return { ...theirs, ...lists, ...Object.fromEntries(mine) };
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

/** Takes in what others have changed since. A field stays as it is only if the two contradict. */
export function rebased(edits: Edits, live: Draft): Edits {
  return (Object.keys(edits) as Field[]).reduce((result, field) => {
    const both = differ(edits[field]?.base, live[field]) ? merged(edits, live, field) : undefined;
    return both === undefined ? result : settled(result, live, field, both);
  }, edits);
}

function merged(edits: Edits, live: Draft, field: Field): Draft[Field] | undefined {
  if (field === 'dependsOn') {
    return edits.dependsOn && mergeSets(edits.dependsOn.base, live.dependsOn, edits.dependsOn.mine);
  }
  const { base = '', mine = '' } = edits[field] ?? {};
  if (field === 'labels' || field === 'paths')
    return mergeSets(linesOf(base), linesOf(live[field]), linesOf(mine)).join('\n');
  const both = field === 'body' ? mergeTexts(base, live.body, mine) : undefined;
  return both?.isClean ? both.text : undefined;
}

/** The server lets go of a ticket that is put back, and gives one that is begun to its mover. */
export function assigneeAfterMove(live: Draft, status: Status, me = ''): string {
  if (status === live.status) return live.assignee;
  return status === 'todo' ? '' : live.assignee || (status === 'doing' ? me : '');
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
    hold: draft.hold.trim() || null,
    paths: itemsOf(draft.paths),
    fields: { labels: itemsOf(labels) },
  };
}

/** Only what the person touched, so that a save leaves the rest as others have made it. */
export function changesOf(edits: Edits, ticket: Ticket): Changes {
  const all = Object.entries(inputOf(draftOf(ticket, edits)));
  return Object.fromEntries(all.filter(([name]) => (name === 'fields' ? 'labels' : name) in edits));
}

function itemsOf(text: string): string[] {
  return linesOf(text)
    .map((item) => item.trim())
    .filter(Boolean);
}

/** The server counts paths from 0 and knows tickets by id. A form has lines and titles. */
export function inFormWords(error: BoardcastError, draft: Draft, tickets: Tickets): BoardcastError {
  const [, field, index, problem = ''] = /^(\w+)(?:\[(\d+)\])?: (.*)$/s.exec(error.message) ?? [];
  const reworded = (message: string): BoardcastError =>
    new BoardcastError('invalid', message, { field });
  if (field === 'paths' && index !== undefined) {
    const path = itemsOf(draft.paths)[Number(index)] ?? '';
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

/** By id or key. Letter case counts only between keys that differ in nothing else. */
export function ticketNamed(name: string, tickets: Tickets): Ticket | undefined {
  const known = tickets.get(name);
  if (known) return known;
  const wanted = folded(name.trim());
  const alike = [...tickets.values()].filter(
    ({ id, key }) => id === wanted || (key?.length === wanted.length && folded(key) === wanted),
  );
  return alike.find(({ key }) => key === name) ?? alike[0];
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
