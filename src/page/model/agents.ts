import type { Announcement, Blackboard, Peer, Queued } from '../../client/index.js';
import { getOrCreate } from '../../common/collections.js';
import { oldestRowFirst } from '../../protocol/names.js';
import type { KnownAgent, Ticket } from '../../protocol/rows.js';
import { NAME_ORDER } from './text.js';

/** In the order that they are listed. `away` holds claims, but has no peer on the board; of `gone` only the store knows. */
const STATES = ['waiting', 'active', 'away', 'idle', 'departed', 'gone'] as const;

export interface AgentRow {
  agent: string;
  state: (typeof STATES)[number];
  /** Newest first. */
  announcements: Announcement[];
  claimCount: number;
  /** Why it holds a claim, for an agent that announces nothing. */
  claimIntent?: string | undefined;
  waits: Queued[];
}

/** One row for each agent, however many peers it has. */
export function agentRowsOf({ peers, claims, queue = [] }: Blackboard): AgentRow[] {
  const rows = new Map<string, AgentRow & { peers: Peer[] }>();
  const rowOf = (agent: string): AgentRow & { peers: Peer[] } =>
    getOrCreate(rows, agent, () => ({
      agent,
      state: 'away' as const,
      announcements: [],
      claimCount: 0,
      waits: [],
      peers: [],
    }));
  for (const peer of peers) rowOf(peer.agent).peers.push(peer);
  for (const waiter of queue.toSorted(oldestRowFirst)) rowOf(waiter.agent).waits.push(waiter);
  for (const claim of claims) {
    const row = rowOf(claim.agent);
    row.claimCount += 1;
    row.claimIntent ??= claim.intent;
  }

  return Array.from(
    rows.values(),
    ({ peers: own, agent, claimCount, claimIntent, waits }): AgentRow => {
      const attached = own.filter(({ presence }) => presence === 'attached');
      const announcements = (attached.length > 0 ? attached : own)
        .flatMap((peer) => peer.announcements)
        .sort((left, right) => right.tsMs - left.tsMs);
      const state = waits.length > 0 ? 'waiting' : stateOf(own, attached);
      return { agent, state, announcements, claimCount, claimIntent, waits };
    },
  ).sort(
    (left, right) =>
      STATES.indexOf(left.state) - STATES.indexOf(right.state) ||
      Number(isSilent(left)) - Number(isSilent(right)) ||
      NAME_ORDER.compare(left.agent, right.agent),
  );
}

/** The known agents that have no row yet, the latest first. */
export function goneRowsOf(known: readonly KnownAgent[], shown: readonly string[]): AgentRow[] {
  const here = new Set(shown);
  return known
    .filter(({ id }) => !here.has(id))
    .sort((left, right) => (right.tsMs ?? 0) - (left.tsMs ?? 0))
    .map(({ id }) => ({ agent: id, state: 'gone', announcements: [], claimCount: 0, waits: [] }));
}

/** The tickets that are under way, by their assignees. */
export function ticketsByAgent(tickets: Iterable<Ticket>): Map<string, Ticket[]> {
  const byAgent = new Map<string, Ticket[]>();
  for (const ticket of tickets) {
    const { status, assignee } = ticket;
    if (assignee !== undefined && (status === 'doing' || status === 'review'))
      getOrCreate(byAgent, assignee, () => []).push(ticket);
  }
  return byAgent;
}

function isSilent({ announcements, claimCount }: AgentRow): boolean {
  return announcements.length + claimCount === 0;
}

function stateOf(peers: readonly Peer[], attached: readonly Peer[]): AgentRow['state'] {
  if (attached.length > 0) return attached.every(({ idle }) => idle) ? 'idle' : 'active';
  return peers.length > 0 ? 'departed' : 'away';
}
