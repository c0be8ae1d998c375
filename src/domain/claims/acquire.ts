import { unique } from '../../common/collections.js';
import { Matcher } from '../../paths/matcher.js';
import { normalizeFiles, normalizePaths } from '../../paths/spelling.js';
import { atLimit, BoardcastError, invalid } from '../../protocol/errors.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import type { Checked } from '../../protocol/operations/index.js';
import type { Claim } from '../../protocol/rows.js';
import {
  type Decision,
  type DecisionContext,
  type NewEvent,
  rowEvent,
} from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import { hasUnlandedWork } from '../landings/landing.js';
import { cycleClosedBy } from './deadlock.js';
import type { Waiter } from './tables.js';
import { conflict, isFree } from './queue.js';

export type ClaimRequest = Omit<Claim, 'id' | 'fence' | 'expiresAtMs'>;

export interface Queueing {
  /** How long the place in the queue is kept. Without it, the request doesn't join the queue. */
  keepForMs?: number;
  /** Whether this call may continue a waiter, which another call may be waiting as. */
  mayContinue: (waiter: Waiter) => boolean;
}

export type Acquired = { claim: Claim } | { waiter: Waiter };

export function claimRequest(input: Checked<'claims/acquire'>): ClaimRequest {
  const { agent, mode, intent, ttlSeconds } = input;
  const paths = normalizePaths(input.paths, 'paths');
  const files = normalizeFiles(input.files, 'files');
  const locks = unique(input.locks);
  if (paths.length + files.length + locks.length === 0) {
    throw invalid('paths', 'name at least one of paths, files and locks');
  }
  if (paths.length + files.length > LIMITS.pathsPerClaim) {
    throw invalid('paths', `with files, is over the limit of ${LIMITS.pathsPerClaim} entries`);
  }
  return { agent, paths, files, locks, mode, intent, ttlSeconds };
}

export function acquire(
  project: Project,
  request: ClaimRequest,
  queueing: Queueing,
  context: DecisionContext,
): Decision<Acquired> {
  const { agent, intent, ttlSeconds } = request;
  const place = project.waiters.holds.findSame(request, queueing.mayContinue);
  const leaving = place ? [rowEvent('wait.left', agent, place)] : [];

  const held = request.locks.length === 0 && project.claims.holds.findSame(request);
  if (held) {
    const claim = renewed({ ...held, intent: intent ?? held.intent, ttlSeconds }, context);
    return { answer: { claim }, events: [...leaving, rowEvent('claim.renewed', agent, claim)] };
  }
  const matcher = new Matcher();
  if (isFree(project, place ?? request, matcher)) {
    const claim = newClaim(project, request, context);
    return { answer: { claim }, events: [...leaving, rowEvent('claim.granted', agent, claim)] };
  }
  // Nobody joins the queue behind what is only taken to be a rival.
  if (!place) matcher.budget.requireUnspent('paths');
  if (queueing.keepForMs === undefined) throw conflict(project, place ?? request);

  const cycle = cycleClosedBy(project, place ?? request);
  if (cycle) {
    const message = `waiting would never end: ${cycle.join(' waits for ')}; release a claim first`;
    throw new BoardcastError('deadlock', message, { cycle });
  }
  return place
    ? keepPlace(place, context.nowMs + queueing.keepForMs, context)
    : joinQueue(project, request, context.nowMs + queueing.keepForMs, context);
}

export function newClaim(project: Project, request: ClaimRequest, context: DecisionContext): Claim {
  if (project.claims.size >= LIMITS.claimsPerProject) {
    throw atLimit('claims in one project', LIMITS.claimsPerProject);
  }
  return renewed(
    { id: context.newId('c'), ...request, fence: context.nextAfter(project.fence.last) },
    context,
  );
}

export function renewed(claim: Omit<Claim, 'expiresAtMs'>, { nowMs }: DecisionContext): Claim {
  const expiresAtMs = nowMs + Math.ceil(claim.ttlSeconds * 1000);
  return claim.unattended
    ? { ...claim, expiresAtMs, unattended: undefined }
    : { ...claim, expiresAtMs };
}

/** Work that was handed in outlives its agent, so the board keeps its claim when the agent doesn't. */
export function keptByBoard(
  { tickets, reviews }: Project,
  claim: Claim,
  { nowMs }: DecisionContext,
): NewEvent | undefined {
  const ticket = tickets.get(claim.ticket ?? '');
  if (ticket?.status !== 'review') return undefined;
  if (!hasUnlandedWork(ticket) && reviews.currentOf(ticket.id).length === 0) return undefined;
  const kept = { ...claim, unattended: true, expiresAtMs: nowMs + LIMITS.leaseSeconds * 1000 };
  return rowEvent('claim.extended', claim.agent, kept);
}

/** No claim or place in the queue is given more than this at a time. */
export function termMsOf(row: Claim | Waiter): number {
  if (row.unattended) return LIMITS.leaseSeconds * 1000;
  if ('ttlSeconds' in row) return Math.ceil(row.ttlSeconds * 1000);
  return LIMITS.waitSeconds * 1000 + TIMES.keepPlaceMs;
}

export function ownClaim(project: Project, id: string, agent: string): Claim {
  const claim = project.claims.require(id);
  if (claim.agent === agent) return claim;
  throw new BoardcastError('not_holder', `claim ${id} is held by ${claim.agent}`);
}

export function releaseEvent(claim: Claim, agent: string): NewEvent {
  if (claim.agent === agent) return rowEvent('claim.released', agent, claim);
  const taken = { ...claim, forced: true, releasedBy: agent };
  return rowEvent('claim.released', agent, taken, [claim.agent]);
}

function joinQueue(
  project: Project,
  request: ClaimRequest,
  expiresAtMs: number,
  context: DecisionContext,
): Decision<Acquired> {
  if (project.waiters.size >= LIMITS.waitersPerProject) {
    throw atLimit('waiters in one project', LIMITS.waitersPerProject);
  }
  const { agent, paths, files, locks, mode, intent } = request;
  const times = { createdAtMs: context.nowMs, expiresAtMs };
  const waiter = { id: context.newId('w'), agent, paths, files, locks, mode, intent, ...times };
  const holders = project.claims.rivalsOf(request).map((claim) => claim.agent);
  const events = [rowEvent('wait.joined', agent, waiter, holders)];
  return { answer: { waiter }, events, provisional: true };
}

function keepPlace(
  place: Waiter,
  expiresAtMs: number,
  { nowMs }: DecisionContext,
): Decision<Acquired> {
  // A place that shows more than its term was given before the clock stepped back.
  const isKept = expiresAtMs <= place.expiresAtMs && place.expiresAtMs <= nowMs + termMsOf(place);
  if (isKept) return { answer: { waiter: place }, provisional: true };
  const waiter = { ...place, expiresAtMs };
  const events = [rowEvent('wait.continued', waiter.agent, waiter)];
  return { answer: { waiter }, events, provisional: true };
}
