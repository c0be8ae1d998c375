import type { JournalGauges } from '../../contracts/counters.js';
import { unique } from '../../common/collections.js';
import { Matcher } from '../../paths/matcher.js';
import { BoardcastError } from '../../protocol/errors.js';
import { oldestRowFirst } from '../../protocol/names.js';
import type { Claim, Queued } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import type { Project } from '../../journal/project.js';
import type { Hold, Waiter } from './tables.js';

/** A request that has no place in the queue has no id, and stands behind everybody. */
export type Request = Hold & { id?: string };

const HOLDERS_SHOWN = 100;

/** After one of these, its subject may be out of somebody's way. */
export const GIVING_WAY = new Set(['claim.released', 'claim.expired', 'claim.moved', 'wait.left']);

/** One thing in the request's way: the newest, since that is likely to be the last to go. */
export function obstacleTo(
  project: Project,
  request: Request,
  matcher: Matcher = new Matcher(),
): Claim | Waiter | undefined {
  const { claims, waiters } = project;
  return (
    waiters.holds.lastRivalOf(request, request.id, matcher) ??
    claims.holds.lastRivalOf(request, undefined, matcher)
  );
}

export function isFree(project: Project, request: Request, matcher?: Matcher): boolean {
  return obstacleTo(project, request, matcher) === undefined;
}

/** The other agents' waiters that a claim of this agent stands in the way of, first in line first. */
export function queuedBehind({ claims, waiters }: Project, agent: string): Waiter[] {
  const held = claims.ofAgent(agent);
  const isHeldUp = (waiter: Waiter): boolean =>
    claims.rivalsOf(waiter).some((claim) => claim.agent === agent);
  const rivalsOf = waiters.holds.sweep('oldest');
  // From whichever side has fewer rows.
  const queued =
    held.length > waiters.size
      ? [...waiters.rows()].filter(isHeldUp)
      : unique(held.flatMap((claim) => [...rivalsOf(claim)])).sort(oldestRowFirst);
  return queued.filter((waiter) => waiter.agent !== agent);
}

export function queuedRow({ id, agent, paths, files, locks, mode, createdAtMs }: Waiter): Queued {
  return { id, agent, paths, files, locks, mode, createdAtMs };
}

export function conflict(project: Project, request: Request): BoardcastError {
  const matcher = new Matcher();
  const holders = project.claims.holds.rivalsOf(request, undefined, matcher);
  const ahead = project.waiters.holds.rivalsOf(request, request.id, matcher);
  matcher.budget.requireUnspent('paths');
  const waiting = unique(ahead.map((waiter) => waiter.agent));
  const position = request.id === undefined ? undefined : ahead.length + 1;
  const reasons = [
    ...holders.slice(0, 3).map(describeHolder),
    ...(waiting.length > 0 ? [`${someOf(waiting)} queued first`] : []),
    ...(position ? [`you are number ${position} in the queue, and asking again keeps that`] : []),
  ];
  return new BoardcastError('claim_conflict', reasons.join('; '), {
    holders: holders.slice(0, HOLDERS_SHOWN),
    waiting,
    position,
  });
}

function describeHolder({ agent, paths, files, locks, intent, expiresAtMs }: Claim): string {
  const held = someOf([...paths, ...files, ...locks]);
  const why = intent ? ` for ${JSON.stringify(intent)}` : '';
  return `${agent} holds ${held}${why} until ${new Date(expiresAtMs).toISOString()}`;
}

/** Costs the projects, and one project's queue. */
export function queueGauges(
  projects: Iterable<Project>,
): Pick<JournalGauges, 'waiters' | 'longestQueue'> {
  let waiters = 0;
  let busiest: Project | undefined;
  for (const project of projects) {
    waiters += project.waiters.size;
    if (project.waiters.size > (busiest?.waiters.size ?? 0)) busiest = project;
  }
  if (!busiest) return { waiters, longestQueue: undefined };
  const counts = new Map<string, number>();
  let longestQueue = { project: busiest.name, wanted: '', waiters: 0 };
  for (const { locks, paths, files } of busiest.waiters.rows()) {
    const wanted = locks[0] ?? paths[0] ?? files[0] ?? '';
    const count = (counts.get(wanted) ?? 0) + 1;
    counts.set(wanted, count);
    if (count > longestQueue.waiters)
      longestQueue = { project: busiest.name, wanted, waiters: count };
  }
  return { waiters, longestQueue };
}
