// Git's layout, read from its files, which is much quicker than starting `git`.
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { invalid } from '../protocol/errors.js';

/** Marks a repository that has a board. */
export const SHARED_FILE = '.boardcast.json';

/** Begins the name of a worktree in which landings are checked. Nobody works in those. */
export const LANDING_FOLDER = 'boardcast-land-';

export interface Worktree {
  /** Its real path. */
  root: string;
  /** Where its own HEAD and index are. */
  gitFolder: string;
  /** The `.git` folder that all the worktrees of one repository share. */
  commonFolder: string;
}

/** The worktree that git itself would find from a path, which may be a submodule. */
export function nearestWorktree(path: string): Worktree | undefined {
  let root = throughLinks(resolve(path));
  for (; !existsSync(join(root, '.git')); root = dirname(root)) {
    if (dirname(root) === root) return undefined;
  }
  const pointer = textOf(join(root, '.git'))?.replace(/^gitdir: /, '');
  const gitFolder = resolve(root, pointer ?? '.git');
  const commonFolder = resolve(gitFolder, textOf(join(gitFolder, 'commondir')) ?? '.');
  return { root, gitFolder, commonFolder: throughLinks(commonFolder) };
}

/** The worktree whose board a path is on. A submodule without a board is part of its parent. */
export function worktreeAt(path: string): Worktree | undefined {
  const found = nearestWorktree(path);
  const parent = found && parentOf(found);
  if (!parent || existsSync(join(found.root, SHARED_FILE))) return found;
  const listed = textOf(join(parent.root, '.gitmodules'))?.matchAll(/^\s*path\s*=\s*"?(.*?)"?$/gm);
  const isSubmodule = [...(listed ?? [])].some(([, at]) => at === within(parent.root, found.root));
  return isSubmodule ? worktreeAt(parent.root) : found;
}

export function parentOf({ root }: Worktree): Worktree | undefined {
  return dirname(root) === root ? undefined : nearestWorktree(dirname(root));
}

export function currentWorktree(find = worktreeAt): Worktree {
  const worktree = find(process.cwd());
  if (!worktree) throw invalid(process.cwd(), 'is not in a git repository');
  return worktree;
}

/** A repository's worktrees, the main one first. Some may have been deleted. */
export function worktreesOf({ commonFolder }: Worktree): Worktree[] {
  const main = { root: dirname(commonFolder), gitFolder: commonFolder, commonFolder };
  const linked = namesIn(join(commonFolder, 'worktrees')).flatMap((name) => {
    const gitFolder = join(commonFolder, 'worktrees', name);
    const pointer = textOf(join(gitFolder, 'gitdir'));
    if (name.startsWith(LANDING_FOLDER)) return [];
    return pointer ? [{ root: dirname(resolve(gitFolder, pointer)), gitFolder, commonFolder }] : [];
  });
  return basename(commonFolder) === '.git' ? [main, ...linked] : linked;
}

/** A path as typed in `cwd`, made relative to the worktree that holds it: else to `cwd` itself. */
export function repositoryPath(typed: string, field: string, cwd = process.cwd()): string {
  // Resolving would turn an unset shell variable into a claim on the whole folder.
  if (typed === '') throw invalid(field, 'is empty; give a path, or . for this folder');
  const home = worktreeAt(cwd);
  const here = throughLinks(cwd);
  const path = typed.replaceAll('\\', '/');

  // A `..` means something else in each alternative of a brace, which the server takes care of.
  if (path.includes('{') && !isAbsolute(path)) {
    return !home || here === home.root ? path : `${within(home.root, here)}/${path}`;
  }
  const absolute = resolve(here, path);
  const holder = worktreeAt(absolute);
  const root = (holder?.commonFolder === home?.commonFolder ? holder : home)?.root ?? here;
  const inside = within(root, absolute) ?? within(root, throughLinks(absolute));
  if (inside !== undefined) return inside;
  throw invalid(field, `${JSON.stringify(typed)} is outside the repository at ${root}`);
}

export function within(root: string, path: string): string | undefined {
  const steps = relative(root, path);
  const names = steps.split(sep);
  return names[0] === '..' || isAbsolute(steps) ? undefined : names.join('/') || '.';
}

/** The real path of as much as exists. */
export function throughLinks(path: string): string {
  try {
    // Only the native one gives each name its spelling on a disk that ignores case, as a Mac's does.
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(throughLinks(dirname(path)), basename(path));
  }
}

export function textOf(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8').trim();
  } catch {
    return undefined;
  }
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}
