// Git's layout, read from its files: starting `git` would cost a hook more than all else it does.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { repositoryRoot, throughLinks } from './repository.js';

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
