import { type DecisionContext, type NewEvent, rowEvent } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Landing, Review, Ticket } from '../../protocol/rows.js';
import { clip } from '../../protocol/text.js';
import { nameOf } from '../tickets/ticket.js';
import { Requests } from '../requests.js';
import { isOpen, isSameCommit, shortCommit } from './landing.js';
import type { LandingEvents } from './schema.js';

declare module '../../journal/project.js' {
  interface Project {
    landings: Landings;
  }
}

export class Landings extends Requests<Landing> {
  readonly name = 'landings';
  protected readonly noun = 'landing';
  readonly #byCommit = this.index(({ commit }) => shortCommit(commit));

  isPending(landing: Landing): boolean {
    return isOpen(landing);
  }

  protected isCurrent(landing: Landing): boolean {
    return isOpen(landing);
  }

  /** A landing is for whoever works the queue. */
  protected addresseeOf(): undefined {
    return undefined;
  }

  ofCommit(commit: string): Landing[] {
    const alike = this.#byCommit.all(shortCommit(commit));
    return alike.filter((landing) => isSameCommit(landing.commit, commit));
  }
}

/** Where a landing stands. What a step leaves out no longer holds. */
export type Standing = Pick<
  Landing,
  'state' | 'cause' | 'reason' | 'files' | 'output' | 'candidate' | 'landedAs'
>;

export interface Step extends NewEvent {
  data: Landing;
}

/** Its author is told how it ended, unless that was the author's own doing. */
export function step(
  before: Landing,
  { state, cause, reason, files, output, candidate, landedAs }: Standing,
  by: string,
  { nowMs }: DecisionContext,
): Step {
  const standing = { state, cause, reason, files, output, candidate, landedAs };
  const data = { ...before, ...standing, updatedAtMs: nowMs };
  const isNews = state === 'withdrawn' ? by !== before.agent : !isOpen(data);
  return { ...rowEvent(kindOf(data), by, data, isNews ? [before.agent] : []), data };
}

function kindOf({ state, cause, candidate }: Landing): keyof LandingEvents {
  if (state === 'checking' && candidate) return 'landing.passed';
  if (state === 'queued' && cause) return cause === 'paused' ? 'landing.paused' : 'landing.waiting';
  return `landing.${state}`;
}

export function rejectedBy({ answeredBy, note }: Review): Standing & { reason: string } {
  const reason = `${answeredBy} asked for changes${note ? `: ${note}` : ''}`;
  return { state: 'returned', cause: 'changes', reason: clip(reason, LIMITS.noteCharacters) };
}

/** Why the work of a ticket, as it now is, must not land. */
export function whyUnwanted(ticket: Ticket | undefined): string | undefined {
  if (!ticket) return 'its ticket was removed';
  const name = `ticket ${nameOf(ticket)}`;
  if (ticket.hold !== undefined) return `${name} was put on hold`;
  return ticket.status === 'review' ? undefined : `${name} was moved to ${ticket.status}`;
}

/** One that has passed is left to its worker, since main may have moved already. */
export function withdrawals(
  landings: Landing[],
  reason: string | undefined,
  by: string,
  context: DecisionContext,
): NewEvent[] {
  if (reason === undefined) return [];
  return landings
    .filter(({ candidate }) => candidate === undefined)
    .map((landing) => step(landing, { state: 'withdrawn', reason }, by, context));
}

export function openOfCommit({ landings }: Project, commit: string | undefined): Landing[] {
  return commit === undefined ? [] : landings.ofCommit(commit).filter(isOpen);
}
