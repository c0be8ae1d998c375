import type { VNode } from 'preact';

const RING = 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2Z';

const OUTLINES = {
  abandoned: 'M4 14V2.5M4 3h8.5l-2 3 2 3H4',
  bell: 'M3 11.5h10l-1.3-2V6.5a3.7 3.7 0 0 0-7.4 0v3ZM6.8 13.7h2.4',
  board: 'M2.5 2.5h11v11h-11ZM6.2 2.5v11M9.8 2.5v7',
  check: 'm3 8.5 3.2 3L13 4.5',
  chevron: 'm4.5 6.5 3.5 3.5 3.5-3.5',
  close: 'm4 4 8 8M12 4l-8 8',
  copy: 'M5.5 5.5h8v8h-8ZM10.5 3v-.5h-8v8H3',
  doing: `${RING}M8 5a3 3 0 0 1 0 6ZM9.3 6v4`,
  done: `${RING}M5.5 8.2l1.8 1.8 3.2-3.7`,
  file: 'M4 2h5l3 3v9H4ZM9 2v3h3',
  folder: 'M2 3.5h4L7.5 5H14v7.5H2Z',
  hold: `${RING}M6.5 6v4M9.5 6v4`,
  handover: 'M2.5 5.5h10L10 3M13.5 10.5h-10L6 13',
  landed:
    'M4.5 5.5v8M4.5 2.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3ZM4.8 5.7C5.5 8.5 7.5 9.5 10 9.5M11.5 8a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3Z',
  link: 'M4 2.5v5a3 3 0 0 0 3 3h6M10.5 8l2.5 2.5-2.5 2.5',
  lock: 'M3.5 7.5h9v6h-9ZM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5',
  message: 'M2.5 3h11v8H7l-3 2.5V11H2.5Z',
  moon: 'M13.5 9.5a5.7 5.7 0 1 1-7-7 5 5 0 0 0 7 7Z',
  move: 'M2.5 8h11M5 5.5 2.5 8 5 10.5M11 5.5 13.5 8 11 10.5',
  overlap: 'M2.5 2.5h7.5v7.5H2.5ZM6 6h7.5v7.5H6Z',
  person: 'M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5ZM3 13.5c.5-4.5 9.5-4.5 10 0',
  plus: 'M8 3v10M3 8h10',
  pulse: 'M1.5 8h3l2-5 3 10 2-5h3',
  question: `${RING}M6.3 6.5C6.5 4.3 10 4.7 9.7 6.7 9.5 7.8 8 7.7 8 9M8 11v.1`,
  queue: `${RING}M8 5v3l2 1.5`,
  review:
    'M1.5 8C4.5 2.3 11.5 2.3 14.5 8c-3 5.7-10 5.7-13 0ZM8 6.3a1.7 1.7 0 1 0 0 3.4 1.7 1.7 0 0 0 0-3.4Z',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.5 10.5l3 3',
  sun: 'M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5ZM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7',
  todo: RING,
  unlock: 'M3.5 7.5h9v6h-9ZM5.5 7.5V5a2.5 2.5 0 0 1 4.8-1',
  warning: 'M8 2.5 14 13H2ZM8 6.8V9M8 11v.1',
};

export type IconName = keyof typeof OUTLINES;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={OUTLINES[name]} />
    </svg>
  );
}
