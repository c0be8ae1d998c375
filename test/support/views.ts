// What a client knows, worked out from a recording as the protocol describes it.
import { expect } from 'vitest';

const LISTS = ['peers', 'claims', 'waiting', 'overlaps', 'reviews', 'handovers', 'questions'];

export const byId = (left, right) => (left.id < right.id ? -1 : 1);

function patched(blackboard, { upsert = {}, remove = {}, set }) {
  const lists = LISTS.map((list) => {
    const rows = new Map(blackboard[list].map((row) => [row.id, row]));
    for (const id of remove[list] ?? []) expect(rows.delete(id)).toBe(true);
    for (const row of upsert[list] ?? []) rows.set(row.id, row);
    return [list, [...rows.values()].sort(byId)];
  });
  return { ...blackboard, ...set, ...Object.fromEntries(lists) };
}

/** The board after each snapshot or patch of a stream. */
export function boardsOf({ messages }) {
  const boards = [];
  for (const { event, data } of messages) {
    if (event === 'blackboard.snapshot') boards.push([data.version, data.blackboard]);
    if (event !== 'blackboard.patch') continue;
    const [version, blackboard] = boards.at(-1);
    expect(data.base).toBe(version);
    boards.push([data.version, patched(blackboard, data)]);
  }
  return new Map(boards);
}

export function versionOf({ messages }) {
  return messages.findLast(({ data }) => data.version !== undefined)?.data.version;
}

export function recordsOf(stream) {
  return stream.all('tickets.record').map(({ data }) => data);
}

/** Keeps the highest `tsMs` of each ticket, removals included. */
export function ticketsOf(records) {
  const newest = new Map();
  for (const record of records) {
    const known = newest.get(record.data.id);
    if (!known || record.tsMs > known.tsMs) newest.set(record.data.id, record);
  }
  return [...newest.values()]
    .flatMap(({ kind, data }) => (kind === 'ticket' ? data : []))
    .sort(byId);
}

export function eventsOf(stream) {
  return stream.all('feed.events').flatMap(({ data }) => data.events);
}

export function offsetsOf(stream) {
  return eventsOf(stream).map(({ offset }) => offset);
}
