import { unique } from '../../common/collections.js';
import type { Query } from '../../journal/decision.js';
import { pageOf } from '../../journal/paging.js';
import type { Rules, Spare } from '../../journal/rules.js';
import { Table } from '../../journal/table.js';
import { LIMITS, TIMES } from '../../protocol/limits.js';
import { namesReaching, reaches } from '../../protocol/names.js';
import type { FeedEvent } from '../../protocol/rows.js';
import { compareText } from '../../protocol/text.js';
import { removesProject } from '../../store/entry.js';

declare module '../../journal/project.js' {
  interface Project {
    agents: Agents;
  }
}

interface Seen {
  /** The agent's name. */
  id: string;
  /** Of one of its latest events. */
  offset: number;
  tsMs?: number;
}

/** A row is rewritten this seldom, so that most events change nothing here. */
const REFRESH_AFTER = { events: 1_000, ms: TIMES.presenceMs / 2 };

/** The agents that have written to a project most lately. */
class Agents extends Table<Seen> {
  readonly name = 'agents';
  protected readonly noun = 'agent';
  readonly #byName = this.index(({ id }) => namesReaching(id));
  readonly kept = this.retain({
    rows: LIMITS.agentsPerProject,
    order: (left, right) => left.offset - right.offset || compareText(left.id, right.id),
  });

  /** The names that reach none of them, nor the caller. The gateway strikes out those of peers. */
  unknown(names: readonly (string | null | undefined)[], caller: string): string[] | undefined {
    const unknown = unique(names)
      .filter((name) => typeof name === 'string')
      .filter((name) => !reaches(name, caller) && this.#byName.count(name) === 0);
    return unknown.length > 0 ? unknown : undefined;
  }

  protected fold(event: FeedEvent): void {
    const { agent: id, offset, tsMs } = event;
    if (id === undefined || removesProject(event)) return;
    const { offset: lastOffset = -Infinity, tsMs: lastMs = 0 } = this.get(id) ?? {};
    if (offset - lastOffset < REFRESH_AFTER.events && tsMs - lastMs < REFRESH_AFTER.ms) return;
    this.set(id, { id, offset, tsMs });
  }
}

const listAgents: Query<'agents/list'> = ({ agents }, paging) => {
  const { rows, next } = pageOf(agents, paging);
  return { agents: rows.map(({ id, tsMs }) => ({ id, tsMs })), next };
};

const longGone: Spare<Seen> = {
  table: ({ agents }) => agents,
  mayGo: ({ tsMs = 0 }, _project, { nowMs, oldMs }) =>
    tsMs < Math.max(oldMs, nowMs - TIMES.presenceMs),
};

export const AGENTS: Rules = {
  tables: (undo) => ({ agents: new Agents(undo) }),
  queries: { 'agents/list': listAgents },
  spare: [longGone],
};
