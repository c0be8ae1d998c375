// What git says of a commit beside the main branch: whether it is there, and what it would bring.
import { unique } from '../common/collections.js';
import { askGit, commitsOf, fieldsOf } from './run.js';
import type { Worktree } from './worktree.js';

export interface Merge {
  tree: string;
  /** If there are any, the tree holds their markers. */
  conflicts: string[];
}

export interface ChangedFile {
  path: string;
  added: number;
  removed: number;
}

/** Plumbing, so that no setting of the user's changes the patch. */
const DIFF = ['diff-tree', '-r', '--no-ext-diff', '--no-textconv'];

/** The full hash, if this clone has such a commit. */
export async function commitNamed({ root }: Worktree, name: string): Promise<string | undefined> {
  const words = ['rev-parse', '--verify', '--quiet', '--end-of-options', `${name}^{commit}`];
  return (await askGit(root, words).catch(() => undefined))?.trim();
}

export async function subjectOf({ root }: Worktree, commit: string): Promise<string> {
  return (await askGit(root, ['log', '-1', '--no-show-signature', '--format=%s', commit])).trim();
}

/** Nothing if the two have no history in common, or one isn't in this clone. */
export async function forkPoint(
  { root }: Worktree,
  one: string,
  other: string,
): Promise<string | undefined> {
  return (await askGit(root, ['merge-base', one, other]).catch(() => undefined))?.trim();
}

/**
 * Touches no checkout. It runs outside them all, since a checkout's attributes can name a driver,
 * such as `union`, that makes a conflict look like none.
 */
export async function mergeInMemory(
  { commonFolder }: Worktree,
  ours: string,
  theirs: string,
): Promise<Merge> {
  return (await mergesOf(commonFolder, [`${ours} ${theirs}`]))[0] as Merge;
}

/** Merges each pair of revisions, all in one process. */
export async function mergesOf(folder: string, pairs: string[]): Promise<Merge[]> {
  const merge = 'merge-tree --write-tree --stdin --name-only --no-messages -z'.split(' ');
  const answers = await askGit(folder, merge, `${pairs.join('\n')}\n`).catch((error: unknown) => {
    throw /usage:/.test(String(error)) ? new Error('merging needs git 2.39 or later') : error;
  });
  return answers.split('\0\0', pairs.length).map((answer) => {
    const [isClean, tree = '', ...files] = fieldsOf(answer);
    // Some conflicts, such as a folder that was renamed two ways, are of no one file.
    return { tree, conflicts: isClean === '1' || files.length > 0 ? files : ['.'] };
  });
}

export async function changedFiles(
  { root }: Worktree,
  from: string,
  to: string,
): Promise<ChangedFile[]> {
  const listed = await askGit(root, [...DIFF, '--numstat', '-z', from, to]);
  return fieldsOf(listed).map((entry) => {
    const [added, removed, ...path] = entry.split('\t');
    // A binary file has no lines to count.
    return { path: path.join('\t'), added: Number(added) || 0, removed: Number(removed) || 0 };
  });
}

export function patchOf({ root }: Worktree, from: string, to: string): Promise<string> {
  return askGit(root, ['-c', 'core.quotePath=false', ...DIFF, '-p', '-M', from, to]);
}

/**
 * The commit of main that has all of this work, whether it was merged, squashed or rebased. Commits
 * that add up to no change are on main only if they were merged.
 */
export async function landedAs(
  worktree: Worktree,
  commit: string,
  tip: string,
): Promise<string | undefined> {
  const base = await forkPoint(worktree, commit, tip);
  if (base === undefined || base.startsWith(commit)) return base;
  if (base === tip) return undefined;
  const files = (await changedFiles(worktree, base, commit)).map(({ path }) => path);
  if (files.length === 0) return undefined;
  // Main may have gone on to change the same lines, so each step that it took there is tried.
  for (const step of await stepsThatTouch(worktree, `${base}..${tip}`, new Set(files))) {
    const { tree, conflicts } = await mergeInMemory(worktree, step, commit);
    const isContained =
      conflicts.length === 0 && (await changedFiles(worktree, step, tree)).length === 0;
    if (isContained) return step;
  }
  return undefined;
}

export async function landedOnAny(
  worktree: Worktree,
  commit: string,
  tips: string[],
): Promise<string | undefined> {
  return (await Promise.all(tips.map((tip) => landedAs(worktree, commit, tip)))).find(Boolean);
}

/** From each end: the work arrived when main first changed all its files, or lately. */
const STEPS_TRIED = 5;

/** The commits that changed one of the files, from where main had changed them all. */
async function stepsThatTouch(
  { root }: Worktree,
  range: string,
  files: Set<string>,
): Promise<string[]> {
  const log = await askGit(root, [
    ...'log -z --reverse --first-parent -m --no-show-signature --no-renames --name-only'.split(' '),
    '--format=%x01%H',
    range,
    '--',
  ]);
  const untouched = new Set(files);
  const steps = commitsOf(log).flatMap(([step = '', ...changed]) => {
    for (const file of changed) untouched.delete(file);
    return untouched.size === 0 && changed.some((file) => files.has(file)) ? [step] : [];
  });
  return unique([...steps.slice(0, STEPS_TRIED), ...steps.slice(-STEPS_TRIED)]);
}
