import { Cell } from './cell.js';

const TICKET_FILTERS = ['q', 'blocked', 'assignee', 'label', 'priority'] as const;
const PARTS = [
  'project',
  'view',
  'ticket',
  'question',
  'agent',
  ...TICKET_FILTERS,
  'agents',
  'claims',
  'signals',
] as const;

/** What the URL says, so that a link, a reload and the Back button all work. */
export type Route = Partial<Record<(typeof PARTS)[number], string>>;

/** The page's own folder, which a proxy may have put under a path. */
export const SERVER_URL = new URL('.', location.href).href.replace(/\/$/, '');

/** Marks a copy of the history's last entry, which is there for Back to use up. */
const SPARE = 'spare';

export const route = new Cell(readRoute());

let isOnSpare = history.state === SPARE;
let onBack: (() => void) | undefined;

addEventListener('popstate', () => {
  const hasGoneNowhere = isOnSpare && linkOf(readRoute()) === linkTo({});
  isOnSpare = history.state === SPARE;
  if (onBack) {
    pushSpare();
    onBack();
  } else if (hasGoneNowhere) history.back();
  else route.set(readRoute());
});

/** While there is a handler, Back calls it and goes nowhere. */
export function holdBack(handler: (() => void) | undefined): void {
  onBack = handler;
  if (handler && !isOnSpare) pushSpare();
}

/** Filters and the open ticket belong to a project, and stay behind with it, as a question does with its ticket. */
export function linkTo(change: Route): string {
  const { view, question } = route.value;
  const kept = { ...route.value, question: 'ticket' in change ? undefined : question };
  return linkOf({ ...('project' in change ? { view } : kept), ...change });
}

export function goTo(change: Route): void {
  enter(change, isOnSpare ? 'replaceState' : 'pushState');
}

/** For a filter, whose every letter would otherwise be a step for Back. */
export function amend(change: Route): void {
  enter(change, 'replaceState');
}

/** A link's click handler. With a modifier the browser opens a tab. */
export function follow(change: Route, go = goTo): (event: MouseEvent) => void {
  return (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(change);
  };
}

function enter(change: Route, how: 'pushState' | 'replaceState'): void {
  history[how](null, '', linkTo(change));
  isOnSpare = false;
  route.set(readRoute());
}

function pushSpare(): void {
  history.pushState(SPARE, '', linkTo({}));
  isOnSpare = true;
}

function linkOf(parts: Route): string {
  const query = new URLSearchParams(
    PARTS.flatMap((part) => (parts[part] ? [[part, parts[part]]] : [])),
  );
  return query.size > 0 ? `?${query}` : location.pathname;
}

function readRoute(): Route {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(PARTS.map((part) => [part, query.get(part) || undefined]));
}
