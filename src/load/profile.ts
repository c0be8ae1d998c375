import type { Profiler } from 'node:inspector';
import { basename } from 'node:path';

export interface HotSpot {
  /** A function, and where it is if it has a source. */
  name: string;
  /** Spent in the function itself, and not in those that it calls. */
  ownMs: number;
}

export interface Summary {
  /** The share of the time in which the thread was not waiting. */
  busy: number;
  /** The costliest first. */
  hotSpots: HotSpot[];
}

const WAITING = '(idle)';
/** The inspector's native entry, where the time to start the profiler is booked. */
const PROFILER = 'dispatch';

export function summarize(
  { nodes, samples = [], timeDeltas = [] }: Profiler.Profile,
  count: number,
): Summary {
  const names = new Map(nodes.map(({ id, callFrame }) => [id, nameOf(callFrame)]));
  const times = new Map<string, number>();
  let totalMs = 0;
  for (const [index, id] of samples.entries()) {
    const name = names.get(id) ?? WAITING;
    // The first sample is charged with all the time before it.
    if (index === 0 || name === PROFILER) continue;
    const sampleMs = (timeDeltas[index] ?? 0) / 1000;
    times.set(name, (times.get(name) ?? 0) + sampleMs);
    totalMs += sampleMs;
  }
  const busy = totalMs > 0 ? 1 - (times.get(WAITING) ?? 0) / totalMs : 0;
  times.delete(WAITING);
  const spots = Array.from(times, ([name, ownMs]) => ({ name, ownMs }));
  return { busy, hotSpots: spots.sort((left, right) => right.ownMs - left.ownMs).slice(0, count) };
}

function nameOf({ functionName, url, lineNumber }: Profiler.ProfileNode['callFrame']): string {
  const name = functionName || '(anonymous)';
  return url ? `${name} ${basename(url)}:${lineNumber + 1}` : name;
}
