import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { unique } from '../../common/collections.js';
import { amend } from '../live/route.js';
import type { Tickets } from '../model/columns.js';
import { choicesOf, NOBODY, type TicketFilter } from '../model/ticket-filter.js';
import { Filter } from '../ui/panel.js';

const CHOICES_OFFERED = 500;

export const NO_FILTER: TicketFilter = {
  q: '',
  blocked: '',
  assignee: '',
  label: '',
  priority: '',
};

const MENUS = [
  {
    part: 'blocked',
    name: 'Blocked',
    wordsFor: (value: string) => (value === 'yes' ? 'Blocked' : 'Not blocked'),
  },
  {
    part: 'assignee',
    name: 'Assignee',
    wordsFor: (value: string) => (value === NOBODY ? 'Unassigned' : value),
  },
  { part: 'label', name: 'Label', wordsFor: (value: string) => value },
  { part: 'priority', name: 'Priority', wordsFor: (value: string) => `P${value}` },
] as const;

export function TicketFilters({
  tickets,
  filter,
}: {
  tickets: Tickets;
  filter: TicketFilter;
}): VNode {
  const choices = useMemo(() => ({ ...choicesOf(tickets), blocked: ['yes', 'no'] }), [tickets]);
  return (
    <div class="ticket-filters">
      <Filter label="Filter tickets" part="q" />
      {MENUS.map(({ part, name, wordsFor }) => {
        const chosen = filter[part] ?? '';
        const values = unique([...choices[part].slice(0, CHOICES_OFFERED), chosen]).filter(Boolean);
        return (
          <select
            key={part}
            class={chosen ? 'chosen' : undefined}
            aria-label={`Filter by ${part}`}
            value={chosen}
            onChange={(event) => amend({ [part]: event.currentTarget.value })}
          >
            <option value="">{name}: any</option>
            {values.map((value) => (
              <option key={value} value={value}>
                {wordsFor(value)}
              </option>
            ))}
          </select>
        );
      })}
      {Object.values(filter).some(Boolean) && (
        <button class="button quiet" onClick={() => amend(NO_FILTER)}>
          Clear
        </button>
      )}
    </div>
  );
}
