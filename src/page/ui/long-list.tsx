import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { figure } from '../model/text.js';

const ROWS_PER_STEP = 30;

interface LongListProps<Row> {
  label: string;
  class: string;
  rows: readonly Row[];
  /** Is always drawn, as a row with the focus must be: after a gap, if its place is far below. */
  pinned?: Row | undefined;
  /** The person wants the rows in that gap. */
  onUnpin?: () => void;
  /** Makes a keyed `li`. */
  children: (row: Row, index: number) => VNode;
}

/** Draws only as many rows as have been scrolled to, so its cost doesn't grow with its length. */
export function LongList<Row>(props: LongListProps<Row>): VNode {
  const { label, class: kind, rows, pinned, onUnpin, children: draw } = props;
  const [limit, setLimit] = useState(ROWS_PER_STEP);
  const list = useRef<HTMLUListElement>(null);
  const end = useRef<HTMLLIElement>(null);
  const pinnedAt = pinned === undefined ? -1 : rows.indexOf(pinned);
  const isFar = pinnedAt >= limit + ROWS_PER_STEP;
  const shown = rows.slice(0, isFar ? limit : Math.max(limit, pinnedAt + 1));
  const hidden = rows.length - (isFar ? pinnedAt + 1 : shown.length);
  const gap = (
    <li key="gap" class="more">
      <button class="button quiet" onClick={onUnpin}>
        {figure(pinnedAt - limit)} more in between
      </button>
    </li>
  );

  useEffect(() => {
    // Rows that came by scrolling would push a far one out of sight.
    if (!end.current || isFar) return undefined;
    const observer = new IntersectionObserver(
      (entries) => entries.at(-1)?.isIntersecting && setLimit(limit + ROWS_PER_STEP),
      { root: list.current, rootMargin: '200px' },
    );
    observer.observe(end.current);
    return () => observer.disconnect();
  }, [limit, hidden > 0, isFar]);

  return (
    <ul
      ref={list}
      class={`long-list ${kind}`}
      aria-label={label}
      onScroll={({ currentTarget }) => currentTarget.scrollTop === 0 && setLimit(ROWS_PER_STEP)}
    >
      {[...shown.map(draw), ...(isFar ? [gap, draw(pinned as Row, pinnedAt)] : [])]}
      {hidden > 0 && (
        <li ref={end} class="more">
          {figure(hidden)} more
        </li>
      )}
    </ul>
  );
}

/** A component, without hooks of its own, that is drawn again only when one of its props changes. */
export function memo<Props extends object>(draw: (props: Props) => VNode): (props: Props) => VNode {
  return (props) => useMemo(() => draw(props), Object.values(props));
}
