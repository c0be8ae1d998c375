import { stringify } from '../common/json-text.js';
import { byId } from '../protocol/blackboard.js';
import { LIMITS } from '../protocol/limits.js';
import type { Table } from './table.js';
import type { Row } from './views.js';

interface Paging {
  limit: number;
  after?: string;
  /** Narrows the list to one row. */
  id?: string;
}

export function pageOf<Kept extends Row>(
  table: Table<Kept>,
  { limit, after, id }: Paging,
  isWanted: (row: Kept) => boolean = () => true,
): { rows: Kept[]; next?: string } {
  return pageOfRows(id === undefined ? table.rows(after) : [table.get(id)], limit, isWanted);
}

/** The last row may take a page over `pageBytes`. */
export function pageOfRows<Kept extends Row>(
  candidates: Iterable<Kept | undefined>,
  limit: number,
  isWanted: (row: Kept) => boolean = () => true,
  pageBytes: number = LIMITS.pageBytes,
): { rows: Kept[]; next?: string } {
  const rows: Kept[] = [];
  let bytes = 0;
  for (const row of candidates) {
    if (!row || !isWanted(row)) continue;
    if (rows.length >= limit || bytes >= pageBytes) return { rows, next: rows.at(-1)?.id };
    rows.push(row);
    bytes += stringify(row).length;
  }
  return { rows };
}

/** For the short lists that are kept in no order. */
export function pageOfList<Kept extends Row>(
  all: Kept[],
  { limit, after = '' }: Paging,
): { rows: Kept[]; next?: string } {
  const rest = all.filter(({ id }) => id > after).sort(byId);
  const rows = rest.slice(0, limit);
  return { rows, next: rest.length > limit ? rows.at(-1)?.id : undefined };
}
