// The order in which a crew would work the backlog, if all tickets took equally long.
import type { Ticket } from '../client/index.js';
import { mostUrgentFirst } from '../domain/tickets/take-queue.js';
import { labelsOf, nameOf } from '../domain/tickets/ticket.js';
import { meetingPaths } from '../paths/path-index.js';
import { someOf } from '../protocol/text.js';

export interface Plan {
  /** Each starts when the one before it has landed. */
  rounds: Ticket[][];
  /** How many more would run after those. */
  later: number;
  left: { ticket: Ticket; why: string }[];
}

const ROUNDS_SHOWN = 100;

export function planOf(
  tickets: Ticket[],
  { agents, client, label }: { agents: number; client: string; label?: string | undefined },
): Plan {
  const open = new Map(tickets.filter((it) => it.status !== 'done').map((it) => [it.id, it]));
  const wanted = [...open.values()].filter((it) => !label || labelsOf(it).includes(label));
  const obstacleTo = ({ hold, status, assignee = client }: Ticket): string | undefined => {
    if (hold !== undefined) return `on hold: ${hold}`;
    if (status !== 'todo') return `${status === 'doing' ? 'begun' : 'in review'}`;
    return assignee === client ? undefined : `assigned to ${assignee}`;
  };
  let rest = wanted.filter((ticket) => !obstacleTo(ticket)).sort(mostUrgentFirst);
  const isUnblocked = ({ dependsOn }: Ticket): boolean => !dependsOn.some((id) => open.has(id));
  const plan: Plan = { rounds: [], later: 0, left: [] };
  for (let ready; (ready = rest.filter(isUnblocked)).length > 0;) {
    const isShown = plan.rounds.length < ROUNDS_SHOWN;
    const round = isShown ? apart(ready, agents) : ready;
    if (isShown) plan.rounds.push(round);
    else plan.later += round.length;
    for (const { id } of round) open.delete(id);
    rest = rest.filter(({ id }) => open.has(id));
  }
  for (const ticket of wanted.filter(({ id }) => open.has(id))) {
    const blockers = ticket.dependsOn.flatMap((id) => open.get(id) ?? []).map(nameOf);
    plan.left.push({ ticket, why: obstacleTo(ticket) ?? `waits for ${someOf(blockers)}` });
  }
  return plan;
}

/** The first few whose paths don't meet. */
function apart(ready: Ticket[], count: number): Ticket[] {
  const chosen: Ticket[] = [];
  const meet = (one: Ticket, other: Ticket): boolean =>
    meetingPaths({ paths: one.paths, files: [] }, { paths: other.paths, files: [] }).length > 0;
  for (const ticket of ready) {
    if (!chosen.some((other) => meet(ticket, other)) && chosen.push(ticket) === count) break;
  }
  return chosen;
}
