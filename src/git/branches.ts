// Compares a worktree's branch with the main branch, and with those of the other worktrees.
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { mainBranch } from './main-branch.js';
import { askGit, commitsOf, fieldsOf, gitOrNothing, literally } from './run.js';
import { mergesOf } from './work.js';
import { textOf, type Worktree, worktreesOf } from './worktree.js';

export interface Branch {
  name: string;
  /** What git calls its tip, in any worktree. */
  revision: string;
  /** The worktree that it is checked out in. Nothing for the main branch. */
  root?: string;
}

/** The latest commit by which a branch has changed a file. */
export interface Change {
  branch: Branch;
  file: string;
  commit: string;
  subject: string;
}

export interface Conflict {
  branches: [string, string];
  files: string[];
}

const BRANCHES_COMPARED = 5;
const PLAIN_PATCH = '-U0 --full-index --no-color --no-ext-diff --no-textconv --no-renames';

/** Nothing on a detached HEAD. */
export function branchName({ root, gitFolder }: Worktree): string | undefined {
  let head = textOf(join(gitFolder, 'HEAD'));
  // With reftables only git can tell.
  if (head?.endsWith('/.invalid')) head = gitOrNothing(['symbolic-ref', 'HEAD'], root);
  return /refs\/heads\/(.+)/.exec(head ?? '')?.[1];
}

export function branchOf(worktree: Worktree): Branch {
  const { root, gitFolder, commonFolder } = worktree;
  const name = branchName(worktree) ?? `the HEAD of ${basename(root)}`;
  const place = gitFolder === commonFolder ? 'main-worktree' : `worktrees/${basename(gitFolder)}`;
  return { name, revision: `${place}/HEAD`, root };
}

/** Those of `mainRefs`, which `mainBranch` gives, and then each worktree's. */
function branchesOf(worktree: Worktree, mainRefs: string[]): Branch[] {
  const main = mainRefs.map((ref) => ({ name: ref.replace(/^refs\/\w+\//, ''), revision: ref }));
  const live = worktreesOf(worktree).filter(({ root }) => existsSync(root));
  const all: Branch[] = [...main, ...live.map(branchOf)];
  return all.filter(({ name }, index) => all.findIndex((each) => each.name === name) === index);
}

/** What a worktree's branch is compared with. */
export function otherBranches(worktree: Worktree, mainRefs: string[]): Branch[] {
  const own = branchOf(worktree).name;
  return branchesOf(worktree, mainRefs).filter(({ name }) => name !== own);
}

/** What other branches have done to a file, and this one lacks. */
export async function missingChanges(
  worktree: Worktree,
  others: Branch[],
  file: string,
  isKnown: (change: Change) => boolean,
): Promise<Change[]> {
  const [main, rest] = [others.filter(({ root }) => !root), others.filter(({ root }) => root)];
  // Apart, so that a commit of main is put down to main, and not to a branch that began after it.
  const found = await Promise.all([
    latestChanges(worktree, file, main, []),
    latestChanges(worktree, file, rest, main),
  ]);
  const changes = found
    .flat()
    .slice(0, BRANCHES_COMPARED)
    .filter((change) => !isKnown(change));
  const isHere = await Promise.all(changes.map((change) => hasChange(worktree, change)));
  return changes.filter((_, index) => !isHere[index]);
}

async function latestChanges(
  { root }: Worktree,
  file: string,
  branches: Branch[],
  except: Branch[],
): Promise<Change[]> {
  if (branches.length === 0) return [];
  const log = await askGit(root, [
    ...'log -z --ignore-missing --no-follow --no-show-signature --format=%S%n%h%n%s'.split(' '),
    ...branches.map(({ revision }) => revision),
    '--not',
    'HEAD',
    ...except.map(({ revision }) => revision),
    '--',
    literally(file),
  ]);
  const commits = fieldsOf(log).map((entry) => entry.split('\n'));
  return branches.flatMap((branch) => {
    const [, commit, subject = ''] = commits.find(([from]) => from === branch.revision) ?? [];
    return commit ? [{ branch, file, commit, subject }] : [];
  });
}

/**
 * A squash, a rebase or a cherry-pick brings a change without its commit. It is here if this branch
 * has had the same file at some time, or has itself added and removed each of the same lines.
 */
async function hasChange({ root }: Worktree, { branch, file }: Change): Promise<boolean> {
  const patch = (command: string, range: string): Promise<string> =>
    askGit(root, [...`${command} ${PLAIN_PATCH}`.split(' '), range, '--', literally(file)]);
  const [theirs, ours] = await Promise.all([
    // Without a common ancestor it is another project, such as gh-pages.
    patch('diff', `HEAD...${branch.revision}`).catch(() => ''),
    patch('log -m --format= --no-follow', `${branch.revision}..HEAD`).catch(() => ''),
  ]);
  const result = /^index \w+(\.\.\w+)/m.exec(theirs)?.[1];
  if (!result || ours.includes(result)) return true;
  const linesOf = (text: string): string[] => text.match(/^[+-](?!\+\+ |-- ).*/gm) ?? [];
  const [wanted, made] = [linesOf(theirs), new Set(linesOf(ours))];
  return wanted.length > 0 && wanted.every((line) => made.has(line));
}

export function conflictsOf(worktree: Worktree, others: Branch[]): Promise<Conflict[]> {
  const own = branchOf(worktree);
  return tryMerges(
    worktree,
    others.map((other) => [own, other]),
  );
}

/** It throws if it can't tell which branch is main. */
export async function allConflicts(worktree: Worktree): Promise<Conflict[]> {
  const branches = branchesOf(worktree, (await mainBranch(worktree.root)).refs);
  const pairs = branches.flatMap((one, index) =>
    branches.slice(index + 1).map((other): Pair => [one, other]),
  );
  return tryMerges(worktree, pairs);
}

type Pair = [Branch, Branch];

async function tryMerges(worktree: Worktree, pairs: Pair[]): Promise<Conflict[]> {
  if (pairs.length === 0) return [];
  try {
    const input = pairs.map(([one, other]) => `${one.revision} ${other.revision}`);
    const merges = await mergesOf(worktree.root, input);
    return pairs.flatMap(([one, other], index): Conflict[] => {
      const files = merges[index]?.conflicts ?? [];
      return files.length > 0 ? [{ branches: [one.name, other.name], files }] : [];
    });
  } catch (error) {
    // One pair that can't be merged at all, having no commit or no common ancestor, ends the run.
    if (!/unrelated histories|not something we can merge/.test(String(error))) throw error;
    if (pairs.length === 1) return [];
    const first = await tryMerges(worktree, pairs.slice(0, pairs.length >> 1));
    return [...first, ...(await tryMerges(worktree, pairs.slice(pairs.length >> 1)))];
  }
}

/** The files of the commits that were written here since a time, and that no other branch has. */
export async function committedSince(
  worktree: Worktree,
  others: Branch[],
  sinceMs: number,
): Promise<string[]> {
  const seconds = Math.floor(sinceMs / 1_000);
  const log = await askGit(worktree.root, [
    ...'log -z --ignore-missing --no-show-signature --name-only --no-renames'.split(' '),
    '--format=%x01%at',
    `--since=@${seconds}`,
    'HEAD',
    '--not',
    '--remotes',
    ...others.map(({ revision }) => revision),
    '--',
  ]);
  // A rebase keeps the time of writing, so what it replays is left out.
  return commitsOf(log).flatMap(([at, ...files]) => (Number(at) >= seconds ? files : []));
}
