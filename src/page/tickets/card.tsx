import type { VNode } from 'preact';
import type { Ticket } from '../../client/index.js';
import { blockersOf, progressOf, type Tickets } from '../model/columns.js';
import { counted } from '../model/wording.js';
import { Agent } from '../ui/agent.js';
import { Icon } from '../ui/icon.js';
import { openEditor } from './editor.js';

export const KEYS_HINT_ID = 'ticket-keys';

export function cardOf(ticketId: string): HTMLElement | null {
  return document.getElementById(`ticket-${ticketId}`);
}

interface CardProps {
  ticket: Ticket;
  tickets: Tickets;
  /** Tab stops once in each column, and the arrow keys lead on from there. */
  isTabStop: boolean;
  onKey: (event: KeyboardEvent, ticket: Ticket) => void;
  /** Is told the ticket when a drag begins, and null when it ends. */
  onDrag: ((ticket: Ticket | null) => void) | undefined;
}

export function Card({ ticket, tickets, isTabStop, onKey, onDrag }: CardProps): VNode {
  const { id, key, title, status, priority, assignee } = ticket;
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' && event.key !== ' ') return onKey(event, ticket);
    event.preventDefault();
    openEditor(ticket);
  };
  const onDragStart = ({ dataTransfer }: DragEvent): void => {
    dataTransfer?.setData('text/plain', id);
    onDrag?.(ticket);
  };
  return (
    <li>
      {/* Not a button element, which some browsers won't drag. */}
      <div
        id={`ticket-${id}`}
        class="card"
        role="button"
        tabIndex={isTabStop ? 0 : -1}
        aria-describedby={onDrag && KEYS_HINT_ID}
        draggable={onDrag !== undefined}
        onClick={() => openEditor(ticket)}
        onKeyDown={onKeyDown}
        onDragStart={onDragStart}
        onDragEnd={() => onDrag?.(null)}
      >
        <p class="card-title">{title}</p>
        {status !== 'done' && <Dependencies ticket={ticket} tickets={tickets} />}
        {status !== 'done' && <Progress ticket={ticket} />}
        <p class="card-foot">
          <span class={priority < 2 && status !== 'done' ? 'tag bad' : 'tag'} title="Priority">
            P{priority}
          </span>
          <code>{key ?? id}</code>
          {assignee !== undefined && <Agent agent={assignee} />}
        </p>
      </div>
    </li>
  );
}

function Dependencies({ ticket, tickets }: Pick<CardProps, 'ticket' | 'tickets'>): VNode | null {
  if (ticket.dependsOn.length === 0) return null;
  const [first, ...others] = blockersOf(ticket, tickets);
  const words = first
    ? `Waits for ${others.length > 0 ? `${others.length + 1}: ` : ''}${first.title}`
    : `After ${counted(ticket.dependsOn.length, 'finished ticket')}`;
  return (
    <p class={first ? 'depends blocked' : 'depends'} title={words}>
      <Icon name={first ? 'link' : 'check'} />
      <span>{words}</span>
    </p>
  );
}

function Progress({ ticket }: { ticket: Ticket }): VNode | null {
  const progress = progressOf(ticket);
  if (!progress?.words) return null;
  return (
    <p class="progress">
      {progress.share !== undefined && <progress value={progress.share} aria-hidden="true" />}
      <span>{progress.words}</span>
    </p>
  );
}
