import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { invalid } from '../protocol/errors.js';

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
