// Whether a ticket can be taken now. What is found in the way is noted in the take queue.
import { createHash } from 'node:crypto';
import { getOrCreate } from '../../common/collections.js';
import type { Ticket } from '../../protocol/rows.js';
import type { Hold } from '../claims/folds.js';
import { obstacleTo } from '../claims/queue.js';
import type { Project } from '../../journal/project.js';
import type { Entry, Obstacle } from './take-queue.js';

/** In look-ups of a map, roughly. A slice takes a few milliseconds. */
const WORK_PER_SLICE = 5_000;
const WORK_PER_TICKET = 10;
const WORK_PER_PATH = 20;

const digests = new WeakMap<Hold, string>();

export function holdFor({ paths }: Ticket, agent: string): Hold {
  return { agent, paths, files: [], locks: [], mode: 'exclusive' };
}

/** The work that may go into tickets that are passed over, before others have their turn. */
export class Slice {
  #work = 0;

  get isSpent(): boolean {
    return this.#work >= WORK_PER_SLICE;
  }

  passOver({ dependsOn, paths }: Ticket): void {
    this.#work += WORK_PER_TICKET + dependsOn.length + WORK_PER_PATH * paths.length;
  }
}

/** The most urgent ready ticket of these lanes, unless blocked ones use up the slice first. */
export function firstReady(
  project: Project,
  lanes: string[],
  agent: string,
  slice: Slice,
): Ticket | 'unfinished' | undefined {
  for (let entry; (entry = project.tickets.toDo.first(lanes, agent));) {
    if (isReady(project, entry, agent)) return entry.ticket;
    slice.passOver(entry.ticket);
    if (slice.isSpent) return 'unfinished';
  }
  return undefined;
}

/** Without an agent, everybody's claims are in the way. */
export function isReady(project: Project, entry: Entry, agent = ''): boolean {
  const { tickets } = project;
  const { ticket } = entry;
  const obstacle = tickets.blockingDependency(ticket) ?? blockingHold(project, ticket, agent);
  if (obstacle) tickets.toDo.block(entry, obstacle);
  return !obstacle;
}

function blockingHold(project: Project, ticket: Ticket, agent: string): Obstacle | undefined {
  const hold = ticket.paths.length > 0 ? obstacleTo(project, holdFor(ticket, agent)) : undefined;
  return hold && { id: hold.id, agent: hold.agent, cause: causeOf(ticket, hold) };
}

/**
 * The wider of the two areas, since that outlasts the claim: the next claim of it, or the next under
 * a ticket's one folder, finds the tickets grouped already.
 */
function causeOf({ paths }: Ticket, hold: Hold): string {
  const [first = ''] = [...hold.paths.slice(0, 1), ...hold.files.slice(0, 1)];
  if (paths.length === 1 && first.startsWith(`${paths[0]}/`)) return `${paths[0]}/`;
  return getOrCreate(digests, hold, () =>
    createHash('sha256')
      .update(JSON.stringify([hold.paths, hold.files]))
      .digest('base64url'),
  );
}
