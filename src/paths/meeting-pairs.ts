import {
  getOrCreate,
  insertSorted,
  MultiMap,
  partitionPoint,
  removeSorted,
} from '../common/collections.js';
import { LIMITS } from '../protocol/limits.js';
import type { Entry } from './area.js';
import { Budget } from './budget.js';
import { ChurnMap } from './churn-map.js';
import { entriesMeeting, EntryIndex } from './entry-index.js';
import { Matcher } from './matcher.js';

export interface AgentPair {
  readonly first: string;
  readonly second: string;
}

export interface MeetingPair extends AgentPair {
  /** The entries of each that meet any of the other's. */
  ofFirst: Set<Entry>;
  ofSecond: Set<Entry>;
  /** The budget ran out, so some of them may not. */
  isApproximate: boolean;
  /** For the caller to keep their texts in. It is emptied when they change. */
  paths: string[] | undefined;
}

/** What an agent may spend when others have used up the budget of an update. */
const LEAST_STEPS = 5_000;

/**
 * Keeps the first pairs of agents whose entries meet, as entries come and go. There may be millions,
 * so it keeps a window: every pair up to the boundary is in it, and none after it.
 */
export class MeetingPairs {
  readonly #wanted: number;
  /** How many times each agent holds each of its entries. */
  readonly #holdings = new ChurnMap<string, Map<Entry, number>>();
  readonly #sortedAgents: string[] = [];
  readonly #sortedAgentsByEntry = new EntryIndex<string[]>();
  readonly #added = new MultiMap<string, Entry>();
  readonly #removed = new MultiMap<string, Entry>();
  #window: MeetingPair[] = [];
  /** Undefined while no pair is left out. At first all are, so a board is opened in one scan. */
  #boundary: AgentPair | undefined = { first: '', second: '' };
  #stepsLeft = 0;

  constructor(wanted: number) {
    this.#wanted = wanted;
  }

  add(agent: string, entry: Entry): void {
    if (!this.#holdings.get(agent)) insertSorted(this.#sortedAgents, agent);
    const held = getOrCreate(this.#holdings, agent, () => new Map<Entry, number>());
    const times = held.get(entry) ?? 0;
    held.set(entry, times + 1);
    if (times > 0) return;
    insertSorted(this.#sortedAgentsByEntry.getOrInsert(entry, []), agent);
    if (this.#boundary?.first !== '') this.#added.add(agent, entry);
  }

  /** Undoes one `add`. */
  remove(agent: string, entry: Entry): void {
    const held = this.#holdings.get(agent)!;
    const times = held.get(entry)!;
    if (times > 1) {
      held.set(entry, times - 1);
      return;
    }
    this.#added.delete(agent, entry);
    this.#removed.add(agent, entry);
    const agents = this.#sortedAgentsByEntry.get(entry)!;
    removeSorted(agents, agent);
    if (agents.length === 0) this.#sortedAgentsByEntry.delete(entry);
    held.delete(entry);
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

  /** A removal costs the pair's own entries, and nothing of the rest that its agents hold. */
  #stillMeets(pair: MeetingPair): boolean {
    const hasFirstLost = deleteAll(pair.ofFirst, this.#removed.get(pair.first));
    const hasSecondLost = deleteAll(pair.ofSecond, this.#removed.get(pair.second));
    if (!hasFirstLost && !hasSecondLost) return true;
    this.#withMatcher((matcher) => {
      if (hasSecondLost || pair.isApproximate)
        pair.ofFirst = entriesMeeting(pair.ofFirst, pair.ofSecond, matcher);
      if (hasFirstLost || pair.isApproximate)
        pair.ofSecond = entriesMeeting(pair.ofSecond, pair.ofFirst, matcher);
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
      const entries = new Set(this.#holdings.get(agent)!.keys());
      this.#findPartners(agent, entries, agent === after.first ? after.second : agent);
    }
  }

  /** Adds what the entries meet to the agent's pairs with those who come after `after`. */
  #findPartners(agent: string, entries: ReadonlySet<Entry>, after: string): void {
    const isPartner = (name: string): boolean => name > after && name !== agent;
    // Of sorted names, the last two tell whether there is a partner.
    const hasPartner = (names: string[]): boolean =>
      isPartner(names.at(-1)!) || isPartner(names.at(-2) ?? '');
    this.#withMatcher((matcher) => {
      const theirs = new MultiMap<MeetingPair, Entry>();
      for (const { entry, value } of this.#sortedAgentsByEntry.meeting(
        entries,
        matcher,
        hasPartner,
      )) {
        for (let at = partitionPoint(value, (name) => name <= after); at < value.length; at++) {
          if (value[at] === agent) continue;
          const pair = this.#inWindow(pairOf(agent, value[at]!));
          // A later partner makes a later pair, so the first one past the boundary ends the walk.
          if (!pair) break;
          theirs.add(pair, entry);
        }
      }
      for (const pair of theirs.keys()) {
        if (this.#isLeftOut(pair)) continue;
        const [own, other] =
          agent === pair.first ? [pair.ofFirst, pair.ofSecond] : [pair.ofSecond, pair.ofFirst];
        const met = theirs.get(pair);
        for (const entry of met) other.add(entry);
        for (const entry of entries.size === 1 ? entries : entriesMeeting(entries, met, matcher))
          own.add(entry);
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
function deleteAll(set: Set<Entry>, entries: Iterable<Entry>): boolean {
  const { size } = set;
  for (const entry of entries) set.delete(entry);
  return set.size < size;
}
