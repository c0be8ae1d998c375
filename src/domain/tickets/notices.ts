// What an assignee is told beside the change itself.
import { MultiMap } from '../../common/collections.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Claim, Ticket } from '../../protocol/rows.js';
import { summaryOf } from '../../protocol/signals.js';
import { clip, oneLine, someOf } from '../../protocol/text.js';
import { nameOf } from './ticket.js';
import { bytesOf } from '../../common/json-text.js';
import { eventsThatFit, type NewEvent } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { isUnderWay } from './holding.js';

const TICKETS_NAMED = 10;
const TITLE_CHARACTERS = 80;
const DESCRIBES_THE_WORK = ['title', 'body', 'paths'];

/**
 * For each assignee whose tickets these events leave with no hold and no unfinished dependency. Its
 * noun is not `ticket`, since the data of such an event is a whole ticket.
 */
export function readyNotices(project: Project, events: NewEvent[], agent: string): NewEvent[] {
  const { tickets } = project;
  const updated = events.flatMap(({ kind, data }) =>
    kind === 'ticket.updated' || kind === 'ticket.created' ? [data as Ticket] : [],
  );
  const written = new Map(updated.map((ticket) => [ticket.id, ticket]));
  const isDone = (id: string): boolean => (written.get(id) ?? tickets.get(id))?.status === 'done';
  const touched = new Set(written.keys());
  for (const id of written.keys()) {
    if (!isDone(id) || tickets.isDone(id)) continue;
    for (const dependent of tickets.assignedDependentsOf(id)) touched.add(dependent.id);
  }

  const freed = new MultiMap<string, Ticket>();
  for (const id of touched) {
    const before = tickets.get(id);
    const after = written.get(id) ?? before;
    if (after?.status !== 'todo' || after.assignee === undefined) continue;
    const wasBlocked = before && (before.hold !== undefined || tickets.blockingDependency(before));
    if (wasBlocked && after.hold === undefined && after.dependsOn.every(isDone)) {
      freed.add(after.assignee, after);
    }
  }
  function* notices(): Iterable<NewEvent[]> {
    for (const name of freed.keys()) yield [readyNotice(name, [...freed.get(name)], agent)];
  }
  if (freed.keys()[Symbol.iterator]().next().done) return [];
  // A notice must never be why a change is refused. The answer may repeat what the events hold.
  return eventsThatFit(notices(), LIMITS.transactionBytes - 2 * bytesOf(events));
}

export function readyNotice(assignee: string, ready: Ticket[], agent?: string): NewEvent {
  const named = ready.slice(0, TICKETS_NAMED);
  const more = ready.length > 1 ? ` and ${ready.length - 1} more` : '';
  return {
    kind: 'assignment.ready',
    agent,
    subject: named[0]?.id,
    to: [assignee],
    data: { tickets: named.map(({ id }) => id), count: ready.length },
    summary: summaryOf(`${named.slice(0, 1).map(headline).join()}${more} can be taken now`),
  };
}

/** Words for an assignee whose work has been described anew, if it has. */
export function describeEdit(
  ticket: Ticket,
  changed: string[],
  claims: Claim[],
): string | undefined {
  if (changed.includes('hold') && ticket.hold !== undefined) {
    return summaryOf(`${headline(ticket)} is on hold: ${ticket.hold}`);
  }
  const edited = DESCRIBES_THE_WORK.filter((field) => changed.includes(field));
  if (edited.length === 0) return undefined;
  const words = `${headline(ticket)}: its ${edited.join(' and ')} changed`;
  if (!edited.includes('paths') || !isUnderWay(ticket)) {
    return summaryOf(words);
  }
  const held = new Set(claims.flatMap(({ paths }) => paths));
  const uncovered = ticket.paths.filter((path) => !foldersOf(path).some((it) => held.has(it)));
  const cover = uncovered.length > 0 ? `does not cover ${someOf(uncovered)}` : 'still covers them';
  return summaryOf(ticket.paths.length > 0 ? `${words}; its claim ${cover}` : words);
}

/** The path, and all that it lies under. */
function foldersOf(path: string): string[] {
  return ['.', ...Array.from(path.matchAll(/\/|$/g), ({ index }) => path.slice(0, index))];
}

function headline(ticket: Ticket): string {
  return `${clip(oneLine(ticket.title), TITLE_CHARACTERS)} (${nameOf(ticket)})`;
}
