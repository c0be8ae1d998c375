import type { VNode } from 'preact';
import { useId, useMemo, useRef, useState } from 'preact/hooks';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { COLUMN_NAMES } from '../model/columns.js';
import { searchFor } from '../model/text.js';
import { Icon } from '../ui/icon.js';

const OFFERED = 5;

interface DependencyPickerProps {
  /** The ticket that is being edited. */
  own: string | undefined;
  ids: string[];
  onChange: (ids: string[]) => void;
}

export function DependencyPicker({ own, ids, onChange }: DependencyPickerProps): VNode {
  const { tickets } = useCell(useProjectClient().feed.state);
  const [query, setQuery] = useState('');
  const field = useRef<HTMLInputElement>(null);
  const fieldId = useId();
  const isSearching = query.trim() !== '';
  const offers = useMemo(() => {
    if (!isSearching) return [];
    const matches = searchFor(query);
    return [...(tickets?.values() ?? [])]
      .filter(({ id, key, title }) => id !== own && !ids.includes(id) && matches(id, key, title))
      .slice(0, OFFERED);
  }, [tickets, query, ids]);

  const change = (next: string[]): void => {
    onChange(next);
    setQuery('');
    field.current?.focus();
  };
  const addOnEnter = (event: KeyboardEvent): void => {
    if (event.key !== 'Enter' || !isSearching) return;
    event.preventDefault();
    if (offers[0]) change([...ids, offers[0].id]);
  };

  return (
    <div class="field">
      <label for={fieldId}>Depends on</label>
      {ids.map((id) => {
        const { title = id, status = 'todo' } = tickets?.get(id) ?? {};
        return (
          <p key={id} class="dependency" data-status={status}>
            <Icon name={status} />
            <span>{title}</span>
            <small>{COLUMN_NAMES[status]}</small>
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
        autocomplete="off"
        placeholder="Find a ticket by title or id"
        value={query}
        onInput={(event) => setQuery(event.currentTarget.value)}
        onKeyDown={addOnEnter}
      />
      {offers.map(({ id, title }) => (
        <button key={id} type="button" class="dependency" onClick={() => change([...ids, id])}>
          <Icon name="plus" />
          <span>{title}</span>
          <code>{id}</code>
        </button>
      ))}
      {isSearching && offers.length === 0 && <p class="hint">No other ticket matches.</p>}
    </div>
  );
}
