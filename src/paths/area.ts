import type { Peer } from '../protocol/rows.js';

/** What somebody holds or asks about, already normalized. */
export interface Area {
  paths: readonly string[];
  files: readonly string[];
}

/** One item of an area. The tag tells the pattern `a*` from the file of that name. */
export type Entry = `${'p' | 'f'}${string}`;

export function areaOfPeer(peer: Peer): Area {
  return { paths: peer.announcements.flatMap(({ paths }) => paths), files: [] };
}

export function entriesOf({ paths, files }: Area): Set<Entry> {
  const entries = new Set<Entry>();
  for (const path of paths) entries.add(`p${path}`);
  for (const file of files) entries.add(`f${file}`);
  return entries;
}

export function textOf(entry: Entry): string {
  return entry.slice(1);
}

/** The file `.` is everything, as the pattern is. */
export function isFile(entry: Entry): boolean {
  return entry.startsWith('f') && entry !== 'f.';
}

export function sortedTexts(...lists: Iterable<Entry>[]): string[] {
  const texts = new Set<string>();
  for (const entries of lists) for (const entry of entries) texts.add(textOf(entry));
  return [...texts].sort();
}
