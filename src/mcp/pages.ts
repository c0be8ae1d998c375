// Keeps a result small enough for a model's context, without losing a row between two pages.
import { type Fields, isFields } from '../protocol/json.js';
import type { Output } from '../protocol/operations/index.js';

/** Even at one token a character, under the 25,000 tokens at which Claude Code cuts a result. */
export const RESULT_CHARACTERS = 20_000;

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
    // Cut as it is written: a copy of users' JSON may weigh a thousand times its bytes.
    const json = JSON.stringify(answer, (_key, value) =>
      value === answer ? value : cut(value, most),
    );
    shown = { ...(JSON.parse(json) as Fields), abridged: true };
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
    return value.length > count ? [...value.slice(0, count), `… (${value.length} in all)`] : value;
  }
  const members = isFields(value) ? Object.entries(value) : [];
  return members.length > count ? Object.fromEntries(members.slice(0, count)) : value;
}
