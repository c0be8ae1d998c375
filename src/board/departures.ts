import type { Peer } from '../protocol/rows.js';

/** Whether all that `older` announced is named, and `newer` holds every one of those names. */
export function supersedes(newer: Peer, older: Peer): boolean {
  const holds = (name: string | undefined): boolean =>
    name !== undefined && newer.announcements.some((held) => held.name === name);
  return newer.agent === older.agent && older.announcements.every(({ name }) => holds(name));
}
