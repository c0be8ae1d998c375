import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import type { Status } from '../../protocol/rows.js';
import { clip } from '../../protocol/text.js';
import { useProjectClient } from '../live/project-client.js';
import { COLUMN_NAMES, columnsOf, STATUSES, type Tickets, waitsFor } from '../model/columns.js';
import { figure } from '../model/text.js';
import { Icon } from '../ui/icon.js';
import { LongList } from '../ui/long-list.js';
import { tell, tellFailure } from '../ui/notices.js';
import { Filter, Panel } from '../ui/panel.js';
import { Card, cardOf, KEYS_HINT_ID, ticketIdAt } from './card.js';
import { openEditor } from './editor.js';
import { saveTicket } from './saving.js';

const ARROWS: Record<string, { across: number; down: number } | undefined> = {
  ArrowLeft: { across: -1, down: 0 },
  ArrowRight: { across: 1, down: 0 },
  ArrowUp: { across: 0, down: -1 },
  ArrowDown: { across: 0, down: 1 },
};

export function TicketsPanel({ tickets }: { tickets: Tickets }): VNode {
  const client = useProjectClient();
  const [query, setQuery] = useState('');
  const [dropTarget, setDropTarget] = useState<Status>();
  /** The ticket that the person last moved or went to. A new object asks for the focus again. */
  const [chosen, setChosen] = useState<{ id: string }>();
  const dragged = useRef<Ticket>(null);
  const columns = useMemo(() => columnsOf(tickets, query), [tickets, query]);

  useLayoutEffect(() => {
    if (chosen) cardOf(chosen.id)?.focus();
  }, [chosen]);

  async function move(ticket: Ticket, status: Status | undefined): Promise<void> {
    if (!client.canWrite || status === undefined || status === ticket.status) return;
    const name = `“${clip(ticket.title, 60)}”`;
    try {
      await saveTicket(client, ticket, { status });
      setChosen({ id: ticket.id });
      tell(`Moved ${name} to ${COLUMN_NAMES[status]}.`);
    } catch (error) {
      tellFailure(`Could not move ${name}.`, error);
    }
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
      return openEditor(ticket);
    }
    const arrow = ARROWS[event.key];
    if (!arrow || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const at = STATUSES.indexOf(ticket.status);
    if (event.shiftKey) return void move(ticket, STATUSES[at + arrow.across]);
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
      <Filter label="Filter tickets" value={query} onChange={setQuery} />
      {client.canWrite && (
        <button class="button primary" onClick={() => openEditor()}>
          <Icon name="plus" />
          New ticket
        </button>
      )}
    </>
  );
  return (
    <Panel title="Tickets" class="tickets" count={tickets.size} tools={tools}>
      <div
        class="columns"
        onClick={onCard((_, ticket) => openEditor(ticket))}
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
            if (dragged.current) void move(dragged.current, status);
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
              <LongList label={COLUMN_NAMES[status]} class="cards" rows={rows} pinned={pinned}>
                {(ticket) => (
                  <Card
                    key={ticket.id}
                    ticket={ticket}
                    waitsFor={waitsFor(ticket, tickets)}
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
