import type { Peer } from '../protocol/rows.js';
import { type Shape, shapesOfFile, shapesOfPattern } from './shape.js';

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

export function shapesOf(entry: Entry): Shape[] {
  return entry.startsWith('f') ? shapesOfFile(textOf(entry)) : shapesOfPattern(textOf(entry));
}
