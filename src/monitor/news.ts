// Decides what is news, and words it. A signal's kind and agent say who did what, so its summary
// starts with the writer's own words, where no clipping can reach them first.
import type { Change, PeerChange } from '../contracts/changes.js';
import { LIMITS } from '../protocol/limits.js';
import type {
  Announcement,
  Claim,
  FeedEvent,
  Handover,
  Review,
  Signal,
  Ticket,
} from '../protocol/rows.js';
import { clip, oneLine, someOf } from '../protocol/text.js';
import { isMove } from '../protocol/tickets.js';

export type News = Omit<Signal, 'cursor'>;

export const REMOVAL = { kind: 'project.removed', summary: 'the project was removed' } as const;

export function newsOf(change: Change): News | undefined {
  const isPeerChange = 'change' in change;
  if (isPeerChange && change.change === 'removed') {
    return { tsMs: change.tsMs, agent: change.agent, ...REMOVAL };
  }
  const words = isPeerChange ? wordsForPeer(change) : wordsForEvent(change);
  if (words === undefined) return undefined;
  return {
    tsMs: change.tsMs,
    kind: isPeerChange ? `peer.${change.change}` : change.kind,
    agent: change.agent,
    to: isPeerChange ? undefined : change.to,
    summary: clip(oneLine(words), LIMITS.summaryCharacters),
  };
}

function wordsForPeer(change: Exclude<PeerChange, { change: 'removed' }>): string | undefined {
  switch (change.change) {
    case 'announced':
      // The board keeps the very same announcement when it is repeated.
      return change.announcement === change.previous ? undefined : describe(change.announcement);
    case 'withdrew':
      return describe(change.announcement);
    case 'departed':
      if (!change.spoke || change.superseded) return undefined;
      return change.announcements.map(({ intent }) => intent).join('; ') || 'left the board';
  }
}

function wordsForEvent(event: FeedEvent): string | undefined {
  const { kind, data } = event;
  switch (kind) {
    case 'claim.granted':
    case 'claim.released':
    case 'claim.expired':
    case 'claim.moved':
    case 'wait.joined':
      return describeHold(data as Claim, event.agent);
    case 'review.requested':
    case 'review.withdrawn':
      return (data as Review).subject;
    case 'review.answered':
      return `${(data as Review).verdict}: ${(data as Review).subject}`;
    case 'handover.published':
    case 'handover.taken':
    case 'handover.withdrawn':
      return (data as Handover).note;
    case 'ticket.created':
    case 'ticket.removed':
      return (data as Ticket).title;
    case 'ticket.updated':
      return event.changed?.some(isMove) ? describeMove(data as Ticket) : undefined;
    case REMOVAL.kind:
      return REMOVAL.summary;
    default:
      return event.summary;
  }
}

function describe({ intent, paths }: Announcement): string {
  return paths.length > 0 ? `${intent} (${someOf(paths)})` : intent;
}

function describeHold(claim: Claim, actor: string | undefined): string {
  const held = someOf([...claim.paths, ...claim.files, ...claim.locks]);
  const words = claim.intent ? `${claim.intent} (${held})` : held;
  return actor === claim.agent ? words : `${words}, taken from ${claim.agent}`;
}

function describeMove({ title, status, assignee }: Ticket): string {
  return `${title} (${assignee === undefined ? status : `${status}, ${assignee}`})`;
}
