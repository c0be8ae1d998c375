import { MultiMap } from '../common/collections.js';
import type { Area } from '../paths/area.js';
import { Matcher } from '../paths/matcher.js';
import { overlapBetween } from '../paths/overlaps.js';
import { byId } from '../protocol/blackboard.js';
import { LIMITS } from '../protocol/limits.js';
import type { Overlap } from '../protocol/rows.js';
import type { Clock } from '../runtime/index.js';

export type Holder = Area & { agent: string };

const ENTRIES_PER_SLICE = 2_000;

/** One row for each other agent among `holders` whose paths meet the announcer's. */
export async function overlapsOf(
  announcer: Holder,
  holders: Holder[],
  clock: Clock,
): Promise<Overlap[]> {
  const byAgent = new MultiMap<string, Holder>();
  for (const holder of holders) byAgent.add(holder.agent, holder);
  const agents = [...byAgent.keys()].filter((agent) => agent !== announcer.agent).sort();
  const matcher = new Matcher();
  const overlaps: Overlap[] = [];
  let entries = 0;
  for (const agent of agents.slice(0, LIMITS.overlapRows)) {
    if (entries > ENTRIES_PER_SLICE) {
      await clock.yield();
      entries = 0;
    }
    const held = [...byAgent.get(agent)];
    const paths = held.flatMap((holder) => holder.paths);
    const files = held.flatMap((holder) => holder.files);
    entries += announcer.paths.length + paths.length + files.length;
    const overlap = overlapBetween(announcer.agent, announcer, agent, { paths, files }, matcher);
    if (overlap) overlaps.push(overlap);
  }
  return overlaps.sort(byId);
}
