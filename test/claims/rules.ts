// The rules of the queue, spelled out pair by pair, with no index.
import fc from 'fast-check';

const covers = (outer, inner) => `${inner}/`.startsWith(`${outer}/`);
const unique = (items) => [...new Set(items)];

export const anyHold = fc
  .record({
    agent: fc.constantFrom('a', 'b', 'c', 'd', 'e'),
    paths: fc.subarray(['lib', 'lib/a', 'lib/b', 'docs'], { maxLength: 2 }),
    files: fc.subarray(['lib/a/x.ts', 'README.md'], { maxLength: 1 }),
    locks: fc.subarray(['merge', 'port', 'db'], { maxLength: 2 }),
    mode: fc.constantFrom('exclusive', 'exclusive', 'shared'),
    only: fc.constantFrom('paths', 'files', 'locks', 'locks', undefined),
  })
  .map(({ only, ...hold }) =>
    only ? { ...hold, paths: [], files: [], locks: [], [only]: hold[only] } : hold,
  )
  .filter(({ paths, files, locks }) => paths.length + files.length + locks.length > 0);

export function areRivals(left, right) {
  if (left.mode === 'shared' && right.mode === 'shared') return false;
  if (left.locks.some((lock) => right.locks.includes(lock))) return true;
  const [ours, theirs] = [left, right].map(({ paths, files }) => [...paths, ...files]);
  const meet = ours.some((a) => theirs.some((b) => covers(a, b) || covers(b, a)));
  return meet && left.agent !== right.agent;
}

/** `claims` and `queue` are oldest first. A request that isn't in the queue stands at its end. */
export function obstacles({ claims, queue }, request) {
  const before = queue.includes(request) ? queue.slice(0, queue.indexOf(request)) : queue;
  const isRival = (row) => areRivals(row, request);
  return { holders: claims.filter(isRival), ahead: before.filter(isRival) };
}

export function waitingRow(state, waiter) {
  const { id, agent, paths, files, locks } = waiter;
  const { holders, ahead } = obstacles(state, waiter);
  const behind = unique([...holders, ...ahead.slice(-10)].map((row) => row.agent));
  return { id, agent, paths, files, locks, position: ahead.length + 1, behind };
}

export function cycleClosedBy(state, request) {
  const ownLocks = obstacles(state, request).holders;
  const trails = new Map([[request, [request.agent]]]);
  for (const [waiter, trail] of trails) {
    const { holders, ahead } = obstacles(state, waiter);
    if (holders.some((claim) => claim.agent === request.agent && !ownLocks.includes(claim))) {
      return [...trail, request.agent];
    }
    const elsewhere = holders
      .filter(({ agent }) => agent !== waiter.agent && agent !== request.agent)
      .flatMap(({ agent }) => state.queue.filter((other) => other.agent === agent));
    for (const next of [...ahead, ...elsewhere]) {
      if (!trails.has(next)) trails.set(next, [...trail, next.agent]);
    }
  }
  return undefined;
}
