import { MultiMap } from '../../common/collections.js';
import { oldestFirst, oldestRowFirst } from '../../protocol/ids.js';
import type { FeedEvent, Ticket } from '../../protocol/rows.js';
import { Fold } from '../fold.js';
import { SortedList } from '../sorted-list.js';

export function isUntaken({ status, assignee }: Ticket): boolean {
  return status === 'todo' && assignee === undefined;
}

export class Tickets extends Fold<Ticket> {
  readonly name = 'tickets';
  protected readonly noun = 'ticket';
  readonly #idsByKey = new Map<string, string>();
  readonly #dependents = new MultiMap<string, string>();
  readonly #untaken = new SortedList<Ticket>(
    (left, right) => left.priority - right.priority || oldestRowFirst(left, right),
  );

  /** Most urgent first. */
  get untaken(): Iterable<Ticket> {
    return this.#untaken;
  }

  withKey(key: string): Ticket | undefined {
    return this.get(this.#idsByKey.get(key) ?? '');
  }

  dependentsOf(id: string): Ticket[] {
    return [...this.#dependents.get(id)].sort(oldestFirst).map((other) => this.require(other));
  }

  unfinishedDependencies({ dependsOn }: Ticket): string[] {
    return dependsOn.filter((id) => this.get(id)?.status !== 'done');
  }

  apply({ kind, data }: FeedEvent): void {
    if (!kind.startsWith('ticket.')) return;
    const ticket = data as Ticket;
    this.set(ticket.id, kind === 'ticket.removed' ? undefined : ticket);
  }

  protected override reindex(before: Ticket | undefined, after: Ticket | undefined): void {
    if (before) {
      if (isUntaken(before)) this.#untaken.delete(before);
      if (before.key !== undefined && !after) this.#idsByKey.delete(before.key);
      for (const id of before.dependsOn) this.#dependents.delete(id, before.id);
    }
    if (after) {
      if (isUntaken(after)) this.#untaken.add(after);
      if (after.key !== undefined) this.#idsByKey.set(after.key, after.id);
      for (const id of after.dependsOn) this.#dependents.add(id, after.id);
    }
  }
}
