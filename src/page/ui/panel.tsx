import type { ComponentChildren, VNode } from 'preact';
import { useCell } from '../live/cell.js';
import { amend, route } from '../live/route.js';
import { figure } from '../model/text.js';
import { Icon } from './icon.js';

interface PanelProps {
  title: string;
  class: string;
  count?: number;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, class: kind, count, tools, children }: PanelProps): VNode {
  const id = title.toLowerCase().replaceAll(' ', '-');
  return (
    <section class={kind} aria-labelledby={id}>
      <header class="panel-head">
        <h2 id={id} tabIndex={-1}>
          {title}
        </h2>
        {count !== undefined && <span class="count">{figure(count)}</span>}
        <div class="tools">{tools}</div>
      </header>
      {children}
    </section>
  );
}

interface FilterProps {
  label: string;
  /** Where the URL keeps it. */
  part: 'q' | 'agents' | 'claims' | 'signals';
}

export function Filter({ label, part }: FilterProps): VNode {
  const value = useCell(route)[part] ?? '';
  return (
    <label class="filter">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder="Filter"
        value={value}
        onInput={(event) => amend({ [part]: event.currentTarget.value })}
      />
    </label>
  );
}

interface NothingProps {
  query?: string;
  /** An incomplete board can't tell "none" from "could not ask". */
  isComplete?: boolean;
  children: string;
}

/** Stands in for an empty list, and says why it is empty. */
export function Nothing({ query = '', isComplete = true, children }: NothingProps): VNode {
  const known = isComplete ? children : 'Unknown while the board is incomplete.';
  return <p class="nothing">{query.trim() ? 'Nothing matches the filter.' : known}</p>;
}
