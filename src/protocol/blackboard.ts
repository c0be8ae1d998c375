import type { Blackboard, Sources } from './rows.js';
import { compareText } from './text.js';

export const LISTS = [
  'peers',
  'claims',
  'waiting',
  'overlaps',
  'reviews',
  'handovers',
  'questions',
  'landings',
] as const;

/** With the one that only the brief form has. */
export const ALL_LISTS = [...LISTS, 'queue'] as const;

export type ListName = (typeof ALL_LISTS)[number];
export type RowOf<List extends ListName> = NonNullable<Blackboard[List]>[number];

export interface BlackboardPatch {
  base: number;
  version: number;
  upsert?: { [List in ListName]?: RowOf<List>[] };
  remove?: { [List in ListName]?: string[] };
  set?: { complete: boolean; sources: Sources };
}

export function byId(left: { id: string }, right: { id: string }): number {
  return compareText(left.id, right.id);
}

/** Returns a new blackboard. Lists and rows that the patch doesn't touch keep their identity. */
export function applyPatch(blackboard: Blackboard, patch: BlackboardPatch): Blackboard {
  const next = { ...blackboard, ...patch.set };
  for (const list of ALL_LISTS) {
    const upserted: { id: string }[] = patch.upsert?.[list] ?? [];
    const stale = new Set([...(patch.remove?.[list] ?? []), ...upserted.map((row) => row.id)]);
    if (stale.size === 0) continue;
    const rows: { id: string }[] = blackboard[list] ?? [];
    const kept = rows.filter((row) => !stale.has(row.id));
    Object.assign(next, { [list]: kept.concat(upserted).sort(byId) });
  }
  return next;
}
