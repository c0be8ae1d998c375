// Makes sense of one thread's samples.
import type { Profiler } from 'node:inspector';

export interface HotSpot {
  /** A function, and where it is if it has a source. */
  name: string;
  /** Spent in the function itself, and not in those that it calls. */
  ownMs: number;
}

export interface Summary {
  /** The share of the time in which the thread was not idle. */
  busy: number;
  /** The costliest first. */
  hotSpots: HotSpot[];
}

/** A function as it was reached by one stack. `value` is its time in ms, with its callees'. */
export interface Flame {
  name: string;
  value: number;
  children: Flame[];
}

const IDLE = '(idle)';
/** The inspector's native entry, where the time to start the profiler is booked. */
const PROFILER = 'dispatch';
/** Of a thread's time. A narrower frame would be less than a pixel. */
const NARROWEST_FRAME = 0.0005;

export function summarize(profile: Profiler.Profile, count: number): Summary {
  const ownMs = ownTimesOf(profile);
  const times = new Map<string, number>();
  let totalMs = 0;
  for (const { id, callFrame } of profile.nodes) {
    const [name, timeMs] = [nameOf(callFrame), ownMs.get(id)];
    if (timeMs === undefined || name === PROFILER) continue;
    times.set(name, (times.get(name) ?? 0) + timeMs);
    totalMs += timeMs;
  }
  const busy = totalMs > 0 ? 1 - (times.get(IDLE) ?? 0) / totalMs : 0;
  times.delete(IDLE);
  const spots = Array.from(times, ([name, ownMs]) => ({ name, ownMs }));
  return { busy, hotSpots: spots.sort((left, right) => right.ownMs - left.ownMs).slice(0, count) };
}

/** Without the idle time. Frames of one name under one caller are one. */
export function flameOf(name: string, profile: Profiler.Profile): Flame {
  const ownMs = ownTimesOf(profile);
  const nodes = new Map(profile.nodes.map((node) => [node.id, node]));
  const merge = (name: string, alike: Profiler.ProfileNode[]): Flame => {
    const callees = new Map<string, Profiler.ProfileNode[]>();
    for (const callee of alike.flatMap(({ children = [] }) =>
      children.flatMap((id) => nodes.get(id) ?? []),
    )) {
      const name = nameOf(callee.callFrame);
      callees.set(name, [...(callees.get(name) ?? []), callee]);
    }
    callees.delete(IDLE);
    callees.delete(PROFILER);
    const children = Array.from(callees, (callee) => merge(...callee));
    const times = [
      ...alike.map(({ id }) => ownMs.get(id) ?? 0),
      ...children.map(({ value }) => value),
    ];
    return { name, value: times.reduce((sum, timeMs) => sum + timeMs, 0), children };
  };
  const root = merge(name, profile.nodes.slice(0, 1));
  const prune = (flame: Flame): Flame => ({
    ...flame,
    children: flame.children.filter(({ value }) => value > root.value * NARROWEST_FRAME).map(prune),
  });
  return prune(root);
}

/** By the id of a node. */
function ownTimesOf({ samples = [], timeDeltas = [] }: Profiler.Profile): Map<number, number> {
  const times = new Map<number, number>();
  // The first sample is charged with all the time before it.
  for (const [index, id] of samples.entries())
    if (index > 0) times.set(id, (times.get(id) ?? 0) + Math.max(0, timeDeltas[index] ?? 0) / 1000);
  return times;
}

/** A library's file goes by its package, and no frame by a folder of the machine. */
function nameOf({ functionName, url, lineNumber }: Profiler.ProfileNode['callFrame']): string {
  const name = functionName || '(anonymous)';
  const file = url.replace(/^.*\/node_modules\//, '').replace(/^(file:|\/).*\//, '');
  return url ? `${name} ${file}:${lineNumber + 1}` : name;
}
