import type { Work } from '../common/scheduler.js';
import type { RowChange } from '../contracts/changes.js';
import { type Hold, HoldIndex } from '../paths/hold-index.js';
import { waitingRow } from '../paths/places.js';
import { byId } from '../protocol/blackboard.js';
import type { Claim, Queued, Waiting } from '../protocol/rows.js';

export interface WaitingChanges {
  upsert: Waiting[];
  remove: string[];
}

/** Rows in an index, which takes in their changes only when it is told to. */
class Indexed<Row extends Hold & { id: string }> {
  readonly index = new HoldIndex<Row>();
  readonly rows = new Map<string, Row>();
  readonly #pending = new Map<string, Row | undefined>();

  note(id: string, row: Row | undefined): void {
    // Only a row's coming, going or change of hands matters to a waiter.
    if (row?.agent === this.rows.get(id)?.agent) this.#pending.delete(id);
    else this.#pending.set(id, row);
  }

  /** Returns the rows that changed, as they were and as they are. */
  *catchUp(): Work<Row[]> {
    const changed: Row[] = [];
    for (const [id, after] of this.#pending) {
      const before = this.rows.get(id);
      this.index.replace(before, after);
      if (after) this.rows.set(id, after);
      else this.rows.delete(id);
      if (before) changed.push(before);
      if (after) changed.push(after);
      yield;
    }
    this.#pending.clear();
    return changed;
  }
}

/**
 * The `waiting` list of the full blackboard. A hand-off moves every waiter up, so nothing is
 * worked out before `update`, and then only the rows that a change has touched.
 */
export class WaitingRows {
  readonly #claims = new Indexed<Claim>();
  readonly #queue = new Indexed<Queued>();
  readonly #rows = new Map<string, Waiting>();

  constructor(claims: Iterable<Claim>, queue: Iterable<Queued>) {
    for (const row of claims) this.#claims.note(row.id, row);
    for (const row of queue) this.#queue.note(row.id, row);
  }

  /** As of the last update that has ended. */
  get rows(): Waiting[] {
    return [...this.#rows.values()].sort(byId);
  }

  /** Not while an update is under way. */
  note({ list, id, row }: RowChange): void {
    if (list === 'claims') this.#claims.note(id, row);
    else if (list === 'queue') this.#queue.note(id, row);
  }

  *update(): Work<WaitingChanges> {
    const waiters = yield* this.#queue.catchUp();
    const { rows: queue } = this.#queue;
    const claims = queue.size > 0 ? yield* this.#claims.catchUp() : [];

    const touched = new Set(waiters.filter((waiter) => queue.get(waiter.id) === waiter));
    const behind = this.#queue.index.sweep('newest');
    for (const row of [...waiters, ...claims]) {
      if (touched.size === queue.size) break;
      for (const waiter of behind(row, 'fence' in row ? undefined : row.id)) touched.add(waiter);
      yield;
    }

    const holds = { claims: this.#claims.index, queue: this.#queue.index };
    const upsert: Waiting[] = [];
    for (const waiter of touched) {
      const row = waitingRow(holds, waiter);
      if (!isSamePlace(row, this.#rows.get(row.id))) upsert.push(row);
      yield;
    }

    const remove = waiters.map(({ id }) => id).filter((id) => !queue.has(id));
    for (const id of remove) this.#rows.delete(id);
    for (const row of upsert) this.#rows.set(row.id, row);
    return { upsert: upsert.sort(byId), remove };
  }
}

function isSamePlace({ position, behind }: Waiting, old: Waiting | undefined): boolean {
  if (old?.position !== position || old.behind.length !== behind.length) return false;
  return behind.every((agent, at) => agent === old.behind[at]);
}
