// A request waits for the waiters ahead of it, and for whatever a holder in its way waits for.
import { HoldIndex } from '../../paths/hold-index.js';
import { oldestRowFirst } from '../../protocol/names.js';
import type { Claim } from '../../protocol/rows.js';
import type { Project } from '../../journal/project.js';
import type { Waiter } from './tables.js';
import type { Request } from './queue.js';

/** It pauses at each row that it looks at. */
type Search<Result> = Generator<void, Result>;

/**
 * The agents, from the requester round to the requester, who would wait for each other for ever.
 *
 * One search goes forward from the request, and one back from the requester's claims. They take
 * turns, and the first to run dry settles it. So a long queue costs nothing to one who joins it, or
 * to its holder who joins another.
 */
export function cycleClosedBy(project: Project, request: Request): string[] | undefined {
  if (project.claims.ofAgent(request.agent).length === 0) return undefined;
  const inTheWay = new Set(project.claims.rivalsOf(request));
  const forward = findCycle(project, request, inTheWay);
  const back = mayLeadBack(project, request, inTheWay);
  for (;;) {
    if (back.next().value === false) return undefined;
    const step = forward.next();
    if (step.done) return step.value;
  }
}

/**
 * Breadth first, so it finds a shortest cycle. The requester's claims that are `inTheWay` close
 * none: queueing for a lock that the agent itself holds shows two separate tasks.
 */
function* findCycle(
  { claims, waiters }: Project,
  request: Request,
  inTheWay: ReadonlySet<Claim>,
): Search<string[] | undefined> {
  const [holdersOf, aheadOf] = [claims.holds.sweep('oldest'), waiters.holds.sweep('oldest')];
  const reachedFrom = new Map<Request, Request | undefined>([[request, undefined]]);
  const agents = new Set([request.agent]);

  for (const waiter of reachedFrom.keys()) {
    const holders = yield* inOrder(holdersOf(waiter));
    if (holders.some((claim) => claim.agent === request.agent && !inTheWay.has(claim))) {
      const cycle = [request.agent];
      for (let at: Request | undefined = waiter; at; at = reachedFrom.get(at)) cycle.push(at.agent);
      return cycle.reverse();
    }
    const next = yield* inOrder(aheadOf(waiter, waiter.id));
    for (const { agent } of holders) {
      if (agent === waiter.agent || agents.has(agent)) continue;
      agents.add(agent);
      next.push(...waiters.ofAgent(agent));
    }
    for (const other of next) if (!reachedFrom.has(other)) reachedFrom.set(other, waiter);
    yield;
  }
  return undefined;
}

/** False if the request waits for none of those who wait, at any remove, for the requester. */
function* mayLeadBack(
  { claims, waiters }: Project,
  request: Request,
  inTheWay: ReadonlySet<Claim>,
): Search<boolean> {
  const behind = waiters.holds.sweep('newest');
  const holders = new Set(Array.from(inTheWay, ({ agent }) => agent));
  const agents = new Set<string>();
  let wanted: HoldIndex<Request & { id: string }> | undefined;

  function* behindClaimsOf(agent: string): Iterable<Waiter | undefined> {
    if (agents.has(agent)) return;
    agents.add(agent);
    for (const claim of claims.ofAgent(agent)) {
      if (agent !== request.agent || !inTheWay.has(claim)) yield* behind(claim);
      yield undefined;
    }
  }

  const reached = new Set<Waiter>();
  const frontier = [behindClaimsOf(request.agent)];
  for (const found of frontier) {
    for (const waiter of found) {
      yield;
      if (!waiter || reached.has(waiter)) continue;
      reached.add(waiter);
      wanted ??= new HoldIndex([{ ...request, id: '' }]);
      if (holders.has(waiter.agent) || wanted.lastRivalOf(waiter)) return true;
      frontier.push(behind(waiter, waiter.id), behindClaimsOf(waiter.agent));
    }
  }
  return false;
}

function* inOrder<Row extends { id: string }>(rows: Iterable<Row>): Search<Row[]> {
  const found: Row[] = [];
  for (const row of rows) {
    found.push(row);
    yield;
  }
  return found.sort(oldestRowFirst);
}
