import { unique } from '../../common/collections.js';
import { BoardcastError } from '../../protocol/errors.js';
import { oldestFirst } from '../../protocol/ids.js';
import type { Claim, Waiting } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import type { Project } from '../project.js';
import type { Hold, Waiter } from './folds.js';

/** A request that has no place in the queue has no id, and stands behind everybody. */
type Request = Hold & { id?: string };

interface Obstacles {
  holders: Claim[];
  ahead: Waiter[];
}

const HOLDERS_SHOWN = 100;

function obstaclesTo(project: Project, request: Request): Obstacles {
  const { id } = request;
  const rivals = project.waiters.rivalsOf(request);
  return {
    holders: project.claims.rivalsOf(request),
    ahead: id === undefined ? rivals : rivals.filter((rival) => oldestFirst(rival.id, id) < 0),
  };
}

export function isFree(project: Project, request: Request): boolean {
  const { holders, ahead } = obstaclesTo(project, request);
  return holders.length === 0 && ahead.length === 0;
}

export function waitingRow(project: Project, waiter: Waiter): Waiting {
  const { id, agent, paths, files, locks } = waiter;
  const { holders, ahead } = obstaclesTo(project, waiter);
  const behind = unique([...holders, ...ahead].map((obstacle) => obstacle.agent));
  return { id, agent, paths, files, locks, position: ahead.length + 1, behind };
}

export function conflict(project: Project, request: Request): BoardcastError {
  const { holders, ahead } = obstaclesTo(project, request);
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

/**
 * The agents, from the requester round to the requester, who would wait for each other for ever.
 * A request waits for the waiters ahead of it, and for whatever a holder in its way waits for.
 */
export function cycleClosedBy(project: Project, request: Request): string[] | undefined {
  // Queueing for a lock that the agent itself holds shows two separate tasks, not a cycle.
  const ownLocks = new Set(project.claims.rivalsOf(request));
  const visited = new Set([request.id]);
  const trails: [Request, string[]][] = [[request, [request.agent]]];
  for (const [waiter, trail] of trails) {
    const { holders, ahead } = obstaclesTo(project, waiter);
    if (holders.some((claim) => claim.agent === request.agent && !ownLocks.has(claim))) {
      return [...trail, request.agent];
    }
    const others = unique(holders.map((claim) => claim.agent)).filter(
      (agent) => agent !== waiter.agent && agent !== request.agent,
    );
    for (const next of [...ahead, ...others.flatMap((agent) => project.waiters.ofAgent(agent))]) {
      if (visited.has(next.id)) continue;
      visited.add(next.id);
      trails.push([next, [...trail, next.agent]]);
    }
  }
  return undefined;
}
