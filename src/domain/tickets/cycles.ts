import { MultiMap } from '../../common/collections.js';
import type { Work } from '../../common/scheduler.js';
import type { Ticket } from '../../protocol/rows.js';
import { nameOf } from './ticket.js';

export type Linked = Pick<Ticket, 'id' | 'key' | 'dependsOn'>;

export interface TicketGraph {
  get(id: string): Linked | undefined;
  dependentsOf(id: string): Iterable<Linked>;
}

type Neighbours = (id: string) => Iterable<string>;

/**
 * The cycle that writing these tickets would close, from a ticket round to itself. It searches along
 * the dependencies and against them by turns, so it costs the smaller of the two sides.
 */
export function* cycleClosedBy(
  tickets: TicketGraph,
  written: readonly Linked[],
): Work<Linked[] | undefined> {
  const byId = new Map(written.map((ticket) => [ticket.id, ticket]));
  const ticketOf = (id: string): Linked => byId.get(id) ?? tickets.get(id)!;
  const writtenDependents = new MultiMap<string, string>();
  for (const { id, dependsOn } of written) {
    for (const other of dependsOn) writtenDependents.add(other, id);
  }
  function* dependentsOf(id: string): Iterable<string> {
    yield* writtenDependents.get(id);
    for (const other of tickets.dependentsOf(id)) if (!byId.has(other.id)) yield other.id;
  }

  const starts = written
    .filter(({ id, dependsOn }) => {
      const old = new Set(tickets.get(id)?.dependsOn);
      return dependsOn.some((other) => !old.has(other));
    })
    .map(({ id }) => id);
  const along = findCycle(starts, (id) => ticketOf(id).dependsOn);
  const against = findCycle(starts, dependentsOf);
  for (; ; yield) {
    const forward = along.next();
    if (forward.done) return forward.value?.map(ticketOf);
    const backward = against.next();
    if (backward.done) return backward.value?.reverse().map(ticketOf);
  }
}

/** Depth first. What leads to no cycle is added to `cleared`, each after all of its neighbours. */
export function* findCycle(
  starts: string[],
  of: Neighbours,
  cleared = new Set<string>(),
): Work<string[] | undefined> {
  // A stack of its own, since a chain may be longer than the call stack is deep.
  const trail: { id: string; unvisited: Iterator<string> }[] = [];
  const onTrail = new Set<string>();
  const enter = (id: string): void => {
    if (cleared.has(id)) return;
    onTrail.add(id);
    trail.push({ id, unvisited: of(id)[Symbol.iterator]() });
  };
  for (const start of starts) {
    enter(start);
    for (let step = trail.at(-1); step; step = trail.at(-1)) {
      yield;
      const next = step.unvisited.next();
      if (next.done) {
        cleared.add(step.id);
        onTrail.delete(step.id);
        trail.pop();
      } else if (onTrail.has(next.value)) {
        const ids = trail.map(({ id }) => id);
        return [...ids.slice(ids.indexOf(next.value)), next.value];
      } else enter(next.value);
    }
  }
  return undefined;
}

const STEPS_SHOWN = 20;

export function describeCycle(cycle: Linked[]): string {
  const names = cycle.map(nameOf);
  const hidden = names.length - STEPS_SHOWN;
  if (hidden > 1) names.splice(STEPS_SHOWN / 2, hidden, `${hidden} more`);
  return `would close the cycle ${names.join(' → ')}`;
}
