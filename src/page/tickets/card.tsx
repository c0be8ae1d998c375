import type { VNode } from 'preact';
import { labelsOf, nameOf } from '../../domain/tickets/ticket.js';
import type { Landing, Ticket } from '../../protocol/rows.js';
import { progressOf } from '../model/columns.js';
import { counted } from '../model/text.js';
import { badgeOfWork } from '../model/work.js';
import { Age, Agent } from '../ui/labels.js';
import { Icon } from '../ui/icon.js';
import { memo } from '../ui/long-list.js';

export const KEYS_HINT_ID = 'ticket-keys';

const LABELS_SHOWN = 3;

export function ticketIdAt(target: EventTarget | null): string | undefined {
  if (!(target instanceof Element)) return undefined;
  return target.closest<HTMLElement>('[data-ticket]')?.dataset.ticket;
}

interface CardProps {
  ticket: Ticket;
  waitsFor: string | undefined;
  /** The agents that hold its paths. */
  heldBy: string;
  /** Its open one. */
  landing: Landing | undefined;
  /** Tab stops once in each column, and the arrow keys lead on from there. */
  isTabStop: boolean;
  isMovable: boolean;
}

export const Card = memo(
  ({ ticket, waitsFor, heldBy, landing, isTabStop, isMovable }: CardProps) => {
    const { id, title, status, priority, assignee, abandonedBy, dependsOn, updatedAtMs } = ticket;
    const isOpen = status !== 'done';
    const work = badgeOfWork(ticket, landing);
    const returns = isOpen ? (ticket.attempts?.length ?? 0) : 0;
    return (
      <li data-ticket={id}>
        {/* Not a button element, which some browsers won't drag. */}
        <div
          class="card"
          data-key={id}
          role="button"
          tabIndex={isTabStop ? 0 : -1}
          aria-describedby={isMovable ? KEYS_HINT_ID : undefined}
          draggable={isMovable}
        >
          <p class="card-title">{title}</p>
          {ticket.hold !== undefined && (
            <p class="depends blocked" title={ticket.hold}>
              <Icon name="hold" />
              <span>On hold: {ticket.hold}</span>
            </p>
          )}
          {isOpen && dependsOn.length > 0 && (
            <Dependencies count={dependsOn.length} waitsFor={waitsFor} />
          )}
          {heldBy && (
            <p class="depends blocked" title={`Its paths are held by ${heldBy}`}>
              <Icon name="lock" />
              <span>Waits for {heldBy}</span>
            </p>
          )}
          {work && (
            <p class={`depends work-state ${work.tone}`} title={work.words}>
              {ticket.work && (
                <Icon name={!isOpen && !ticket.work.landedAs ? 'warning' : 'landed'} />
              )}
              <span>{work.words}</span>
            </p>
          )}
          {isOpen && <Progress ticket={ticket} />}
          <p class="card-foot">
            <span class={isOpen && priority < 2 ? 'tag bad' : 'tag'} title="Priority">
              P{priority}
            </span>
            <code>{nameOf(ticket)}</code>
            <Age sinceMs={updatedAtMs} />
            {abandonedBy !== undefined && <span class="tag warn">abandoned</span>}
            {returns > 0 && abandonedBy === undefined && (
              <span class="tag warn">came back {returns}×</span>
            )}
            {labelsOf(ticket)
              .slice(0, LABELS_SHOWN)
              .map((label) => (
                <span class="tag accent">{label}</span>
              ))}
            {assignee !== undefined && <Agent agent={assignee} />}
          </p>
        </div>
        {isMovable && (
          <button
            class="icon-button card-menu"
            title="Move to…"
            aria-label={`Move: ${title}`}
            tabIndex={isTabStop ? 0 : -1}
          >
            <Icon name="move" />
          </button>
        )}
      </li>
    );
  },
);

function Dependencies({ count, waitsFor }: { count: number; waitsFor: string | undefined }): VNode {
  const words = waitsFor ? `Waits for ${waitsFor}` : `After ${counted(count, 'finished ticket')}`;
  return (
    <p class={waitsFor ? 'depends blocked' : 'depends'} title={words}>
      <Icon name={waitsFor ? 'link' : 'check'} />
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
