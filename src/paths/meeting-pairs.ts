import {
  getOrCreate,
  insertSorted,
  MultiMap,
  partitionPoint,
  removeSorted,
} from '../common/collections.js';
import { LIMITS } from '../protocol/limits.js';
import type { Pathspec } from './area.js';
import { Budget } from './budget.js';
import { ChurnMap } from './churn-map.js';
import { pathspecsMeeting, PathspecIndex } from './pathspec-index.js';
import { Matcher } from './matcher.js';

export interface AgentPair {
  readonly first: string;
  readonly second: string;
}

export interface MeetingPair extends AgentPair {
  /** The pathspecs of each that meet any of the other's. */
  ofFirst: Set<Pathspec>;
  ofSecond: Set<Pathspec>;
  /** The budget ran out, so some of them may not. */
  isApproximate: boolean;
  /** For the caller to keep their texts in. It is emptied when they change. */
  paths: string[] | undefined;
}

/** What an agent may spend when others have used up the budget of an update. */
const LEAST_STEPS = 5_000;

/**
 * Keeps the first pairs of agents whose pathspecs meet, as pathspecs come and go. There may be millions,
 * so it keeps a window: every pair up to the boundary is in it, and none after it.
 */
export class MeetingPairs {
  readonly #wanted: number;
  /** How many times each agent holds each of its pathspecs. */
  readonly #holdings = new ChurnMap<string, Map<Pathspec, number>>();
  readonly #sortedAgents: string[] = [];
  readonly #sortedAgentsByPathspec = new PathspecIndex<string[]>();
  readonly #added = new MultiMap<string, Pathspec>();
  readonly #removed = new MultiMap<string, Pathspec>();
  #window: MeetingPair[] = [];
  /** Undefined while no pair is left out. At first all are, so a board is opened in one scan. */
  #boundary: AgentPair | undefined = { first: '', second: '' };
  #stepsLeft = 0;

  constructor(wanted: number) {
    this.#wanted = wanted;
  }

  add(agent: string, pathspec: Pathspec): void {
    if (!this.#holdings.get(agent)) insertSorted(this.#sortedAgents, agent);
    const held = getOrCreate(this.#holdings, agent, () => new Map<Pathspec, number>());
    const times = held.get(pathspec) ?? 0;
    held.set(pathspec, times + 1);
    if (times > 0) return;
    insertSorted(this.#sortedAgentsByPathspec.getOrInsert(pathspec, []), agent);
    if (this.#boundary?.first !== '') this.#added.add(agent, pathspec);
  }

  /** Undoes one `add`. */
  remove(agent: string, pathspec: Pathspec): void {
    const held = this.#holdings.get(agent)!;
    const times = held.get(pathspec)!;
    if (times > 1) {
      held.set(pathspec, times - 1);
      return;
    }
    this.#added.delete(agent, pathspec);
    this.#removed.add(agent, pathspec);
    const agents = this.#sortedAgentsByPathspec.get(pathspec)!;
    removeSorted(agents, agent);
    if (agents.length === 0) this.#sortedAgentsByPathspec.delete(pathspec);
    held.delete(pathspec);
    if (held.size > 0) return;
    this.#holdings.delete(agent);
    removeSorted(this.#sortedAgents, agent);
  }

  /** Takes in what has changed since the last call. All the matching is done here. */
  first(): MeetingPair[] {
    this.#stepsLeft = LIMITS.pathSteps;
    this.#window = this.#window.filter((pair) => this.#stillMeets(pair));
    for (const agent of this.#added.keys()) this.#findPartners(agent, this.#added.get(agent), '');
    this.#removed.clear();
    this.#added.clear();
    if (this.#boundary && this.#window.length < this.#wanted) this.#refill(this.#boundary);
    return this.#window.slice(0, this.#wanted);
  }

  /** A removal costs the pair's own pathspecs, and nothing of the rest that its agents hold. */
  #stillMeets(pair: MeetingPair): boolean {
    const hasFirstLost = deleteAll(pair.ofFirst, this.#removed.get(pair.first));
    const hasSecondLost = deleteAll(pair.ofSecond, this.#removed.get(pair.second));
    if (!hasFirstLost && !hasSecondLost) return true;
    this.#withMatcher((matcher) => {
      if (hasSecondLost || pair.isApproximate)
        pair.ofFirst = pathspecsMeeting(pair.ofFirst, pair.ofSecond, matcher);
      if (hasFirstLost || pair.isApproximate)
        pair.ofSecond = pathspecsMeeting(pair.ofSecond, pair.ofFirst, matcher);
      pair.isApproximate = matcher.budget.isSpent;
    });
    pair.paths = undefined;
    return pair.ofFirst.size > 0 && pair.ofSecond.size > 0;
  }

  /** Scans the agents in order from the old boundary, until the window has a new one. */
  #refill(after: AgentPair): void {
    this.#boundary = undefined;
    const start = partitionPoint(this.#sortedAgents, (agent) => agent < after.first);
    for (let index = start; index < this.#sortedAgents.length && !this.#boundary; index++) {
      const agent = this.#sortedAgents[index]!;
      const pathspecs = new Set(this.#holdings.get(agent)!.keys());
      this.#findPartners(agent, pathspecs, agent === after.first ? after.second : agent);
    }
  }

  /** Adds what the pathspecs meet to the agent's pairs with those who come after `after`. */
  #findPartners(agent: string, pathspecs: ReadonlySet<Pathspec>, after: string): void {
    const isPartner = (name: string): boolean => name > after && name !== agent;
    // Of sorted names, the last two tell whether there is a partner.
    const hasPartner = (names: string[]): boolean =>
      isPartner(names.at(-1)!) || isPartner(names.at(-2) ?? '');
    this.#withMatcher((matcher) => {
      const theirs = new MultiMap<MeetingPair, Pathspec>();
      for (const { pathspec, value } of this.#sortedAgentsByPathspec.meeting(
        pathspecs,
        matcher,
        hasPartner,
      )) {
        for (let at = partitionPoint(value, (name) => name <= after); at < value.length; at++) {
          if (value[at] === agent) continue;
          const pair = this.#inWindow(pairOf(agent, value[at]!));
          // A later partner makes a later pair, so the first one past the boundary ends the walk.
          if (!pair) break;
          theirs.add(pair, pathspec);
        }
      }
      for (const pair of theirs.keys()) {
        if (this.#isLeftOut(pair)) continue;
        const [own, other] =
          agent === pair.first ? [pair.ofFirst, pair.ofSecond] : [pair.ofSecond, pair.ofFirst];
        const met = theirs.get(pair);
        for (const pathspec of met) other.add(pathspec);
        for (const pathspec of pathspecs.size === 1
          ? pathspecs
          : pathspecsMeeting(pathspecs, met, matcher))
          own.add(pathspec);
        pair.isApproximate ||= matcher.budget.isSpent;
        pair.paths = undefined;
      }
    });
  }

  /** The window's pair, made if it is new. Undefined if it is past the boundary. */
  #inWindow(agents: AgentPair): MeetingPair | undefined {
    if (this.#isLeftOut(agents)) return undefined;
    const window = this.#window;
    const index = partitionPoint(window, (pair) => precedes(pair, agents));
    if (!window[index] || precedes(agents, window[index])) {
      window.splice(index, 0, {
        ...agents,
        ofFirst: new Set(),
        ofSecond: new Set(),
        isApproximate: false,
        paths: undefined,
      });
    }
    // The spare half lets pairs leave without a refill each time.
    if (window.length > 2 * this.#wanted) {
      window.pop();
      this.#boundary = window.at(-1);
    }
    return window[index];
  }

  #isLeftOut(pair: AgentPair): boolean {
    return this.#boundary !== undefined && precedes(this.#boundary, pair);
  }

  /** An update shares one budget, but one agent's intricate patterns don't blur another's rows. */
  #withMatcher(work: (matcher: Matcher) => void): void {
    const budget = new Budget(Math.max(this.#stepsLeft, LEAST_STEPS));
    work(new Matcher(budget));
    this.#stepsLeft = Math.min(this.#stepsLeft, budget.left);
  }
}

export function pairOf(agent: string, other: string): AgentPair {
  return agent < other ? { first: agent, second: other } : { first: other, second: agent };
}

function precedes(a: AgentPair, b: AgentPair): boolean {
  return a.first === b.first ? a.second < b.second : a.first < b.first;
}

/** Whether it held any of them. */
function deleteAll(set: Set<Pathspec>, pathspecs: Iterable<Pathspec>): boolean {
  const { size } = set;
  for (const pathspec of pathspecs) set.delete(pathspec);
  return set.size < size;
}
