// What queued commits would do to main, alone and one upon the other. No checkout is touched.
import { askGit } from '../git/run.js';
import { changedFiles, commitNamed, forkPoint, landedAs, mergeInMemory } from '../git/work.js';
import type { Worktree } from '../git/worktree.js';
import type { Landing } from '../client/index.js';
import { LIMITS } from '../protocol/limits.js';
import { oneLine } from '../protocol/text.js';

export type Prospect =
  | { kind: 'landed'; landedAs: string }
  | { kind: 'missing'; reason: string }
  | { kind: 'conflict'; files: string[] }
  | { kind: 'clean'; files: string[]; beneath: string[] };

export interface Step {
  landing: Landing;
  /** Main with this landing, and with those before it. */
  candidate: string;
}

export async function prospectOf(
  worktree: Worktree,
  tip: string,
  { commit: name, clone }: Landing,
): Promise<Prospect> {
  const missing = (reason: string): Prospect => ({ kind: 'missing', reason });
  const commit = await commitNamed(worktree, name);
  if (!commit) return missing(`this clone has no commit ${name}`);
  const base = await forkPoint(worktree, commit, tip);
  if (!base) return missing('it has no history in common with main');
  // Without a clone, nobody has seen that it was not on main when it was queued.
  if (base === commit && clone === undefined) return missing('it has no commit that main lacks');
  if (base === commit) return { kind: 'landed', landedAs: commit };

  const { tree, conflicts } = await mergeInMemory(worktree, tip, commit);
  const changed = conflicts.length > 0 ? [] : await changedFiles(worktree, tip, tree);
  if (changed.length > 0) {
    const words = ['rev-list', '--topo-order', '--skip=1', `--max-count=${LIMITS.pageRows}`];
    const listed = await askGit(worktree.root, [...words, `${tip}..${commit}`, '--']);
    const beneath = listed.split('\n').filter(Boolean);
    return { kind: 'clean', files: changed.map(({ path }) => path), beneath };
  }
  const squashed = await landedAs(worktree, commit, tip);
  if (squashed) return { kind: 'landed', landedAs: squashed };
  return conflicts.length > 0
    ? { kind: 'conflict', files: conflicts }
    : missing('it changes nothing');
}

/**
 * Leaves out a landing that conflicts with one before it: that one may yet fail. The authors' commits
 * are merged and never rewritten, so git can always tell whether one has landed.
 */
export async function stepsOf(
  worktree: Worktree,
  tip: string,
  landings: Landing[],
): Promise<Step[]> {
  const steps: Step[] = [];
  const identity = await fallbackIdentity(worktree);
  for (const landing of landings) {
    const candidate = await merged(worktree, steps.at(-1)?.candidate ?? tip, landing, identity);
    if (candidate) steps.push({ landing, candidate });
  }
  return steps;
}

async function merged(
  worktree: Worktree,
  onto: string,
  { commit, branch, subject }: Landing,
  identity: string[],
): Promise<string | undefined> {
  const base = await forkPoint(worktree, commit, onto);
  if (base === onto) return commitNamed(worktree, commit);
  if (base?.startsWith(commit)) return onto;
  const { tree, conflicts } = await mergeInMemory(worktree, onto, commit);
  if (conflicts.length > 0) return undefined;
  const message = oneLine(`Land ${branch}${subject ? `: ${subject}` : ''}`);
  const words = [...identity, 'commit-tree', tree, '-p', onto, '-p', commit];
  return (await askGit(worktree.root, words, `${message}\n`)).trim();
}

/** A build machine often has no name for git. */
export function fallbackIdentity({ root }: Worktree): Promise<string[]> {
  return askGit(root, ['var', 'GIT_COMMITTER_IDENT']).then(
    () => [],
    () => ['-c', 'user.name=Boardcast', '-c', 'user.email=boardcast@localhost'],
  );
}
