import { createHash } from 'node:crypto';
import { invalid } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/json.js';
import { LIMITS } from '../../protocol/limits.js';
import { valueFromText } from '../../protocol/query.js';
import { oneLine } from '../../protocol/text.js';
import type { JsonRow } from './json-rows.js';

/** The rows as `tickets/import` takes them, in the same order. Their schema is checked later. */
export function ticketsOf(rows: readonly JsonRow[]): Fields[] {
  const locations = new Map<unknown, string>();
  return rows.map(({ location, fields }) => {
    const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
    const ticket = 'number' in fields ? fromIssue(given, location) : fromTicket(given);

    if (typeof ticket.priority === 'string')
      ticket.priority = valueFromText(['number'], ticket.priority);
    // A new ticket is `todo` anyway, and a known one may have been taken since the last import.
    if (ticket.status === 'todo') delete ticket.status;

    const duplicate = ticket.key === undefined ? undefined : locations.get(ticket.key);
    if (duplicate)
      throw invalid(location, `has the same key as ${duplicate}: ${JSON.stringify(ticket.key)}`);
    locations.set(ticket.key, location);
    return ticket;
  });
}

function fromTicket({ id, ...ticket }: Fields): Fields {
  if (Array.isArray(ticket.dependsOn)) ticket.dependsOn = ticket.dependsOn.map(asKey);
  return { ...ticket, key: asKey(ticket.key ?? id) ?? keyFromTitle(ticket.title) };
}

function asKey(value: unknown): unknown {
  return typeof value === 'number' ? String(value) : value;
}

/** A title may be longer than a key, and hold what a key may not. */
function keyFromTitle(title: unknown): string {
  const text = typeof title === 'string' ? title : (JSON.stringify(title) ?? '');
  if (text !== '' && Buffer.byteLength(text) <= LIMITS.nameBytes && text === oneLine(text))
    return text;
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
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
