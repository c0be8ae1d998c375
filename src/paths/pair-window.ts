import { partitionPoint } from '../common/collections.js';

export interface AgentPair {
  readonly first: string;
  readonly second: string;
}

export interface MeetingPair extends AgentPair {
  /** For each path of either agent, the number of meetings with the other's that it is part of. */
  readonly meetings: Map<string, number>;
  /** The keys of `meetings`, sorted; undefined once they have changed. */
  paths: string[] | undefined;
}

/**
 * The first pairs of agents that meet, in order. There may be millions, so it keeps a bounded
 * number and a boundary. Every pair up to the boundary is here, with exact counts; none after it is.
 */
export class PairWindow {
  readonly #capacity: number;
  readonly #pairs: MeetingPair[] = [];
  #boundary: AgentPair | undefined;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get pairs(): readonly MeetingPair[] {
    return this.#pairs;
  }

  /** Undefined while no pair is left out. */
  get boundary(): AgentPair | undefined {
    return this.#boundary;
  }

  /** Lifts the boundary. The caller must then count all the meetings after it. */
  reopen(): void {
    this.#boundary = undefined;
  }

  /** Counts a meeting of two paths in or out. False if the pair is past the boundary. */
  count(agents: AgentPair, path: string, otherPath: string, change: 1 | -1): boolean {
    if (this.#boundary && precedes(this.#boundary, agents)) return false;
    const index = partitionPoint(this.#pairs, (pair) => precedes(pair, agents));
    let pair = this.#pairs[index];
    if (!pair || precedes(agents, pair)) {
      pair = { first: agents.first, second: agents.second, meetings: new Map(), paths: undefined };
      this.#pairs.splice(index, 0, pair);
    }
    tally(pair, path, change);
    tally(pair, otherPath, change);
    if (pair.meetings.size === 0) this.#pairs.splice(index, 1);
    if (this.#pairs.length > this.#capacity) {
      this.#pairs.pop();
      this.#boundary = this.#pairs.at(-1);
    }
    return true;
  }
}

export function pairOf(agent: string, other: string): AgentPair {
  return agent < other ? { first: agent, second: other } : { first: other, second: agent };
}

function precedes(a: AgentPair, b: AgentPair): boolean {
  return a.first === b.first ? a.second < b.second : a.first < b.first;
}

function tally(pair: MeetingPair, path: string, change: 1 | -1): void {
  const before = pair.meetings.get(path) ?? 0;
  const after = before + change;
  if (after === 0) pair.meetings.delete(path);
  else pair.meetings.set(path, after);
  if (before === 0 || after === 0) pair.paths = undefined;
}
