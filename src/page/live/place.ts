import { Cell } from './cell.js';

/** What the URL says, so that a link, a reload and the Back button all work. */
export interface Place {
  project: string | undefined;
  view: 'board' | 'runtime';
}

/** The page's own folder, which a proxy may have put under a path. */
export const SERVER_URL = new URL('.', location.href).href.replace(/\/$/, '');

export const place = new Cell(readPlace());

addEventListener('popstate', () => place.set(readPlace()));

export function linkTo(change: Partial<Place>): string {
  const { project, view } = { ...place.value, ...change };
  const query = new URLSearchParams();
  if (project !== undefined) query.set('project', project);
  if (view !== 'board') query.set('view', view);
  return query.size > 0 ? `?${query}` : location.pathname;
}

export function goTo(change: Partial<Place>): void {
  history.pushState(null, '', linkTo(change));
  place.set(readPlace());
}

/** A link's click handler. With a modifier the browser has its way, and opens a tab. */
export function follow(change: Partial<Place>): (event: MouseEvent) => void {
  return (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    goTo(change);
  };
}

function readPlace(): Place {
  const query = new URLSearchParams(location.search);
  const view = query.get('view') === 'runtime' ? 'runtime' : 'board';
  return { project: query.get('project') || undefined, view };
}
