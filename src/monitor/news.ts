// Decides what is news, and words it. A signal's kind and agent say who did what, so its summary
// starts with the writer's own words, where no clipping can reach them first.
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
import type { PeerChange } from '../runtime/outbox.js';

export type News = Omit<Signal, 'cursor'>;

export const REMOVAL = { kind: 'project.removed', summary: 'the project was removed' } as const;

export function newsOf(what: PeerChange | FeedEvent): News | undefined {
  const isPeerChange = 'change' in what;
  if (isPeerChange && what.change === 'removed') {
    return { tsMs: what.tsMs, agent: what.agent, ...REMOVAL };
  }
  const words = isPeerChange ? wordsForPeer(what) : wordsForEvent(what);
  if (words === undefined) return undefined;
  return {
    tsMs: what.tsMs,
    kind: isPeerChange ? `peer.${what.change}` : what.kind,
    agent: what.agent,
    to: isPeerChange ? undefined : what.to,
    summary: clip(oneLine(words), LIMITS.summaryCharacters),
  };
}

function wordsForPeer(what: Exclude<PeerChange, { change: 'removed' }>): string | undefined {
  switch (what.change) {
    case 'announced':
      // The board keeps the very same announcement when it is repeated.
      return what.announcement === what.previous ? undefined : describe(what.announcement);
    case 'withdrew':
      return describe(what.announcement);
    case 'departed':
      if (!what.spoke || what.superseded) return undefined;
      return what.announcements.map(({ intent }) => intent).join('; ') || 'left the board';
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
