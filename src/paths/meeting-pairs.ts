import { ChurnMap } from './churn-map.js';
import { type Entry, textOf } from './area.js';
import { EntryTrie } from './entry-trie.js';
import { type AgentPair, type MeetingPair, pairOf, PairWindow } from './pair-window.js';
import { insertSorted, partitionPoint, removeSorted } from '../common/collections.js';

/** Keeps the first pairs of agents whose entries meet, as entries come and go. */
export class MeetingPairs {
  readonly #wanted: number;
  readonly #window: PairWindow;
  /** How many times each agent holds each of its entries. */
  readonly #holdings = new ChurnMap<string, Map<Entry, number>>();
  readonly #sortedAgents: string[] = [];
  readonly #sortedAgentsByEntry = new EntryTrie<string[]>();

  constructor(wanted: number) {
    this.#wanted = wanted;
    // The spare half lets pairs leave without a refill each time.
    this.#window = new PairWindow(2 * wanted);
  }

  add(agent: string, entry: Entry): void {
    let held = this.#holdings.get(agent);
    if (!held) {
      this.#holdings.set(agent, (held = new Map<Entry, number>()));
      insertSorted(this.#sortedAgents, agent);
    }
    const times = held.get(entry) ?? 0;
    held.set(entry, times + 1);
    if (times > 0) return;
    insertSorted(this.#sortedAgentsByEntry.getOrInsert(entry, []), agent);
    this.#countMeetings(agent, entry, 1);
  }

  /** Undoes one `add`. */
  remove(agent: string, entry: Entry): void {
    const held = this.#holdings.get(agent)!;
    const times = held.get(entry)!;
    if (times > 1) {
      held.set(entry, times - 1);
      return;
    }
    this.#countMeetings(agent, entry, -1);
    const agents = this.#sortedAgentsByEntry.get(entry)!;
    removeSorted(agents, agent);
    if (agents.length === 0) this.#sortedAgentsByEntry.delete(entry);
    held.delete(entry);
    if (held.size > 0) return;
    this.#holdings.delete(agent);
    removeSorted(this.#sortedAgents, agent);
  }

  first(): MeetingPair[] {
    const { boundary, pairs } = this.#window;
    if (boundary && pairs.length < this.#wanted) this.#refill(boundary);
    return this.#window.pairs.slice(0, this.#wanted);
  }

  /** Scans the agents in order from the old boundary, until the window has a new one. */
  #refill(after: AgentPair): void {
    this.#window.reopen();
    const start = partitionPoint(this.#sortedAgents, (agent) => agent < after.first);
    for (let index = start; index < this.#sortedAgents.length; index++) {
      if (this.#window.boundary) return;
      const agent = this.#sortedAgents[index]!;
      const partnersAfter = agent === after.first ? after.second : agent;
      for (const entry of this.#holdings.get(agent)!.keys()) {
        this.#countMeetings(agent, entry, 1, partnersAfter);
      }
    }
  }

  #countMeetings(agent: string, entry: Entry, change: 1 | -1, partnersAfter?: string): void {
    const path = textOf(entry);
    for (const { text, value: partners } of this.#sortedAgentsByEntry.meeting([entry])) {
      const start =
        partnersAfter === undefined ? 0 : partitionPoint(partners, (name) => name <= partnersAfter);
      for (let index = start; index < partners.length; index++) {
        const partner = partners[index]!;
        if (partner === agent) continue;
        // A later partner makes a later pair, so the first one past the boundary ends the walk.
        if (!this.#window.count(pairOf(agent, partner), path, text, change)) break;
      }
    }
  }
}
