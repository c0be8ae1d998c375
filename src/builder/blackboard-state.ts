import type { Work } from '../common/scheduler.js';
import type { ProjectCut, RowChange } from '../contracts/changes.js';
import type { BlackboardPatch, ListName } from '../protocol/blackboard.js';
import { invalid } from '../protocol/errors.js';
import type { Blackboard, Sources } from '../protocol/rows.js';
import { Projection } from './projection.js';
import { type WaitingChanges, WaitingRows } from './waiting-rows.js';

/** The full form shows the queue as `waiting`, and the brief one as `queue`. */
export type Form = 'full' | 'brief';

/** Claims come last, since they are the many, and `claims/list` has them too. */
const PAGED_LISTS = [
  'waiting',
  'questions',
  'reviews',
  'handovers',
  'landings',
  'peers',
  'overlaps',
  'claims',
] as const;

export interface Paging {
  limit: number;
  after?: string | undefined;
}

type Rows = { id: string }[];

/** One project's blackboard in both forms, which share their versions. */
export class BlackboardState {
  readonly #projection: Projection;
  #waiting: WaitingRows | undefined;

  constructor(project: string) {
    this.#projection = new Projection(project);
  }

  get version(): number {
    return this.#projection.version;
  }

  /**
   * Nothing shows until its last step. The full form is right only after an update `inFull`, and
   * its patch only if the update before was so too. Where they are equal, the patches are one object.
   */
  *update(
    cuts: readonly ProjectCut[],
    sources: Sources,
    inFull: boolean,
  ): Work<Record<Form, BlackboardPatch> | undefined> {
    const projection = this.#projection;
    const rows = newestRows(cuts);
    if (inFull)
      this.#waiting ??= new WaitingRows(projection.rowsOf('claims'), projection.rowsOf('queue'));
    else if (projection.count('queue') === 0) this.#waiting = undefined;
    for (const row of rows) this.#waiting?.note(row);

    const waiting = inFull && this.#waiting ? yield* this.#waiting.update() : undefined;
    const brief = projection.apply(rows, sources);
    return brief && { brief, full: waiting ? fullPatch(brief, waiting) : brief };
  }

  page(form: Form, paging: Paging): { blackboard: Blackboard; next: string | undefined } {
    const { lists, next } = pageOfLists(paging, (list, id, count) => {
      if (list !== 'waiting') return this.#projection.rowsAfter(list, id, count);
      if (form === 'brief') return this.#projection.rowsAfter('queue', id, count);
      return (this.#waiting?.rows ?? []).filter((row) => row.id > id).slice(0, count);
    });
    if (form === 'brief') Object.assign(lists, { waiting: [], queue: lists.waiting });
    return { blackboard: { ...this.#projection.heading, ...lists } as Blackboard, next };
  }

  snapshot(form: Form): Blackboard {
    const { queue, ...board } = this.#projection.snapshot();
    return form === 'brief'
      ? { ...board, queue }
      : { ...board, waiting: this.#waiting?.rows ?? [] };
  }
}

function newestRows(cuts: readonly ProjectCut[]): RowChange[] {
  const newest = { board: new Map<string, RowChange>(), journal: new Map<string, RowChange>() };
  for (const { source, whole, rows } of cuts.flatMap(({ changes }) => changes)) {
    if (whole) newest[source].clear();
    for (const row of rows) newest[source].set(row.id, row);
  }
  return [...newest.board.values(), ...newest.journal.values()];
}

function fullPatch(brief: BlackboardPatch, waiting: WaitingChanges): BlackboardPatch {
  if (waiting.upsert.length + waiting.remove.length === 0) return brief;
  const full = { ...brief };
  for (const part of ['upsert', 'remove'] as const) {
    const { queue: _queue, ...others } = brief[part] ?? {};
    const lists = waiting[part].length > 0 ? { ...others, waiting: waiting[part] } : others;
    if (Object.keys(lists).length > 0) Object.assign(full, { [part]: lists });
  }
  return full;
}

/** The lists, paged as if they were one. A position is `LIST:ID`. */
function pageOfLists(
  { limit, after }: Paging,
  rowsAfter: (list: ListName, id: string, count: number) => Rows,
): { lists: Record<string, Rows>; next: string | undefined } {
  const [, afterList, afterId = ''] = /^(\w+):(.*)$/s.exec(after ?? '') ?? [];
  const first = after ? PAGED_LISTS.findIndex((list) => list === afterList) : 0;
  if (first < 0) throw invalid('after', 'must be the `next` of the page before');

  const lists: Record<string, Rows> = Object.fromEntries(PAGED_LISTS.map((list) => [list, []]));
  let room = limit;
  let last = after;
  for (const list of PAGED_LISTS.slice(first)) {
    const rows = rowsAfter(list, list === afterList ? afterId : '', room + 1);
    const shown = (lists[list] = rows.slice(0, room));
    if (shown.length > 0) last = `${list}:${shown.at(-1)?.id}`;
    if (rows.length > room) return { lists, next: last };
    room -= shown.length;
  }
  return { lists, next: undefined };
}
