// Where a change that has left a worktree may have gone: into a commit, or into a stash.
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { askGit, commitsOf, fieldsOf, gitOrNothing } from './run.js';
import { textOf, type Worktree } from './worktree.js';

export interface Stash {
  commit: string;
  madeAtMs: number;
}

/** One move of a worktree's HEAD. */
export interface Move {
  commit: string;
  atMs: number;
  /** What it committed from the worktree. Nothing for a reset, a checkout or a replayed commit. */
  files: string[];
}

const NAMES = '--name-only --no-renames --no-relative -z'.split(' ');
const LOG = 'log --ignore-missing --no-show-signature'.split(' ');
const AUTOSTASHES = ['rebase-merge/autostash', 'rebase-apply/autostash'];
/** Not REBASE_HEAD, which stays when the rebase is over. */
const REPLAYS = { 'rebase-merge': 'rebase', 'rebase-apply': 'rebase', MERGE_HEAD: 'merge' };

/** The repository's stashes, as `git stash list` orders them. */
export async function stashesOf({ root }: Worktree): Promise<Stash[]> {
  const log = await askGit(root, [...LOG, '-g', '-z', '--format=%H %ct', 'refs/stash', '--']);
  return fieldsOf(log).map((entry) => {
    const [commit = '', seconds] = entry.split(' ');
    return { commit, madeAtMs: Number(seconds) * 1_000 };
  });
}

/** What a stopped rebase or merge has put aside, which is in no list. */
export function autostashesOf({ root, gitFolder }: Worktree): Stash[] {
  const commits = AUTOSTASHES.flatMap((name) => textOf(join(gitFolder, name)) ?? []);
  // A merge's is a ref, and so no file where there are reftables.
  const isMerging = existsSync(join(gitFolder, 'MERGE_MSG'));
  const ofMerge = isMerging && gitOrNothing(['rev-parse', '--verify', 'MERGE_AUTOSTASH'], root);
  if (ofMerge) commits.push(ofMerge);
  return commits.map((commit) => ({ commit, madeAtMs: Date.now() }));
}

export async function stashedFiles({ root }: Worktree, commit: string): Promise<string[]> {
  return fieldsOf(await askGit(root, ['stash', 'show', '--include-untracked', ...NAMES, commit]));
}

export async function filesBetween({ root }: Worktree, from: string): Promise<string[]> {
  return fieldsOf(await askGit(root, ['diff', ...NAMES, from, 'HEAD', '--']));
}

/** From the reflog, newest first. Its times are whole seconds. */
export async function movesSince({ root }: Worktree, sinceMs: number): Promise<Move[]> {
  const since = `--since=@${Math.floor(sinceMs / 1_000)}`;
  const format = ['--date=unix', '--format=%x01%H %gd %gs', '--diff-merges=first-parent', '--root'];
  const log = await askGit(root, [...LOG, '-g', since, ...format, ...NAMES, 'HEAD', '--']);
  return commitsOf(log).map(([header = '', ...files]) => {
    const [, commit = '', seconds, action = ''] = /^(\w+) \S*\{(\d+)\} ([^:]*)/.exec(header) ?? [];
    const isCommit = /^commit|\(continue\)$/.test(action);
    return { commit, atMs: Number(seconds) * 1_000, files: isCommit ? files : [] };
  });
}

/** The merge or rebase that has stopped here, and when it did. */
export function replayOf({ gitFolder }: Worktree): { verb: string; atMs: number } | undefined {
  return Object.entries(REPLAYS).flatMap(([name, verb]) => {
    const atMs = statSync(join(gitFolder, name), { throwIfNoEntry: false })?.ctimeMs;
    return atMs ? [{ verb, atMs }] : [];
  })[0];
}
