import { Cell } from './cell.js';

/** What the URL says, so that a link, a reload and the Back button all work. */
export interface Route {
  project: string | undefined;
  view: 'board' | 'runtime';
}

/** The page's own folder, which a proxy may have put under a path. */
export const SERVER_URL = new URL('.', location.href).href.replace(/\/$/, '');

export const route = new Cell(readRoute());

addEventListener('popstate', () => route.set(readRoute()));

export function linkTo(change: Partial<Route>): string {
  const { project, view } = { ...route.value, ...change };
  const query = new URLSearchParams();
  if (project !== undefined) query.set('project', project);
  if (view !== 'board') query.set('view', view);
  return query.size > 0 ? `?${query}` : location.pathname;
}

export function goTo(change: Partial<Route>): void {
  history.pushState(null, '', linkTo(change));
  route.set(readRoute());
}

/** A link's click handler. With a modifier the browser opens a tab. */
export function follow(change: Partial<Route>): (event: MouseEvent) => void {
  return (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    goTo(change);
  };
}

function readRoute(): Route {
  const query = new URLSearchParams(location.search);
  const view = query.get('view') === 'runtime' ? 'runtime' : 'board';
  return { project: query.get('project') || undefined, view };
}
