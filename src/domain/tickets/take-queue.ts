import { getOrCreate, MultiMap } from '../../common/collections.js';
import { oldestRowFirst } from '../../protocol/names.js';
import type { Ticket } from '../../protocol/rows.js';
import { compareText } from '../../protocol/text.js';
import { SortedList } from '../../common/sorted-list.js';

/** An unfinished dependency, a claim or a waiter. */
export interface Obstacle {
  id: string;
  /** Obstacles with the same cause block the same tickets. */
  cause: string;
  /** A claim or a waiter doesn't block its own agent. */
  agent?: string;
}

export interface Entry {
  readonly ticket: Ticket;
  readonly lane: string;
  group?: Group;
}

/** The tickets of one lane that the same cause has been found to block. */
interface Group {
  readonly name: string;
  readonly lane: string;
  /** Empty once one of them has ended. Two are of two agents, and so block everybody. */
  blockedBy: readonly Obstacle[];
}

export function mostUrgentFirst(left: Ticket, right: Ticket): number {
  return left.priority - right.priority || oldestRowFirst(left, right);
}

/**
 * The tickets that are to do, most urgent first, in lanes. A ticket that is found to be blocked
 * joins the group of its obstacle, and a group stands in its lane as one entry, or not at all while
 * it is blocked. So a claim that begins or ends costs the same however many tickets it meets.
 *
 * It only ever hides tickets that are blocked. What it offers must still be checked.
 */
export class TakeQueue {
  readonly #entries = new Map<string, Entry[]>();
  readonly #groups = new Map<string, Group>();
  readonly #groupsByObstacle = new MultiMap<string, Group>();
  readonly #members = new EntryLists();
  /** By lane, the entries without a group and the first of each group. */
  readonly #offered = new EntryLists();

  add(ticket: Ticket, lanes: string[], obstacle: Obstacle | undefined): void {
    const entries = lanes.map((lane): Entry => ({ ticket, lane }));
    this.#entries.set(ticket.id, entries);
    for (const entry of entries) {
      if (obstacle) this.#join(entry, [obstacle]);
      else this.#offered.add(entry.lane, entry);
    }
  }

  delete(id: string): void {
    for (const entry of this.#entries.get(id) ?? []) this.#leave(entry);
    this.#entries.delete(id);
  }

  /** The most urgent entry of these lanes that is not known to be blocked for the agent. */
  first(lanes: string[], agent: string): Entry | undefined {
    return lanes
      .flatMap((lane) => [lane, laneOfAgent(lane, agent)])
      .flatMap((list) => this.#offered.first(list) ?? [])
      .sort((left, right) => mostUrgentFirst(left.ticket, right.ticket))[0];
  }

  /** The tickets of a lane that are not known to be blocked for anybody, in no order. */
  *unblocked(lane: string): Iterable<Ticket> {
    for (const entry of this.#offered.of(lane)) {
      if (!entry.group) yield entry.ticket;
      else for (const { ticket } of this.#members.of(entry.group.name)) yield ticket;
    }
  }

  entryOf(id: string, lane: string): Entry | undefined {
    return this.#entries.get(id)?.find((entry) => entry.lane === lane);
  }

  block(entry: Entry, obstacle: Obstacle): void {
    // Or two agents whose claims both meet it would pass it back and forth.
    const known = obstacle.agent === undefined ? [] : (entry.group?.blockedBy ?? []);
    this.#leave(entry);
    this.#join(entry, [...known, obstacle]);
  }

  /** The obstacle with this id may have ended. Returns the lanes that it stood in. */
  unblock(id: string): string[] {
    const groups = [...this.#groupsByObstacle.get(id)];
    for (const group of groups) this.#change(group, () => this.#setObstacles(group, []));
    return groups.map(({ lane }) => lane);
  }

  #join(entry: Entry, obstacles: Obstacle[]): void {
    const { lane } = entry;
    const name = [lane, ...obstacles.map(({ cause }) => cause)].join('\0');
    const group = getOrCreate(this.#groups, name, () => ({ name, lane, blockedBy: [] }));
    entry.group = group;
    this.#change(group, () => {
      this.#members.add(group.name, entry);
      this.#setObstacles(group, obstacles);
    });
  }

  #leave(entry: Entry): void {
    const { group } = entry;
    if (!group) return this.#offered.delete(entry.lane, entry);
    this.#change(group, () => this.#members.delete(group.name, entry));
    if (this.#members.first(group.name)) return;
    this.#setObstacles(group, []);
    this.#groups.delete(group.name);
  }

  #setObstacles(group: Group, obstacles: Obstacle[]): void {
    for (const { id } of group.blockedBy) this.#groupsByObstacle.delete(id, group);
    group.blockedBy = obstacles;
    for (const { id } of obstacles) this.#groupsByObstacle.add(id, group);
  }

  #change(group: Group, change: () => void): void {
    this.#offer(group, 'delete');
    change();
    this.#offer(group, 'add');
  }

  #offer({ name, lane, blockedBy: [obstacle, second] }: Group, change: 'add' | 'delete'): void {
    if (second || (obstacle && obstacle.agent === undefined)) return;
    const list = obstacle?.agent === undefined ? lane : laneOfAgent(lane, obstacle.agent);
    const first = this.#members.first(name);
    if (first) this.#offered[change](list, first);
  }
}

function laneOfAgent(lane: string, agent: string): string {
  return `${lane}\0${agent}`;
}

/** Without an entry, it stands before all of its list. */
interface Position {
  list: string;
  entry?: Entry;
}

/** Many sorted lists in one, since most hold a single entry. */
class EntryLists {
  readonly #positions = new SortedList<Position>(
    (left, right) =>
      compareText(left.list, right.list) ||
      (left.entry && right.entry
        ? mostUrgentFirst(left.entry.ticket, right.entry.ticket)
        : Number(!right.entry) - Number(!left.entry)),
  );

  add(list: string, entry: Entry): void {
    this.#positions.add({ list, entry });
  }

  delete(list: string, entry: Entry): void {
    this.#positions.delete({ list, entry });
  }

  first(list: string): Entry | undefined {
    const [first] = this.of(list);
    return first;
  }

  *of(list: string): Iterable<Entry> {
    for (const position of this.#positions.after({ list })) {
      if (position.list !== list || !position.entry) return;
      yield position.entry;
    }
  }
}
