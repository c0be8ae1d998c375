// Decides which events are news, and words them. A signal's kind and agent say who did what, so its
// summary starts with the writer's own words, where no clipping can reach them first.
import { LIMITS } from './limits.js';
import type { BoardMessage, Claim, FeedEvent, Handover, Review, Signal, Ticket } from './rows.js';
import { clip, oneLine, someOf } from './text.js';
import { isMove } from '../domain/tickets/ticket.js';

/** A signal that has no cursor yet. */
export type NewSignal = Omit<Signal, 'cursor'>;

export const REMOVAL = { kind: 'project.removed', summary: 'the project was removed' } as const;

export function newsOfEvent(event: FeedEvent): NewSignal | undefined {
  const words = wordsForEvent(event);
  if (words === undefined) return undefined;
  const { tsMs, kind, agent, to } = event;
  const news = { tsMs, kind, agent, to, summary: summaryOf(words) };
  // Only who is meant to act needs more, and the other signals are the many.
  if (!to && !kind.startsWith('message.')) return news;
  const { about, note } = detailsOf(event);
  return {
    ...news,
    subject: event.subject && clip(event.subject, LIMITS.nameBytes),
    about,
    note: noteOf(note, news.summary),
  };
}

export function noteOf(words: string | undefined, summary: string): string | undefined {
  return words && words !== summary ? clip(words, LIMITS.noteCharacters) : undefined;
}

export function summaryOf(words: string): string {
  return clip(oneLine(words), LIMITS.summaryCharacters);
}

function detailsOf({ kind, data }: FeedEvent): Pick<Signal, 'about' | 'note'> {
  if (kind.startsWith('message.')) {
    const { replyTo, ticket, text } = data as BoardMessage;
    return { about: replyTo ?? ticket, note: text };
  }
  if (!/^(review|handover)\./.test(kind)) return {};
  const { ticket, note } = data as Review | Handover;
  return { about: ticket, note };
}

function wordsForEvent(event: FeedEvent): string | undefined {
  const { kind, data } = event;
  switch (kind) {
    case 'claim.granted':
    case 'claim.released':
    case 'claim.expired':
    case 'claim.moved':
    case 'wait.joined':
    case 'wait.turn':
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
      return (
        event.summary ?? (event.changed?.some(isMove) ? describeMove(data as Ticket) : undefined)
      );
    case REMOVAL.kind:
      return REMOVAL.summary;
    default:
      return event.summary;
  }
}

function describeHold(claim: Claim, actor: string | undefined): string {
  const held = someOf([...claim.paths, ...claim.files, ...claim.locks]);
  const words = claim.intent ? `${claim.intent} (${held})` : held;
  return actor === claim.agent ? words : `${words}, taken from ${claim.agent}`;
}

function describeMove({ title, status, assignee }: Ticket): string {
  return `${title} (${assignee === undefined ? status : `${status}, ${assignee}`})`;
}
