import { MultiMap } from '../common/collections.js';
import type { Area } from '../paths/area.js';
import { overlapBetween } from '../paths/overlaps.js';
import { byId } from '../protocol/blackboard.js';
import { LIMITS } from '../protocol/limits.js';
import type { Overlap } from '../protocol/rows.js';

export type Holder = Area & { agent: string };

/** One row for each other agent among `holders` whose paths meet the announcer's. */
export function overlapsOf(announcer: Holder, holders: Holder[]): Overlap[] {
  const byAgent = new MultiMap<string, Holder>();
  for (const holder of holders) byAgent.add(holder.agent, holder);
  return [...byAgent.keys()]
    .filter((agent) => agent !== announcer.agent)
    .sort()
    .slice(0, LIMITS.overlapRows)
    .flatMap((agent) => {
      const held = [...byAgent.get(agent)];
      const paths = held.flatMap((holder) => holder.paths);
      const files = held.flatMap((holder) => holder.files);
      return overlapBetween(announcer.agent, announcer, agent, { paths, files }) ?? [];
    })
    .sort(byId);
}
