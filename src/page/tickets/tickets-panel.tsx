import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import type { Status } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { useCell } from '../live/cell.js';
import { useHolders, useProjectClient } from '../live/project-client.js';
import { amend, goTo, route } from '../live/route.js';
import { COLUMN_NAMES, columnsOf, STATUSES, type Tickets, waitsFor } from '../model/columns.js';
import { figure } from '../model/text.js';
import { ticketNamed } from '../model/ticket-draft.js';
import { passing } from '../model/ticket-filter.js';
import { elementWithKey, reveal } from '../ui/focus.js';
import { Icon } from '../ui/icon.js';
import { LongList } from '../ui/long-list.js';
import { tellFailure } from '../ui/notices.js';
import { Panel } from '../ui/panel.js';
import { Card, KEYS_HINT_ID, ticketIdAt } from './card.js';
import { openEditor } from './editor.js';
import { NO_FILTER, TicketFilters } from './filters.js';
import { askWhereTo, moveTicket, quotedTitle } from './saving.js';

const ARROWS: Record<string, { across: number; down: number } | undefined> = {
  ArrowLeft: { across: -1, down: 0 },
  ArrowRight: { across: 1, down: 0 },
  ArrowUp: { across: 0, down: -1 },
  ArrowDown: { across: 0, down: 1 },
};

export function TicketsPanel({ tickets }: { tickets: Tickets }): VNode {
  const client = useProjectClient();
  const { q, blocked, assignee, label, priority } = useCell(route);
  const filter = { q, blocked, assignee, label, priority };
  const [dropTarget, setDropTarget] = useState<Status>();
  /** The ticket that the person last moved or went to. A new object asks for the focus again. */
  const [chosen, setChosen] = useState<{ id: string }>();
  const dragged = useRef<Ticket>(null);
  const passes = useMemo(() => passing(filter), Object.values(filter));
  const holders = useHolders();
  const landings = useCell(client.feed.state).board?.landings;
  const columns = useMemo(() => {
    const named = q === undefined ? undefined : ticketNamed(q, tickets);
    return columnsOf(tickets, (ticket) => passes(ticket, tickets, holders), named);
  }, [tickets, passes, blocked && holders]);
  /** Each ticket's last move that is still under way. It ends with the ticket, or nothing if it fails. */
  const moves = useRef(new Map<string, Promise<Ticket | undefined>>()).current;

  useLayoutEffect(() => {
    if (chosen) reveal(elementWithKey(chosen.id));
  }, [chosen]);

  /** A move starts from where the one before it ends, however fast they are asked for. */
  function move(seen: Ticket, to: (from: Status) => Status | undefined): void {
    const { id } = seen;
    const moving = (moves.get(id) ?? Promise.resolve(seen))
      .then(async (ticket) => {
        const status = ticket && to(ticket.status);
        if (!ticket || !status || status === ticket.status || !client.canWrite) return ticket;
        const moved = await moveTicket(client, ticket, status);
        setChosen({ id });
        return moved;
      })
      .catch((error: unknown) => {
        tellFailure(`Could not move ${quotedTitle(seen)}.`, error);
        return undefined;
      })
      .finally(() => moves.get(id) === moving && moves.delete(id));
    moves.set(id, moving);
  }

  async function make(): Promise<void> {
    const made = await openEditor();
    if (!made) return;
    if (!passes(made, tickets, holders)) amend(NO_FILTER);
    setChosen({ id: made.id });
  }

  async function press({ target }: Event, ticket: Ticket): Promise<void> {
    const isMenu = target instanceof Element && target.closest('.card-menu');
    if (isMenu && !(await askWhereTo(client, ticket))) return;
    setChosen({ id: ticket.id });
    if (!isMenu) goTo({ ticket: nameOf(ticket) });
  }

  /** The cards have no handlers of their own, so that one that is unchanged needn't be drawn again. */
  function onCard<Kind extends Event>(
    handle: (event: Kind, ticket: Ticket) => void,
  ): (event: Kind) => void {
    return (event) => {
      const ticket = tickets.get(ticketIdAt(event.target) ?? '');
      if (ticket) handle(event, ticket);
    };
  }

  function onKey(event: KeyboardEvent, ticket: Ticket): void {
    if (event.key === 'Enter' || event.key === ' ') {
      event.preventDefault();
      return void press(event, ticket);
    }
    const arrow = ARROWS[event.key];
    if (!arrow || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const at = STATUSES.indexOf(ticket.status);
    if (event.shiftKey)
      return move(ticket, (from) => STATUSES[STATUSES.indexOf(from) + arrow.across]);
    const row = columns[ticket.status].indexOf(ticket);
    const beside = arrow.across < 0 ? STATUSES.slice(0, at).reverse() : STATUSES.slice(at + 1);
    const [next] = arrow.across
      ? beside.flatMap((status) => columns[status][row] ?? columns[status].at(-1) ?? [])
      : [columns[ticket.status][row + arrow.down]];
    if (next) setChosen({ id: next.id });
  }

  function startDrag({ dataTransfer }: DragEvent, ticket: Ticket): void {
    dataTransfer?.setData('text/plain', ticket.id);
    dragged.current = ticket;
  }

  function endDrag(): void {
    dragged.current = null;
    setDropTarget(undefined);
  }

  const tools = (
    <>
      <p id={KEYS_HINT_ID} class="hint keys" hidden={!client.canWrite}>
        Drag a card, or press <kbd>Shift</kbd> <kbd>←</kbd> <kbd>→</kbd>
      </p>
      {client.canWrite && (
        <button class="button primary" onClick={() => void make()}>
          <Icon name="plus" />
          New ticket
        </button>
      )}
    </>
  );
  return (
    <Panel title="Tickets" class="tickets" count={tickets.size} tools={tools}>
      <TicketFilters tickets={tickets} filter={filter} />
      <div
        class="columns"
        onClick={onCard((event, ticket) => void press(event, ticket))}
        onKeyDown={onCard(onKey)}
        onDragStart={onCard(startDrag)}
        onDragEnd={endDrag}
      >
        {STATUSES.map((status) => {
          const rows = columns[status];
          const pinned = rows.find(({ id }) => id === chosen?.id);
          const allowDrop = (event: DragEvent): void => {
            const isAllowed = dragged.current !== null && dragged.current.status !== status;
            if (isAllowed) event.preventDefault();
            setDropTarget(isAllowed ? status : undefined);
          };
          const drop = (event: DragEvent): void => {
            event.preventDefault();
            if (dragged.current) move(dragged.current, () => status);
            endDrag();
          };
          return (
            <div
              key={status}
              class={dropTarget === status ? 'column drop-target' : 'column'}
              data-status={status}
              onDragEnter={allowDrop}
              onDragOver={allowDrop}
              onDragLeave={() => setDropTarget(undefined)}
              onDrop={drop}
            >
              <h3>
                <Icon name={status} />
                {COLUMN_NAMES[status]}
                <span class="count">{figure(rows.length)}</span>
              </h3>
              <LongList
                label={COLUMN_NAMES[status]}
                class="cards"
                rows={rows}
                pinned={pinned}
                onUnpin={() => setChosen(undefined)}
              >
                {(ticket) => (
                  <Card
                    key={ticket.id}
                    ticket={ticket}
                    waitsFor={waitsFor(ticket, tickets)}
                    heldBy={someOf(holders(ticket), 2)}
                    landing={landings?.find((open) => open.ticket === ticket.id)}
                    isTabStop={ticket === (pinned ?? rows[0])}
                    isMovable={client.canWrite}
                  />
                )}
              </LongList>
            </div>
          );
        })}
      </div>
    </Panel>
  );
}
