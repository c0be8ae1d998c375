// What every reader of a backlog is given, and what it produces.
import { createHash } from 'node:crypto';
import type { ImportRow } from '../domain/tickets/import-rows.js';
import type { Fields } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { oneLine } from '../protocol/text.js';
import type { Role } from './vocabulary.js';

/** A heading of the file's, and what its column holds. With `fields` it is only kept. */
export type ColumnMapping = readonly [heading: string, field: Role | 'fields'];

export interface Entry<Ticket = Fields> {
  /** Where it is in the file, such as `row 3 (line 14)`. */
  location: string;
  /** As `tickets/import` takes it. */
  ticket: Ticket;
  /** The key of the task that it is a part of. */
  parent?: string | undefined;
  /** The keys that it waits for only by its place in the file. */
  follows?: string[] | undefined;
}

export interface Backlog<Row = Entry> {
  /** Such as `Jira CSV`. */
  format: string;
  entries: Row[];
  /** A tracker's export may be filtered, and so depend on issues that it leaves out. */
  mayBePartial: boolean;
  warnings: string[];
}

export interface CheckedEntry extends Entry<ImportRow> {
  /** Its rank in the file. */
  index: number;
}

export type CheckedBacklog = Backlog<CheckedEntry>;

/** For a row that has no key. A title may be longer than a key, and hold what a key may not. */
export function keyFromTitle(title: unknown): string {
  const text = typeof title === 'string' ? title : (JSON.stringify(title) ?? '');
  if (text !== '' && Buffer.byteLength(text) <= LIMITS.nameBytes && text === oneLine(text))
    return text;
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}
