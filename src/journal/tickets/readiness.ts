// Whether a ticket can be taken now. What is found in the way is noted in the take queue.
import { createHash } from 'node:crypto';
import { getOrCreate } from '../../common/collections.js';
import type { Ticket } from '../../protocol/rows.js';
import type { Hold } from '../claims/folds.js';
import { obstacleTo } from '../claims/queue.js';
import type { Project } from '../project.js';
import type { Entry, Obstacle } from './take-queue.js';

/** In look-ups of a map, roughly. A slice takes a few milliseconds. */
const WORK_PER_SLICE = 20_000;
const WORK_PER_TICKET = 10;
const WORK_PER_PATH = 20;

const digests = new WeakMap<Hold, string>();

export function holdFor({ paths }: Ticket, agent: string): Hold {
  return { agent, paths, files: [], locks: [], mode: 'exclusive' };
}

/** One slice of a search through tickets. */
export class Search {
  readonly #project: Project;
  readonly #agent: string;
  #work = 0;

  /** Without an agent, everybody's claims are in the way. */
  constructor(project: Project, agent = '') {
    this.#project = project;
    this.#agent = agent;
  }

  get isSpent(): boolean {
    return this.#work >= WORK_PER_SLICE;
  }

  countSkipped(): void {
    this.#work += WORK_PER_TICKET;
  }

  isReady(entry: Entry): boolean {
    const { ticket } = entry;
    const { tickets } = this.#project;
    this.#work += WORK_PER_TICKET + ticket.dependsOn.length + WORK_PER_PATH * ticket.paths.length;
    const obstacle = tickets.blockingDependency(ticket) ?? this.#blockingHold(ticket);
    if (obstacle) tickets.toDo.block(entry, obstacle);
    return !obstacle;
  }

  #blockingHold(ticket: Ticket): Obstacle | undefined {
    if (ticket.paths.length === 0) return undefined;
    const hold = obstacleTo(this.#project, holdFor(ticket, this.#agent));
    return hold && { id: hold.id, agent: hold.agent, cause: causeOf(ticket, hold) };
  }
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
