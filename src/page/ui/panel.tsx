import type { ComponentChildren, VNode } from 'preact';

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
        <h2 id={id}>{title}</h2>
        {count !== undefined && <span class="count">{figure(count)}</span>}
        <div class="tools">{tools}</div>
      </header>
      {children}
    </section>
  );
}

interface FilterProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

export function Filter({ label, value, onChange }: FilterProps): VNode {
  return (
    <label class="filter">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder="Filter"
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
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
