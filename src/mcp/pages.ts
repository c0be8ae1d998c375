// Keeps a result small enough for a model's context, without losing a row between two pages.
import { holdsOf, waitingRow } from '../paths/places.js';
import { invalid } from '../protocol/errors.js';
import { type Fields, isFields } from '../protocol/json.js';
import type { Output } from '../protocol/operations/index.js';
import type { Queued } from '../protocol/rows.js';

/** Even at one token a character, under the 25,000 tokens at which Claude Code cuts a result. */
export const RESULT_CHARACTERS = 20_000;

/** Claims come last, since they are the many, and `claims_list` has them too. */
const LISTS = [
  'waiting',
  'questions',
  'reviews',
  'handovers',
  'peers',
  'overlaps',
  'claims',
] as const;

function fits(value: unknown, characters = RESULT_CHARACTERS): boolean {
  return JSON.stringify(value).length <= characters;
}

/** Reads fewer and fewer rows until the page fits, so that its `next` is always the true one. */
export async function largestPage(
  limit: number,
  read: (limit: number) => Promise<Fields> | Fields,
): Promise<Fields> {
  for (let rows = Math.min(limit, 200); ; rows = Math.ceil(rows / 2)) {
    const page = await read(rows);
    if (rows === 1 || fits(page)) return page;
  }
}

/**
 * The lists, paged as if they were one. A position is `LIST:ID`. Of a brief board's queue, only the
 * waiters that a page shows have their places worked out.
 */
export function boardPages(
  answer: Output<'blackboard/get'>,
  after = '',
): (limit: number) => Fields {
  const { queue, ...blackboard } = answer.blackboard;
  const holds = holdsOf(answer.blackboard);
  const [, afterList, afterId = ''] = /^(\w+):(.*)$/s.exec(after) ?? [];
  const first = after === '' ? 0 : LISTS.findIndex((list) => list === afterList);
  if (first < 0) throw invalid('after', 'must be the `next` of the page before');

  const rest = LISTS.slice(first).flatMap((list) =>
    ((list === 'waiting' && queue) || blackboard[list])
      .filter((row) => list !== afterList || row.id > afterId)
      .map((row) => ({ list, row })),
  );
  return (limit) => {
    const shown = rest.slice(0, limit);
    const rowsOf = (name: string): object[] =>
      shown
        .filter(({ list }) => list === name)
        .map(({ row }) => (name === 'waiting' && queue ? waitingRow(holds, row as Queued) : row));
    const lists = Object.fromEntries(LISTS.map((list) => [list, rowsOf(list)]));
    const last = rest.length > limit ? shown.at(-1) : undefined;
    const next = last && `${last.list}:${last.row.id}`;
    return { ...answer, blackboard: { ...blackboard, ...lists }, next };
  };
}

/** The feed never splits a transaction, but one import would fill a model's whole context. */
export function firstEvents(page: Output<'events/list'>, limit: number): Fields {
  const last = page.events[limit - 1];
  if (!last || page.events.length <= limit || fits(page)) return page;
  const lag = page.lag + page.lastOffset - last.offset;
  return { ...page, events: page.events.slice(0, limit), lastOffset: last.offset, lag };
}

/** For what paging can't shrink, such as one huge row: cuts its long texts and lists, and says so. */
export function abridged(answer: Fields, characters = RESULT_CHARACTERS): Fields {
  let shown = answer;
  for (let most = characters; most >= 1 && !fits(shown, characters); most = Math.floor(most / 2)) {
    shown = { ...mapValues(Object.entries(answer), most), abridged: true };
  }
  return shown;
}

function cut(value: unknown, most: number): unknown {
  if (typeof value === 'string') {
    // Never so short that an id or a name is damaged.
    const kept = value.slice(0, Math.max(most, 200)).toWellFormed();
    return kept.length < value.length ? `${kept}… (${value.length} characters in all)` : value;
  }
  const count = Math.floor(most / 16);
  if (Array.isArray(value)) {
    const kept = value.slice(0, count).map((item) => cut(item, most));
    return value.length > count ? [...kept, `… (${value.length} in all)`] : kept;
  }
  return isFields(value) ? mapValues(Object.entries(value).slice(0, count), most) : value;
}

function mapValues(entries: [string, unknown][], most: number): Fields {
  return Object.fromEntries(entries.map(([key, value]) => [key, cut(value, most)]));
}
