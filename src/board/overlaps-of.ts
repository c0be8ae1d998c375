import { MultiMap } from '../common/collections.js';
import type { Work } from '../common/scheduler.js';
import type { Area } from '../paths/area.js';
import { Matcher } from '../paths/matcher.js';
import { overlapBetween } from '../paths/overlaps.js';
import { byId } from '../protocol/blackboard.js';
import { LIMITS } from '../protocol/limits.js';
import type { Overlap } from '../protocol/rows.js';

export type Holder = Area & { agent: string };

/** One row for each other agent among `holders` whose paths meet the announcer's. */
export function* overlapsOf(announcer: Holder, holders: Holder[]): Work<Overlap[]> {
  const byAgent = new MultiMap<string, Holder>();
  for (const holder of holders) byAgent.add(holder.agent, holder);
  const agents = [...byAgent.keys()].filter((agent) => agent !== announcer.agent).sort();
  const matcher = new Matcher();
  const overlaps: Overlap[] = [];
  for (const agent of agents.slice(0, LIMITS.overlapRows)) {
    const held = [...byAgent.get(agent)];
    const paths = held.flatMap((holder) => holder.paths);
    const files = held.flatMap((holder) => holder.files);
    const overlap = overlapBetween(announcer.agent, announcer, agent, { paths, files }, matcher);
    if (overlap) overlaps.push(overlap);
    yield;
  }
  return overlaps.sort(byId);
}
