import type { BoardMessage, Handover, Review, TicketChange } from '../../protocol/rows.js';
import { COLUMN_NAMES } from './columns.js';
import { type Field, FIELD_NAMES } from './ticket-draft.js';

export function changeWords({ kind, changed, status, assignee }: TicketChange): string {
  if (kind === 'ticket.created')
    return assignee === undefined ? 'made it' : `made it for ${assignee}`;
  if (kind === 'ticket.removed') return 'removed it';
  const isLeft = changed.includes('abandonedBy') && status === 'todo' && assignee === undefined;
  if (isLeft) return 'abandoned it: the lease ran out';
  const edited = changed
    .filter((field) => field !== 'status' && field !== 'assignee')
    .flatMap((field) =>
      field === 'fields' || field === 'hold'
        ? field
        : (FIELD_NAMES[field as Field]?.toLowerCase() ?? []),
    );
  const parts = [
    changed.includes('status') && `moved it to ${COLUMN_NAMES[status]}`,
    changed.includes('assignee') && `assigned it to ${assignee ?? 'nobody'}`,
    edited.length > 0 && `changed its ${edited.join(', ')}`,
  ];
  return parts.filter(Boolean).join(', ') || 'changed it';
}

export function commentWords({ ask, reply, replyTo }: BoardMessage): string {
  if (ask) return reply === undefined ? 'asks' : 'asked';
  return replyTo === undefined ? 'commented' : 'replied';
}

export function reviewWords({
  state,
  stale,
  verdict,
  answeredBy,
  agent,
  reviewer,
}: Review): string {
  const outcome = {
    open: `${agent} asks ${reviewer ?? 'anyone'}`,
    answered: `${answeredBy} ${verdict === 'approve' ? 'approved it' : 'asked for changes'}`,
    withdrawn: 'Withdrawn',
  }[state];
  return stale ? `${outcome} (superseded)` : outcome;
}

export function handoverWords({ state, agent, to, takenBy }: Handover): string {
  return {
    open: `${agent} offers it to ${to ?? 'anyone'}`,
    taken: `${takenBy} took it over from ${agent}`,
    withdrawn: `The offer of ${agent} was withdrawn`,
  }[state];
}
