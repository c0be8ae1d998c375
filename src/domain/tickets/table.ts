import { isDeepStrictEqual } from 'node:util';
import { getOrCreate } from '../../common/collections.js';
import { opened } from '../../common/json-text.js';
import { indexedSizeOf } from '../../common/sizes.js';
import { type Hold, HoldIndex } from '../../paths/hold-index.js';
import { notFound } from '../../protocol/errors.js';
import { splitAgent } from '../../protocol/names.js';
import type { FeedEvent, Status, Ticket } from '../../protocol/rows.js';
import { labelsOf as labelsIn } from './ticket.js';
import { Table, type UndoLog } from '../../journal/table.js';
import { GIVING_WAY } from '../claims/queue.js';
import { hasUnlandedWork } from '../landings/landing.js';
import { type Obstacle, TakeQueue } from './take-queue.js';

declare module '../../journal/project.js' {
  interface Project {
    tickets: Tickets;
  }
}

/** What a list can be read by. Each is indexed once for each status. */
export const FACETS = {
  all: 'all',
  unlanded: 'unlanded',
  assignee: (name = ''): string => `assignee ${name}`,
  client: (name: string): string => `client ${name}`,
  label: (label: string): string => `label ${label}`,
};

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

export function holdFor({ paths }: Ticket, agent: string): Hold {
  return { agent, paths, files: [], locks: [], mode: 'exclusive' };
}

export class Tickets extends Table<Ticket> {
  readonly name = 'tickets';
  protected readonly noun = 'ticket';
  readonly toDo = new TakeQueue();
  /** Lanes whose assignee has found a ticket blocked by a hold that may have ended since. */
  readonly freedLanes = new Set<string>();
  /** The paths of those that are back in the queue with their work, each under the ticket's id. */
  readonly #begun = new HoldIndex<Hold & { id: string }>();
  readonly #byKey = this.index(({ key }) => key);
  readonly #byFacet = this.index(facetKeysOf);
  readonly #byDependency = this.index(({ dependsOn }) => dependsOn);
  readonly #assignedByDependency = this.index(({ status, assignee, dependsOn }) =>
    status === 'todo' && assignee !== undefined ? dependsOn : undefined,
  );

  constructor(undo: UndoLog) {
    super(undo);
    this.view({ replace: (before, after) => this.#queue(before, after) });
  }

  withKey(key: string): Ticket | undefined {
    return this.#byKey.first(key);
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
  withFacets(facets: string[], statuses: readonly Status[], after?: string): Iterable<Ticket> {
    const keys = facets.flatMap((facet) => statuses.map((status) => facetKey(facet, status)));
    return this.#byFacet.rows(keys, after);
  }

  dependentsOf(id: string): Iterable<Ticket> {
    return this.#byDependency.rows([id]);
  }

  /** Those that are to do, and have an assignee. */
  assignedDependentsOf(id: string): Iterable<Ticket> {
    return this.#assignedByDependency.rows([id]);
  }

  isUnfinished(id = ''): boolean {
    return this.get(id) !== undefined && !this.isDone(id);
  }

  isDone(id: string): boolean {
    return this.get(id)?.status === 'done';
  }

  blockingDependency({ dependsOn }: Ticket): Obstacle | undefined {
    const id = dependsOn.find((other) => !this.isDone(other));
    return id === undefined ? undefined : { id, cause: id };
  }

  /**
   * A ticket that came back with its work goes before new work on its paths. One that can't be taken
   * itself keeps nothing waiting, or two might wait for each other.
   */
  begunBefore(ticket: Ticket): Ticket | undefined {
    const isNew = (this.get(ticket.id)?.status ?? 'todo') === 'todo' && !hasUnlandedWork(ticket);
    if (!isNew || ticket.paths.length === 0) return undefined;
    const rivals = this.#begun.rivalsOf(holdFor(ticket, ''));
    return rivals.map(({ id }) => this.require(id)).find((it) => !this.blockingDependency(it));
  }

  protected fold({ kind, subject = '', data }: FeedEvent): void {
    if (GIVING_WAY.has(kind)) this.#giveWay(subject);
    // A tentative hold ends with its undoing, and no event says so.
    if (BEGINS_A_HOLD.has(kind)) this.undo.add(() => this.toDo.unblock(subject));
    if (!kind.startsWith('ticket.')) return;
    const ticket = data as Ticket;
    this.set(ticket.id, kind === 'ticket.removed' ? undefined : ticket);
  }

  protected override weigh(ticket: Ticket): number {
    return super.weigh(ticket) + (ticket.fields ? indexedSizeOf(labelsOf(ticket)) : 0);
  }

  #giveWay(obstacle: string): void {
    for (const lane of this.toDo.unblock(obstacle)) {
      if (assigneeOf(lane) !== '') this.freedLanes.add(lane);
    }
  }

  #queue(before: Ticket | undefined, after: Ticket | undefined): void {
    const [kept] = this.#begun.ofAgent(before?.id ?? '');
    if (kept) {
      this.#begun.replace(kept, undefined);
      this.#giveWay(workOn(kept).id);
    }
    // Or an assignee who came in vain would not be told when an edited ticket's paths are free.
    const keepsPaths = before && isDeepStrictEqual(before.paths, after?.paths);
    const holds = keepsPaths ? this.toDo.holdsAgainst(before.id) : undefined;
    if (before) this.toDo.delete(before.id);
    if (after?.status === 'done') this.toDo.unblock(after.id);
    if (after?.status !== 'todo' || after.hold !== undefined) return;
    if (hasUnlandedWork(after)) {
      this.#begun.replace(undefined, { ...holdFor(after, after.id), id: after.id });
    }
    const lanes = ['', ...labelsOf(after)].map((label) => laneOf(after.assignee, label));
    const dependency = this.blockingDependency(after);
    this.toDo.add(after, lanes, (lane) => (dependency ? [dependency] : (holds?.get(lane) ?? [])));
  }
}

/** Not the ticket's id, which stands for it as a dependency. */
export function workOn({ id }: { id: string }): Obstacle {
  return { id: `work ${id}`, cause: `work ${id}` };
}

function facetKeysOf(ticket: Ticket): string[] {
  const { assignee, status } = ticket;
  const facets = [FACETS.all, FACETS.assignee(assignee), ...labelsOf(ticket).map(FACETS.label)];
  if (assignee !== undefined) facets.push(FACETS.client(splitAgent(assignee).client));
  if (status !== 'done' && hasUnlandedWork(ticket)) facets.push(FACETS.unlanded);
  return facets.map((facet) => facetKey(facet, status));
}

function facetKey(facet: string, status: Status): string {
  return `${status} ${facet}`;
}
