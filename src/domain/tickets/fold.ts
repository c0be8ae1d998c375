import { getOrCreate, MultiMap } from '../../common/collections.js';
import { opened } from '../../common/json-text.js';
import { indexedSizeOf } from '../../common/sizes.js';
import { notFound } from '../../protocol/errors.js';
import { splitAgent } from '../../protocol/names.js';
import type { FeedEvent, Status, Ticket } from '../../protocol/rows.js';
import { labelsOf as labelsIn } from './ticket.js';
import { Fold } from '../../journal/fold.js';
import { IdIndex } from '../../journal/id-index.js';
import type { Trial } from '../../journal/trial.js';
import { type Obstacle, TakeQueue } from './take-queue.js';

/** What a list can be read by. Each is indexed once for each status. */
export const FACETS = {
  all: 'all',
  assignee: (name = ''): string => `assignee ${name}`,
  client: (name: string): string => `client ${name}`,
  label: (label: string): string => `label ${label}`,
};

const ENDS_A_HOLD = new Set(['claim.released', 'claim.expired', 'claim.moved', 'wait.left']);
const BEGINS_A_HOLD = new Set(['claim.granted', 'claim.moved', 'wait.joined']);

const labelsByFields = new WeakMap<object, string[]>();

/** Its fields are text, and are parsed only once for this. */
export function labelsOf({ fields }: Ticket): string[] {
  if (!fields) return [];
  return getOrCreate(labelsByFields, fields, () => labelsIn({ fields: opened(fields) }));
}

/** The lane of the take queue that has the tickets of an assignee, or of none, with a label. */
export function laneOf(assignee = '', label = ''): string {
  return `${assignee}\n${label}`;
}

export function assigneeOf(lane: string): string {
  return lane.slice(0, lane.indexOf('\n'));
}

export class Tickets extends Fold<Ticket> {
  readonly name = 'tickets';
  protected readonly noun = 'ticket';
  readonly toDo = new TakeQueue();
  /** Lanes whose assignee has found a ticket blocked by a hold that may have ended since. */
  readonly freedLanes = new Set<string>();
  readonly #idsByKey = new Map<string, string>();
  readonly #idsByFacet = new IdIndex();
  readonly #dependents = new MultiMap<string, string>();
  readonly #assignedDependents = new MultiMap<string, string>();
  readonly #trial: Trial;

  constructor(trial: Trial) {
    super(trial);
    this.#trial = trial;
  }

  withKey(key: string): Ticket | undefined {
    return this.get(this.#idsByKey.get(key) ?? '');
  }

  find(idOrKey: string): Ticket | undefined {
    return this.get(idOrKey) ?? this.withKey(idOrKey);
  }

  named(idOrKey: string): Ticket {
    const ticket = this.find(idOrKey);
    if (!ticket) throw notFound(this.noun, idOrKey);
    return ticket;
  }

  /** Oldest first. */
  idsWith(facets: string[], statuses: readonly Status[], after?: string): Iterable<string> {
    const keys = facets.flatMap((facet) => statuses.map((status) => indexKey(facet, status)));
    return this.#idsByFacet.ids(keys, after);
  }

  dependentsOf(id: string): ReadonlySet<string> {
    return this.#dependents.get(id);
  }

  /** Those that are to do, and have an assignee. */
  assignedDependentsOf(id: string): ReadonlySet<string> {
    return this.#assignedDependents.get(id);
  }

  isDone(id: string): boolean {
    return this.get(id)?.status === 'done';
  }

  blockingDependency({ dependsOn }: Ticket): Obstacle | undefined {
    const id = dependsOn.find((other) => !this.isDone(other));
    return id === undefined ? undefined : { id, cause: id };
  }

  apply({ kind, subject = '', data }: FeedEvent): void {
    if (ENDS_A_HOLD.has(kind)) {
      for (const lane of this.toDo.unblock(subject)) {
        if (assigneeOf(lane) !== '') this.freedLanes.add(lane);
      }
    }
    // A hold that a trial begins ends with the trial, and no event says so.
    if (BEGINS_A_HOLD.has(kind)) this.#trial.onEnd(() => this.toDo.unblock(subject));
    if (!kind.startsWith('ticket.')) return;
    const ticket = data as Ticket;
    this.set(ticket.id, kind === 'ticket.removed' ? undefined : ticket);
  }

  protected override weigh(ticket: Ticket): number {
    return super.weigh(ticket) + (ticket.fields ? indexedSizeOf(labelsOf(ticket)) : 0);
  }

  protected override reindex(before: Ticket | undefined, after: Ticket | undefined): void {
    const [keysBefore, keysAfter] = [indexKeysOf(before), indexKeysOf(after)];
    if (before) {
      const { id, key } = before;
      if (key !== undefined && !after) this.#idsByKey.delete(key);
      for (const old of keysBefore) if (!keysAfter.has(old)) this.#idsByFacet.delete(old, id);
      this.#link('delete', before);
      this.toDo.delete(id);
    }
    if (after) {
      const { id, key, status, assignee } = after;
      if (key !== undefined) this.#idsByKey.set(key, id);
      for (const added of keysAfter) if (!keysBefore.has(added)) this.#idsByFacet.add(added, id);
      this.#link('add', after);
      if (status === 'done') this.toDo.unblock(id);
      if (status !== 'todo' || after.hold !== undefined) return;
      const lanes = [laneOf(assignee), ...labelsOf(after).map((label) => laneOf(assignee, label))];
      this.toDo.add(after, lanes, this.blockingDependency(after));
    }
  }

  #link(change: 'add' | 'delete', { id, status, assignee, dependsOn }: Ticket): void {
    for (const other of dependsOn) {
      this.#dependents[change](other, id);
      if (status === 'todo' && assignee !== undefined) this.#assignedDependents[change](other, id);
    }
  }
}

function indexKeysOf(ticket: Ticket | undefined): Set<string> {
  if (!ticket) return new Set();
  const { assignee, status } = ticket;
  const facets = [FACETS.all, FACETS.assignee(assignee), ...labelsOf(ticket).map(FACETS.label)];
  if (assignee !== undefined) facets.push(FACETS.client(splitAgent(assignee).client));
  return new Set(facets.map((facet) => indexKey(facet, status)));
}

function indexKey(facet: string, status: Status): string {
  return `${status} ${facet}`;
}
