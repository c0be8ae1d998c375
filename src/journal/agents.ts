import { MultiMap, unique } from '../common/collections.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import { namesReaching, reaches } from '../protocol/names.js';
import type { FeedEvent } from '../protocol/rows.js';
import { compareText } from '../protocol/text.js';
import { removesProject } from './entry.js';
import { Fold } from './fold.js';
import { trimmedFrom } from './retention.js';
import { SortedList } from '../common/sorted-list.js';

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
export class Agents extends Fold<Seen> {
  readonly name = 'agents';
  protected readonly noun = 'agent';
  readonly #byName = new MultiMap<string, string>();
  readonly #byAge = new SortedList<Seen>(
    (left, right) => left.offset - right.offset || compareText(left.id, right.id),
  );

  /** The names that reach none of them, nor the caller. The gateway strikes out those of peers. */
  unknown(names: readonly (string | null | undefined)[], caller: string): string[] | undefined {
    const unknown = unique(names)
      .filter((name) => typeof name === 'string')
      .filter((name) => !reaches(name, caller) && this.#byName.get(name).size === 0);
    return unknown.length > 0 ? unknown : undefined;
  }

  apply(event: FeedEvent): void {
    const { agent: id, offset, tsMs } = event;
    for (const id of trimmedFrom(this.name, event)) this.set(id, undefined);
    if (id === undefined || removesProject(event)) return;
    const { offset: lastOffset = -Infinity, tsMs: lastMs = 0 } = this.get(id) ?? {};
    if (offset - lastOffset < REFRESH_AFTER.events && tsMs - lastMs < REFRESH_AFTER.ms) return;
    this.set(id, { id, offset, tsMs });
    for (const oldest of this.#byAge) {
      if (this.size <= LIMITS.agentsPerProject) break;
      this.set(oldest.id, undefined);
    }
  }

  protected override reindex(before: Seen | undefined, after: Seen | undefined): void {
    if (before) this.#index('delete', before);
    if (after) this.#index('add', after);
  }

  #index(change: 'add' | 'delete', seen: Seen): void {
    this.#byAge[change](seen);
    for (const name of namesReaching(seen.id)) this.#byName[change](name, seen.id);
  }
}
