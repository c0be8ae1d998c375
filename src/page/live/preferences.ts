import { Cell } from './cell.js';

/** The name that the person acts under. */
export const myName = remembered('boardcast.agent');

/** `light` or `dark`; otherwise the system decides. */
export const theme = remembered('boardcast.theme');

/** Set while the person wants notifications of new cards. */
export const notifying = remembered('boardcast.notify');

const darkness = matchMedia('(prefers-color-scheme: dark)');

export const systemIsDark = new Cell(darkness.matches);

darkness.addEventListener('change', ({ matches }) => systemIsDark.set(matches));

/** Shared by all tabs. A browser that forbids storage keeps it until the page is left. */
export function remembered(key: string): Cell<string | undefined> {
  const cell = new Cell<string | undefined>(undefined);
  try {
    const read = (): void => cell.set(localStorage.getItem(key) ?? undefined);
    read();
    addEventListener('storage', read);
    cell.listen(() => {
      if (cell.value === undefined) localStorage.removeItem(key);
      else localStorage.setItem(key, cell.value);
    });
  } catch {}
  return cell;
}
