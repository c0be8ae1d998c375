// Works out what a line for the shell would commit or discard, so that it can be refused before it
// runs. Git has no hook for a discard, and its hook for a commit can't be relied on there: a client
// may turn it off, or shut it in a sandbox, and a revert never runs it.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { getOrCreate } from '../common/collections.js';
import { stashesOf } from '../git/history.js';
import { askGit, type DirtyFile, fieldsOf, statusOf } from '../git/run.js';
import {
  nearestWorktree,
  throughLinks,
  within,
  type Worktree,
  worktreeAt,
  worktreesOf,
} from '../git/worktree.js';
import { isComputed, type Step } from './shell.js';
import type { Edit } from './state.js';

/** All that a command can do to a file, and how that leaves it. Paths are absolute in this file. */
const OUTCOMES = {
  write: { isUnstaged: true },
  stage: { isStaged: true, isTracked: true },
  unstage: { isStaged: false, isUnstaged: true },
  restore: { isUnstaged: false },
  discard: { isStaged: false, isUnstaged: false },
  commit: {},
};

type Matcher = (file: DirtyFile) => boolean;
/** It is done to the dirty files that match, or to the files that are named, dirty or not. */
type Effects = Partial<Record<keyof typeof OUTCOMES, Matcher | string[]>>;

const FLAGS_WITH_A_VALUE = new Map([
  [
    'commit',
    'm F C c t message file author date fixup squash trailer template cleanup reuse-message reedit-message',
  ],
  ['revert', 'm X mainline strategy strategy-option'],
  ['cherry-pick', 'm X mainline strategy strategy-option'],
  ['restore', 's source'],
  ['stash', 'm message'],
  ['checkout', 'b B orphan'],
  ['switch', 'c C orphan'],
  ['clean', 'e exclude'],
]);
const READER = /^(cat|grep|head|ls|pwd|rg|tail|wc|git (blame|diff|grep|log|show|status))$/;

export function isCommit({ verb, words }: Step): boolean {
  if (words.some((word) => /^--(dry-run|abort|quit|skip|help)$/.test(word))) return false;
  if (verb === 'merge') return words.includes('--continue');
  return ['commit', 'revert', 'cherry-pick', 'am'].includes(verb ?? '');
}

/**
 * How much of a worktree is worth a look after the steps. It saves time, and decides nothing: what is
 * passed over now is found at the next look.
 */
export function reachOf(steps: Step[]): 'nothing' | 'known files' | 'all' {
  const writers = steps.filter(({ program, verb, words, writes }) => {
    const isReader = READER.test(verb === undefined ? program : `git ${verb}`);
    return !isReader || words.some(isComputed) || writes.some((path) => path !== '/dev/null');
  });
  const isRecording = ({ verb = '', writes }: Step): boolean =>
    /^(add|commit|push)$/.test(verb) && writes.length === 0;
  if (writers.length === 0) return 'nothing';
  return writers.every(isRecording) ? 'known files' : 'all';
}

/** Those of the edits whose stash the steps would take out of the list, unless they add one first. */
export async function unstashedBy(steps: Step[], edits: Edit[]): Promise<Edit[]> {
  const first = steps.find(
    ({ verb, words }) => verb === 'stash' && !/^(list|show|apply)$/.test(words[0] ?? ''),
  );
  const [action = '', ...rest] = first?.words ?? [];
  const here = first && /^(pop|drop|branch|clear)$/.test(action) && worktreeAt(first.cwd);
  if (!here) return [];
  const named = rest.findLast((word) => !word.startsWith('-'));
  const place = Number(/^(?:stash@\{)?(\d+)\}?$/.exec(named ?? '')?.[1] ?? 0);
  const stashes = (await stashesOf(here)).filter((_, at) => action === 'clear' || at === place);
  // To pop a stash in the worktree that it came from only gives it back.
  return edits
    .filter(({ absence, stash }) => absence && stashes.some(({ commit }) => commit === stash))
    .filter(({ root }) => action !== 'pop' || root !== here.root);
}

/**
 * Plays the steps on the dirty files. It stops after the last commit, or the last git command in one
 * of the `shared` worktrees, and so mostly asks git nothing.
 */
export async function simulate(
  steps: Step[],
  shared: Set<string | undefined>,
): Promise<Record<'committed' | 'discarded', Set<string>>> {
  const matters = (step: Step): boolean =>
    isCommit(step) || (!!step.verb && shared.has(worktreeAt(step.cwd)?.root));
  const played = steps.slice(0, steps.findLastIndex(matters) + 1);
  const [committed, discarded] = [new Set<string>(), new Set<string>()];
  const statuses = new Map<string, Promise<Map<string, DirtyFile>>>();
  // To look for untracked files takes git half as long again.
  const withUntracked = played.some(({ verb }) => verb !== 'commit');

  async function apply({ root }: Worktree, effects: Effects): Promise<void> {
    for (const [kind, meant] of Object.entries(effects)) {
      const dirty = await getOrCreate(statuses, root, () => dirtyIn(root, withUntracked));
      const named = (file: string): DirtyFile =>
        getOrCreate(dirty, file, () => ({ file, ...OUTCOMES.discard, isTracked: true }));
      const files = Array.isArray(meant) ? meant.map(named) : [...dirty.values()].filter(meant);
      for (const each of files) {
        Object.assign(each, OUTCOMES[kind as keyof Effects]);
        if (kind === 'commit') committed.add(each.file);
        if (kind === 'discard' || kind === 'restore') discarded.add(each.file);
      }
    }
  }

  for (const step of played) {
    for (const path of played.some(isCommit) ? step.writes.map(throughLinks) : []) {
      const worktree = nearestWorktree(path);
      if (worktree) await apply(worktree, { write: [path] });
    }
    const worktree = step.verb && nearestWorktree(step.cwd);
    if (worktree) await apply(worktree, await effectsOf(step, worktree));
  }
  return { committed, discarded };
}

async function dirtyIn(root: string, withUntracked: boolean): Promise<Map<string, DirtyFile>> {
  const { dirty } = await statusOf(root, undefined, withUntracked);
  const files = dirty.map((each) => ({ ...each, file: join(root, each.file) }));
  return new Map(files.map((each) => [each.file, each]));
}

/** What one git command does, in the order in which it does it. */
async function effectsOf(step: Step, { root, gitFolder }: Worktree): Promise<Effects> {
  const { verb, words } = step;
  const cwd = throughLinks(step.cwd);
  const { operands, has } = argumentsOf(step);
  const matching = (pathspecs: string[]): Matcher => matcherOf(root, cwd, pathspecs);
  const named = matching(operands);
  const tracked: Matcher = (it) => it.isTracked && named(it);
  const allTracked: Matcher = (it) => it.isTracked;
  /** Where git refuses the words, it will refuse the command too. */
  const ask = async (command: string, more: string[], folder = cwd): Promise<string[]> => {
    const answer = await askGit(folder, [...command.split(' '), ...more]).catch(() => '');
    return fieldsOf(answer).map((row) => join(root, row.replace(/^\S+\t\S+\t/, '')));
  };
  const patches = operands.map((patch) => resolve(cwd, patch));
  const patched = (): Promise<string[]> => ask('apply --numstat -z --', patches, root);

  if (has('abort', 'skip') && /^(rebase|merge|revert|cherry-pick|am)$/.test(verb ?? '')) {
    return { discard: (it) => (verb === 'rebase' ? it.isTracked : it.isStaged) && !it.isUnmerged };
  }
  switch (verb) {
    case 'add':
      return { stage: (it) => it.isUnstaged && (has('u', 'update') ? tracked(it) : named(it)) };
    case 'rm':
    case 'mv': {
      const target = verb === 'mv' ? [resolve(cwd, operands.pop() ?? '')] : [];
      const files = [...(await ask('ls-files --full-name -z --', operands)), ...target];
      return { discard: has('cached') ? [] : files, stage: files };
    }
    case 'apply':
      return has('3', 'index', 'cached') ? { stage: await patched() } : { write: await patched() };
    case 'reset': {
      if (has('hard', 'merge')) return { discard: has('hard') ? allTracked : (it) => it.isStaged };
      const paths = matching(operands.filter((word) => !/^(HEAD|@)/.test(word)));
      return has('soft') ? {} : { unstage: (it) => it.isStaged && paths(it) };
    }
    case 'read-tree':
      if (!has('u') || has('prefix', 'n', 'dry-run')) return {};
      return { discard: has('reset') ? allTracked : (it) => it.isStaged };
    case 'checkout-index':
      return has('f', 'force') && !has('prefix') ? { restore: tracked } : {};
    case 'restore':
      if (!has('S', 'staged')) return { restore: tracked };
      if (has('W', 'worktree')) return { discard: tracked };
      return { unstage: (it) => it.isStaged && named(it) };
    case 'checkout':
    case 'switch':
      if (has('f', 'force', 'discard-changes') && !words.includes('--')) {
        return { discard: allTracked };
      }
      if (verb === 'switch' || operands.length === 0) return {};
      // A lone word that only the shell can expand is most often a branch.
      if (words.length === 1 && words.some(isComputed)) return {};
      return operands[0] === 'HEAD' ? { discard: tracked } : { restore: tracked };
    case 'stash': {
      if (!/^(push|save|-.*|)$/.test(words[0] ?? '')) return {};
      const paths = matching(
        words[0] === 'save' ? [] : operands.slice(Number(words[0] === 'push')),
      );
      const takesAll = has('u', 'include-untracked', 'a', 'all');
      const isTaken: Matcher = (it) =>
        has('S', 'staged') ? it.isStaged : takesAll || it.isTracked;
      return { discard: (it) => paths(it) && isTaken(it) };
    }
    case 'clean': {
      const paths = operands.length > 0 ? named : matching(['.']);
      return has('n', 'dry-run') ? {} : { discard: (it) => !it.isTracked && paths(it) };
    }
  }
  if (!isCommit(step)) return {};
  if (verb !== 'commit' && operands.length > 0) {
    const show = 'show -z -m --first-parent --format= --name-only --no-renames --no-relative';
    return { commit: await (verb === 'am' ? patched() : ask(show, [...operands, '--'])) };
  }
  const isTaken: Matcher = (it) => {
    const isChanged = it.isStaged || (it.isTracked && it.isUnstaged);
    if (operands.length === 0) return has('a', 'all') ? isChanged : it.isStaged;
    return (isChanged && named(it)) || (it.isStaged && has('i', 'include'));
  };
  if (!existsSync(join(gitFolder, 'MERGE_HEAD'))) return { commit: isTaken };
  // What a merge only brings along is not this agent's work.
  const diff = 'diff -z --name-only --no-renames --no-relative MERGE_HEAD --';
  const unlikeTheirs = new Set(await ask(diff, []));
  return { commit: (it) => isTaken(it) && unlikeTheirs.has(it.file) };
}

/** Tests for the paths that the steps remove or write by name. No look at git is needed for these. */
export function namedBy(
  steps: Step[],
): Record<'isRemoved' | 'isWritten', (path: string) => boolean> {
  const testOf = (globs: string[], end: string): ((path: string) => boolean) => {
    const spellings = globs.flatMap((glob) => [glob, throughLinks(glob)]);
    const patterns = spellings.map((glob) => patternOf(glob, '[^/]', end));
    return (path) => patterns.some((pattern) => pattern.test(path));
  };
  const written = steps.flatMap(({ writes }) => writes);
  return { isRemoved: testOf(steps.flatMap(removedBy), '(/|$)'), isWritten: testOf(written, '$') };
}

function removedBy(step: Step): string[] {
  const { program, verb, cwd, writes } = step;
  if (program === 'rm' || program === 'mv') return program === 'rm' ? writes : writes.slice(0, -1);
  const here = verb === 'worktree' && nearestWorktree(cwd);
  const { operands, has } = argumentsOf(step);
  const [action, name = ''] = operands;
  if (!here || action !== 'remove' || !has('f', 'force')) return [];
  // Git also knows a worktree by the end of its path.
  const roots = worktreesOf(here).map(({ root }) => root);
  return roots.filter((it) => it === throughLinks(resolve(cwd, name)) || it.endsWith(`/${name}`));
}

/** Pathspecs as git reads them. None, or one that only the shell can expand, is every file. */
function matcherOf(root: string, cwd: string, pathspecs: string[]): Matcher {
  const [included, excluded] = [[] as RegExp[], [] as RegExp[]];
  for (const pathspec of pathspecs) {
    const [, magic = '', path = ''] = /^(:\(.*?\)|:[/!^]*)?([^]*)/.exec(pathspec) ?? [];
    const typed = isComputed(path) ? root : resolve(/\/|top/.test(magic) ? root : cwd, path);
    const pattern = patternOf(within(root, typed) ? typed : throughLinks(typed), '.', '(/|$)');
    (/[!^]|exclude/.test(magic) ? excluded : included).push(pattern);
  }
  return ({ file }) =>
    (included.length === 0 || included.some((pattern) => pattern.test(file))) &&
    !excluded.some((pattern) => pattern.test(file));
}

/** A wildcard stands for `any` character: to git that may be a slash, and to the shell not. */
function patternOf(glob: string, any: string, end: string): RegExp {
  const source = glob
    .replace(/[.+^$()|[\]\\{}]/g, '\\$&')
    .replace(/\\\{(.*?,.*?)\\\}/g, (all, list: string) => `(${all}|${list.replaceAll(',', '|')})`)
    .replace(/\*\*+\/?|\*|\?/g, (wild) => ({ '*': `${any}*`, '?': any })[wild] ?? '.*')
    .replace(/\\\[(!|\\\^)?([\w-]+)\\\]/g, orOneOf);
  return new RegExp(`^${source}${end}`);
}

/** To git and to the shell, `[id]` is that name, and also one of its letters. */
function orOneOf(name: string, not: string | undefined, letters: string): string {
  const valid = letters.replace(/\w-\w|-/g, (range) =>
    range.charAt(0) <= range.charAt(2) ? range : range.replace('-', '\\-'),
  );
  return `(${name}|[${not ? '^/' : ''}${valid}])`;
}

function argumentsOf({ verb = '', words }: Step): {
  operands: string[];
  has: (...flags: string[]) => boolean;
} {
  const names = FLAGS_WITH_A_VALUE.get(verb)?.split(' ') ?? [];
  const options = Object.fromEntries(names.map((name) => [name, { type: 'string' }] as const));
  const { values, positionals } = parseArgs({ args: words, options, strict: false });
  return { operands: positionals, has: (...flags) => flags.some((flag) => flag in values) };
}
