import type { VNode } from 'preact';
import { useId, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { COLUMN_NAMES, type Tickets } from '../model/columns.js';
import { offersFor } from '../model/ticket-draft.js';
import { searchFor } from '../model/text.js';
import { Icon } from '../ui/icon.js';
import { useLayer } from '../ui/layers.js';

const OFFERED = 5;

interface DependencyPickerProps {
  tickets: Tickets;
  /** The ticket that is being edited. */
  own: string | undefined;
  ids: string[];
  onChange: (ids: string[]) => void;
  /** The form keeps it, since a save must not pass over what has been typed here. */
  query: string;
  onQuery: (query: string) => void;
}

export function DependencyPicker(props: DependencyPickerProps): VNode {
  const { tickets, own, ids, onChange, query, onQuery } = props;
  const [isClosed, setIsClosed] = useState(false);
  const field = useRef<HTMLInputElement>(null);
  const fieldId = useId();
  const isSearching = query.trim() !== '';
  const { exact, offers } = useMemo(() => {
    const found = offersFor(query, isSearching ? [...tickets.values()] : []);
    return { ...found, offers: found.offers.filter(({ id }) => id !== own && !ids.includes(id)) };
  }, [tickets, query, ids]);

  const change = (next: string[]): void => {
    onChange(next);
    field.current?.focus();
  };
  const add = ({ id }: Ticket): void => {
    if (!ids.includes(id)) change([...ids, id]);
    onQuery('');
  };
  const addOnEnter = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' || !isSearching) return;
    event.preventDefault();
    // Part of a title may be meant, but part of a key is another key.
    const [first, second] = offers;
    const meant = exact ?? (first && !second && searchFor(query)(first.title) ? first : undefined);
    if (meant && meant.id !== own) add(meant);
    else setIsClosed(false);
  };
  const closeOffers = (): void => {
    setIsClosed(true);
    field.current?.focus();
  };

  return (
    <div class="field">
      <label for={fieldId}>Depends on</label>
      {ids.map((id) => {
        const ticket = tickets.get(id);
        const { title = 'A removed ticket', status = 'todo' } = ticket ?? {};
        return (
          <p key={id} class="dependency" data-status={status}>
            <Icon name={status} />
            <span>{title}</span>
            {ticket && (
              <small>
                {nameOf(ticket)} · {COLUMN_NAMES[status]}
              </small>
            )}
            <button
              type="button"
              class="icon-button"
              aria-label={`Drop the dependency on ${title}`}
              onClick={() => change(ids.filter((other) => other !== id))}
            >
              <Icon name="close" />
            </button>
          </p>
        );
      })}
      <input
        id={fieldId}
        ref={field}
        name="dependsOn"
        autocomplete="off"
        placeholder="Find a ticket by title, key or id"
        value={query}
        onInput={(event) => (onQuery(event.currentTarget.value), setIsClosed(false))}
        onKeyDown={addOnEnter}
      />
      {isSearching && !isClosed && (
        <OfferList offers={offers.slice(0, OFFERED)} add={add} dismiss={closeOffers} />
      )}
    </div>
  );
}

interface OfferListProps {
  offers: Ticket[];
  add: (ticket: Ticket) => void;
  dismiss: () => void;
}

function OfferList({ offers, add, dismiss }: OfferListProps): VNode {
  useLayer({ dismiss });
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    list.current?.scrollIntoView({ block: 'nearest' });
  }, [offers.length]);
  return (
    <div ref={list} class="offers" role="group" aria-label="Matching tickets">
      {offers.map((ticket) => (
        <button key={ticket.id} type="button" class="dependency" onClick={() => add(ticket)}>
          <Icon name="plus" />
          <span>{ticket.title}</span>
          <code>{nameOf(ticket)}</code>
        </button>
      ))}
      {offers.length === 0 && <p class="hint">No other ticket matches.</p>}
    </div>
  );
}
