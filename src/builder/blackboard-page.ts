import type { ListName } from '../protocol/blackboard.js';
import { invalid } from '../protocol/errors.js';

/** Claims come last, since they are the many, and `claims/list` has them too. */
const ORDER = [
  'waiting',
  'questions',
  'reviews',
  'handovers',
  'peers',
  'overlaps',
  'claims',
] as const;

export interface Paging {
  limit: number;
  after?: string | undefined;
}

type Rows = { id: string }[];

/** The lists, paged as if they were one. A position is `LIST:ID`. */
export function pageOfLists(
  { limit, after }: Paging,
  rowsAfter: (list: ListName, id: string, count: number) => Rows,
): { lists: Record<string, Rows>; next: string | undefined } {
  const [, afterList, afterId = ''] = /^(\w+):(.*)$/s.exec(after ?? '') ?? [];
  const first = after ? ORDER.findIndex((list) => list === afterList) : 0;
  if (first < 0) throw invalid('after', 'must be the `next` of the page before');

  const lists: Record<string, Rows> = Object.fromEntries(ORDER.map((list) => [list, []]));
  let room = limit;
  let last = after;
  for (const list of ORDER.slice(first)) {
    const rows = rowsAfter(list, list === afterList ? afterId : '', room + 1);
    const shown = (lists[list] = rows.slice(0, room));
    if (shown.length > 0) last = `${list}:${shown.at(-1)?.id}`;
    if (rows.length > room) return { lists, next: last };
    room -= shown.length;
  }
  return { lists, next: undefined };
}
