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

export interface Offer {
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
 * joins the group of its obstacle, and a group stands in its lane as one offer, or not at all while
 * it is blocked. So a claim that begins or ends costs the same however many tickets it meets.
 *
 * It only ever hides tickets that are blocked. What it offers must still be checked.
 */
export class TakeQueue {
  readonly #offers = new Map<string, Offer[]>();
  readonly #groups = new Map<string, Group>();
  readonly #groupsByObstacle = new MultiMap<string, Group>();
  readonly #members = new OfferLists();
  /** By lane, the offers without a group and the first of each group. */
  readonly #shown = new OfferLists();

  add(ticket: Ticket, lanes: string[], obstaclesIn: (lane: string) => Obstacle[]): void {
    const offers = lanes.map((lane): Offer => ({ ticket, lane }));
    this.#offers.set(ticket.id, offers);
    for (const offer of offers) {
      const obstacles = obstaclesIn(offer.lane);
      if (obstacles.length > 0) this.#join(offer, obstacles);
      else this.#shown.add(offer.lane, offer);
    }
  }

  delete(id: string): void {
    for (const offer of this.#offers.get(id) ?? []) this.#leave(offer);
    this.#offers.delete(id);
  }

  /** By lane, the claims and waiters that have been found in a ticket's way. */
  holdsAgainst(id: string): Map<string, Obstacle[]> {
    const holdsOf = ({ group }: Offer): Obstacle[] =>
      group?.blockedBy.filter(({ agent }) => agent !== undefined) ?? [];
    return new Map(this.#offers.get(id)?.map((offer) => [offer.lane, holdsOf(offer)]));
  }

  /** The most urgent offer of these lanes that is not known to be blocked for the agent. */
  first(lanes: string[], agent: string): Offer | undefined {
    return lanes
      .flatMap((lane) => [lane, laneOfAgent(lane, agent)])
      .flatMap((list) => this.#shown.first(list) ?? [])
      .sort((left, right) => mostUrgentFirst(left.ticket, right.ticket))[0];
  }

  /** The tickets of a lane that are not known to be blocked for anybody, in no order. */
  *unblocked(lane: string): Iterable<Ticket> {
    for (const offer of this.#shown.of(lane)) {
      if (!offer.group) yield offer.ticket;
      else for (const { ticket } of this.#members.of(offer.group.name)) yield ticket;
    }
  }

  offerOf(id: string, lane: string): Offer | undefined {
    return this.#offers.get(id)?.find((offer) => offer.lane === lane);
  }

  block(offer: Offer, obstacle: Obstacle): void {
    // Or two agents whose claims both meet it would pass it back and forth.
    const known = obstacle.agent === undefined ? [] : (offer.group?.blockedBy ?? []);
    this.#leave(offer);
    this.#join(offer, [...known, obstacle]);
  }

  /** The obstacle with this id may have ended. Returns the lanes that it stood in. */
  unblock(id: string): string[] {
    const groups = [...this.#groupsByObstacle.get(id)];
    for (const group of groups) this.#change(group, () => this.#setObstacles(group, []));
    return groups.map(({ lane }) => lane);
  }

  #join(offer: Offer, obstacles: Obstacle[]): void {
    const { lane } = offer;
    const name = [lane, ...obstacles.map(({ cause }) => cause)].join('\0');
    const group = getOrCreate(this.#groups, name, () => ({ name, lane, blockedBy: [] }));
    offer.group = group;
    this.#change(group, () => {
      this.#members.add(group.name, offer);
      this.#setObstacles(group, obstacles);
    });
  }

  #leave(offer: Offer): void {
    const { group } = offer;
    if (!group) return this.#shown.delete(offer.lane, offer);
    this.#change(group, () => this.#members.delete(group.name, offer));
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
    this.#show(group, 'delete');
    change();
    this.#show(group, 'add');
  }

  #show({ name, lane, blockedBy: [obstacle, second] }: Group, change: 'add' | 'delete'): void {
    if (second || (obstacle && obstacle.agent === undefined)) return;
    const list = obstacle?.agent === undefined ? lane : laneOfAgent(lane, obstacle.agent);
    const first = this.#members.first(name);
    if (first) this.#shown[change](list, first);
  }
}

function laneOfAgent(lane: string, agent: string): string {
  return `${lane}\0${agent}`;
}

/** Without an offer, it stands before all of its list. */
interface Position {
  list: string;
  offer?: Offer;
}

/** Many sorted lists in one, since most hold a single offer. */
class OfferLists {
  readonly #positions = new SortedList<Position>(
    (left, right) =>
      compareText(left.list, right.list) ||
      (left.offer && right.offer
        ? mostUrgentFirst(left.offer.ticket, right.offer.ticket)
        : Number(!right.offer) - Number(!left.offer)),
  );

  add(list: string, offer: Offer): void {
    this.#positions.add({ list, offer });
  }

  delete(list: string, offer: Offer): void {
    this.#positions.delete({ list, offer });
  }

  first(list: string): Offer | undefined {
    const [first] = this.of(list);
    return first;
  }

  *of(list: string): Iterable<Offer> {
    for (const position of this.#positions.after({ list })) {
      if (position.list !== list || !position.offer) return;
      yield position.offer;
    }
  }
}
