// Git's layout, read from its files: starting `git` would cost a hook more than all else it does.
import { invalid } from '../protocol/errors.js';
import { readdirSync, readFileSync, existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve, isAbsolute, relative, sep } from 'node:path';

export interface Worktree {
  /** Its real path. */
  root: string;
  /** The `.git` folder that all the worktrees of one repository share. */
  commonFolder: string;
}

export function worktreeAt(path: string): Worktree | undefined {
  const root = repositoryRoot(throughLinks(resolve(path)));
  if (root === undefined) return undefined;
  const pointer = textOf(join(root, '.git'))?.replace(/^gitdir: /, '');
  const gitFolder = resolve(root, pointer ?? '.git');
  const commonFolder = resolve(gitFolder, textOf(join(gitFolder, 'commondir')) ?? '.');
  return { root, commonFolder: throughLinks(commonFolder) };
}

/** The roots of a repository's worktrees, the main one first. Some may have been deleted. */
export function rootsOf({ commonFolder }: Worktree): string[] {
  const main = basename(commonFolder) === '.git' ? [dirname(commonFolder)] : [];
  const linked = namesIn(join(commonFolder, 'worktrees')).flatMap((name) => {
    const folder = join(commonFolder, 'worktrees', name);
    const pointer = textOf(join(folder, 'gitdir'));
    return pointer === undefined ? [] : [dirname(resolve(folder, pointer))];
  });
  return [...main, ...linked];
}

function textOf(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8').trim();
  } catch {
    return undefined;
  }
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

export function currentWorktree(): Worktree {
  const worktree = worktreeAt(process.cwd());
  if (!worktree) throw invalid(process.cwd(), 'is not in a git repository');
  return worktree;
}

/** The top of the repository or worktree that holds a folder. It starts no `git`. */
export function repositoryRoot(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : repositoryRoot(dirname(folder));
}

/** A path as typed in `cwd`, made relative to the repository's root: else to `cwd` itself. */
export function repositoryPath(typed: string, field: string, cwd = process.cwd()): string {
  // Resolving would turn an unset shell variable into a claim on the whole folder.
  if (typed === '') throw invalid(field, 'is empty; give a path, or . for this folder');
  const root = repositoryRoot(cwd) ?? cwd;
  const path = typed.replaceAll('\\', '/');

  // A `..` means something else in each alternative of a brace, which the server takes care of.
  if (path.includes('{') && !isAbsolute(path)) {
    return cwd === root ? path : `${within(root, cwd)}/${path}`;
  }
  const absolute = resolve(cwd, path);
  const inside = within(root, absolute) ?? within(throughLinks(root), throughLinks(absolute));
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
