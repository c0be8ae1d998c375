import type { Peer } from '../protocol/rows.js';

/** What somebody holds or asks about, already normalized. */
export interface Area {
  paths: readonly string[];
  files: readonly string[];
}

/** One item of an area: a pattern or a literal file, as in git. The tag tells the pattern `a*` from the file of that name. */
export type Pathspec = `${'p' | 'f'}${string}`;

export function areaOfPeer(peer: Peer): Area {
  return { paths: peer.announcements.flatMap(({ paths }) => paths), files: [] };
}

const NO_PATHSPECS: ReadonlySet<Pathspec> = new Set();

export function pathspecsOf({ paths, files }: Area): ReadonlySet<Pathspec> {
  if (paths.length + files.length === 0) return NO_PATHSPECS;
  const pathspecs = new Set<Pathspec>();
  for (const path of paths) pathspecs.add(`p${path}`);
  for (const file of files) pathspecs.add(`f${file}`);
  return pathspecs;
}

export function textOf(pathspec: Pathspec): string {
  return pathspec.slice(1);
}

/** The file `.` is everything, as the pattern is. */
export function isFile(pathspec: Pathspec): boolean {
  return pathspec.startsWith('f') && pathspec !== 'f.';
}

export function sortedTexts(...lists: Iterable<Pathspec>[]): string[] {
  const texts = new Set<string>();
  for (const pathspecs of lists) for (const pathspec of pathspecs) texts.add(textOf(pathspec));
  return [...texts].sort();
}
