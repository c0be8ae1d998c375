import type { Profiler } from 'node:inspector';
import { basename } from 'node:path';

export interface HotSpot {
  /** A function, and where it is if it has a source. */
  name: string;
  /** Spent in the function itself, and not in those that it calls. */
  ownMs: number;
}

/** A thread that waits is sampled as one of these. */
const WAITING = new Set(['(idle)', '(program)', '(root)']);

/** The functions that took the most time, the costliest first. */
export function hotSpots(
  { nodes, samples = [], timeDeltas = [] }: Profiler.Profile,
  count: number,
): HotSpot[] {
  const names = new Map(nodes.map(({ id, callFrame }) => [id, nameOf(callFrame)]));
  const ownMs = new Map<string, number>();
  for (const [index, id] of samples.entries()) {
    const name = names.get(id) ?? '(root)';
    if (!WAITING.has(name))
      ownMs.set(name, (ownMs.get(name) ?? 0) + (timeDeltas[index] ?? 0) / 1000);
  }
  return Array.from(ownMs, ([name, ownMs]) => ({ name, ownMs }))
    .sort((left, right) => right.ownMs - left.ownMs)
    .slice(0, count);
}

function nameOf({ functionName, url, lineNumber }: Profiler.ProfileNode['callFrame']): string {
  const name = functionName || '(anonymous)';
  return url ? `${name} ${basename(url)}:${lineNumber + 1}` : name;
}
