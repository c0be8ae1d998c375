import { isDeepStrictEqual } from 'node:util';
import { getOrCreate, insertSorted, partitionPoint, removeSorted } from '../common/collections.js';
import type { RowChange } from '../contracts/changes.js';
import { OverlapTracker } from '../paths/overlaps.js';
import { areaOfPeer } from '../paths/area.js';
import {
  ALL_LISTS,
  type BlackboardPatch,
  byId,
  type ListName,
  type RowOf,
} from '../protocol/blackboard.js';
import type { Blackboard, Overlap, Sources } from '../protocol/rows.js';

interface Row {
  id: string;
}

interface Difference {
  upsert?: Partial<Record<ListName, Row[]>>;
  remove?: Partial<Record<ListName, string[]>>;
  set?: BlackboardPatch['set'];
}

/** One project's brief blackboard, kept row by row, so that a change touches only its own rows. */
export class Projection {
  readonly #project: string;
  readonly #rows = new Map(ALL_LISTS.map((list) => [list, new Map<string, Row>()]));
  readonly #sorted = new Map<ListName, Row[]>();
  /** Kept in step once a list has been paged, so that no page has to sort it. */
  readonly #sortedIds = new Map<ListName, string[]>();
  readonly #overlaps = new OverlapTracker();
  #shownOverlaps: readonly Overlap[] = [];
  #sources: Sources | undefined;
  #version = 0;

  constructor(project: string) {
    this.#project = project;
  }

  get version(): number {
    return this.#version;
  }

  get heading(): Pick<Blackboard, 'project' | 'complete' | 'sources'> {
    return { project: this.#project, ...healthOf(this.#sources ?? {}) };
  }

  rowsAfter(list: ListName, after: string, count: number): Row[] {
    const rows = this.#rows.get(list) as Map<string, Row>;
    const ids = getOrCreate(this.#sortedIds, list, () => [...rows.keys()].sort());
    const start = partitionPoint(ids, (id) => id <= after);
    return ids.slice(start, start + count).map((id) => rows.get(id) as Row);
  }

  count(list: ListName): number {
    return this.#rows.get(list)?.size ?? 0;
  }

  /** In no order. */
  rowsOf<List extends ListName>(list: List): Iterable<RowOf<List>> {
    return this.#rows.get(list)?.values() as Iterable<RowOf<List>>;
  }

  /** Takes at most one change for each row. Returns nothing if they say nothing new. */
  apply(changes: Iterable<RowChange>, sources: Sources): BlackboardPatch | undefined {
    const difference: Difference = {};
    for (const change of changes) {
      if (this.#setRow(change.list, change.id, change.row, difference)) this.#track(change);
    }
    this.#showOverlaps(difference);
    if (this.#sources && this.#sources !== sources) difference.set = healthOf(sources);
    this.#sources = sources;
    if (!difference.upsert && !difference.remove && !difference.set) return undefined;
    return { base: this.#version, version: ++this.#version, ...difference } as BlackboardPatch;
  }

  snapshot(): Blackboard {
    const lists = Object.fromEntries(ALL_LISTS.map((list) => [list, this.#sortedRows(list)]));
    return { ...this.heading, ...lists } as Blackboard;
  }

  #setRow(list: ListName, id: string, row: Row | undefined, difference: Difference): boolean {
    const rows = this.#rows.get(list) as Map<string, Row>;
    if (isDeepStrictEqual(rows.get(id), row)) return false;
    this.#sorted.delete(list);
    const ids = this.#sortedIds.get(list);
    if (ids && !row) removeSorted(ids, id);
    else if (ids && !rows.has(id)) insertSorted(ids, id);
    if (row) {
      rows.set(id, row);
      ((difference.upsert ??= {})[list] ??= []).push(row);
    } else {
      rows.delete(id);
      ((difference.remove ??= {})[list] ??= []).push(id);
    }
    return true;
  }

  #track({ list, id, row }: RowChange): void {
    if (list === 'claims' && row) this.#overlaps.set(id, row.agent, row);
    else if (list === 'peers' && row?.presence === 'attached') {
      this.#overlaps.set(id, row.agent, areaOfPeer(row));
    } else this.#overlaps.delete(id);
  }

  #showOverlaps(difference: Difference): void {
    const overlaps = this.#overlaps.rows();
    if (overlaps === this.#shownOverlaps) return;
    const ids = new Set(overlaps.map(({ id }) => id));
    for (const { id } of this.#shownOverlaps) {
      if (!ids.has(id)) this.#setRow('overlaps', id, undefined, difference);
    }
    for (const row of overlaps) this.#setRow('overlaps', row.id, row, difference);
    this.#shownOverlaps = overlaps;
  }

  #sortedRows(list: ListName): Row[] {
    const sorted = this.#sorted.get(list) ?? [...(this.#rows.get(list)?.values() ?? [])].sort(byId);
    this.#sorted.set(list, sorted);
    return sorted;
  }
}

function healthOf(sources: Sources): NonNullable<BlackboardPatch['set']> {
  return { complete: Object.values(sources).every(({ ok }) => ok), sources };
}
