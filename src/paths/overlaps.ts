import { createHash } from 'node:crypto';
import { insertSorted } from '../common/collections.js';
import { LIMITS } from '../protocol/limits.js';
import type { Overlap } from '../protocol/rows.js';
import { meetingPaths } from './path-index.js';
import { ChurnMap } from './churn-map.js';
import { type Area, pathspecsOf, type Pathspec, sortedTexts } from './area.js';
import { Matcher } from './matcher.js';
import { type AgentPair, type MeetingPair, MeetingPairs, pairOf } from './meeting-pairs.js';

const ID_HEX_DIGITS = 12;

/** Undefined if the areas don't meet, or are one agent's. */
export function overlapBetween(
  agent: string,
  area: Area,
  otherAgent: string,
  otherArea: Area,
  matcher: Matcher = new Matcher(),
): Overlap | undefined {
  if (agent === otherAgent) return undefined;
  const paths = meetingPaths(area, otherArea, matcher);
  if (paths.length === 0) return undefined;
  return overlapOf(pairOf(agent, otherAgent), paths, matcher.budget.isSpent);
}

/** All that an announcement's overlaps can show: the first agents', of whom one may be its own. */
export function ofFirstAgents<Row extends { agent: string }>(rows: Row[]): Row[] {
  const first: string[] = [];
  const isAmongFirst = ({ agent }: Row): boolean => agent <= (first[LIMITS.overlapRows] ?? agent);
  for (const row of rows) {
    if (!isAmongFirst(row) || first.includes(row.agent)) continue;
    insertSorted(first, row.agent);
    first.splice(LIMITS.overlapRows + 1);
  }
  return rows.filter(isAmongFirst);
}

/** The board's overlaps: one row for each pair of agents, over all that their holders hold. */
export class OverlapTracker {
  readonly #holders = new ChurnMap<string, { agent: string; pathspecs: ReadonlySet<Pathspec> }>();
  readonly #pairs = new MeetingPairs(LIMITS.overlapRows);
  #rows: readonly Overlap[] = [];
  #isStale = false;

  set(holderId: string, agent: string, area: Area): void {
    if (this.#holders.get(holderId)?.agent !== agent) this.delete(holderId);
    const before = this.#holders.get(holderId)?.pathspecs;
    const pathspecs = pathspecsOf(area);
    for (const pathspec of pathspecs) {
      if (!before?.has(pathspec)) this.#add(agent, pathspec);
    }
    for (const pathspec of before ?? []) {
      if (!pathspecs.has(pathspec)) this.#remove(agent, pathspec);
    }
    this.#holders.set(holderId, { agent, pathspecs });
  }

  delete(holderId: string): void {
    const holder = this.#holders.get(holderId);
    if (!holder) return;
    for (const pathspec of holder.pathspecs) this.#remove(holder.agent, pathspec);
    this.#holders.delete(holderId);
  }

  /** The first pairs, by agent. What is unchanged since the last call is the same object. */
  rows(): readonly Overlap[] {
    if (!this.#isStale) return this.#rows;
    this.#isStale = false;
    let next = 0;
    const rows = this.#pairs.first().map((pair) => {
      // Both lists are in the same order, so one walk finds each pair's previous row.
      while (isBefore(this.#rows[next], pair)) next++;
      return rowOf(pair, this.#rows[next]);
    });
    if (!sameItems(rows, this.#rows)) this.#rows = rows;
    return this.#rows;
  }

  #add(agent: string, pathspec: Pathspec): void {
    this.#pairs.add(agent, pathspec);
    this.#isStale = true;
  }

  #remove(agent: string, pathspec: Pathspec): void {
    this.#pairs.remove(agent, pathspec);
    this.#isStale = true;
  }
}

function isBefore(row: Overlap | undefined, { first, second }: AgentPair): boolean {
  if (!row) return false;
  return row.agents[0] === first ? row.agents[1]! < second : row.agents[0]! < first;
}

function rowOf(pair: MeetingPair, previous: Overlap | undefined): Overlap {
  pair.paths ??= sortedTexts(pair.ofFirst, pair.ofSecond);
  const isSame =
    previous?.agents[0] === pair.first &&
    previous.agents[1] === pair.second &&
    (previous.approximate ?? false) === pair.isApproximate &&
    sameItems(previous.paths, pair.paths);
  if (!isSame) return overlapOf(pair, pair.paths, pair.isApproximate);
  // With the array shared, the next comparison is by identity.
  pair.paths = previous.paths;
  return previous;
}

function overlapOf({ first, second }: AgentPair, paths: string[], approximate: boolean): Overlap {
  const agents = [first, second];
  const hash = createHash('sha256').update(JSON.stringify(agents)).digest('hex');
  const id = `o${hash.slice(0, ID_HEX_DIGITS)}`;
  return approximate ? { id, agents, paths, approximate } : { id, agents, paths };
}

function sameItems<Item>(a: readonly Item[], b: readonly Item[]): boolean {
  return a === b || (a.length === b.length && a.every((item, index) => item === b[index]));
}
