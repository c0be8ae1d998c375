// Works out what a line for the shell would commit or discard, so that it can be refused before it
// runs. Git has no hook for a discard, and its hook for a commit can't be relied on there: a client
// may turn it off, or shut it in a sandbox, and a revert never runs it.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { getOrCreate } from '../common/collections.js';
import { askGit, type DirtyFile, fieldsOf, statusOf } from '../git/run.js';
import {
  nearestWorktree,
  throughLinks,
  within,
  type Worktree,
  worktreesOf,
} from '../git/worktree.js';
import { isComputed, type Step } from './shell.js';

/** Absolute paths. */
export interface Effects {
  committed: string[];
  /** Dirty files that it would put back, stash or delete. */
  discarded: string[];
}

/** Flags whose value is the next word. Short ones may end a cluster, as in `-am`. */
const TAKES_A_VALUE: Record<string, RegExp> = {
  commit:
    /^(-[a-z]*[mFCct]|--(message|file|author|date|fixup|squash|trailer|template|cleanup|re(use|edit)-message))$/,
  revert: /^(-[mX]|--(mainline|strategy|strategy-option))$/,
  'cherry-pick': /^(-[mX]|--(mainline|strategy|strategy-option))$/,
  restore: /^(-s|--source)$/,
  stash: /^(-m|--message)$/,
  checkout: /^(-[bB]|--orphan)$/,
  clean: /^(-e|--exclude)$/,
};
const CLEAN = { isStaged: false, isUnstaged: false };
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

/** The places in `git stash list` that the steps would take out, unless they add one first. */
export function droppedStashes(steps: Step[]): number | 'all' | undefined {
  const first = steps.find(
    ({ verb, words }) => verb === 'stash' && !/^(list|show|apply)$/.test(words[0] ?? ''),
  );
  const [action = '', ...rest] = first?.words ?? [];
  if (action === 'clear') return 'all';
  if (!/^(pop|drop|branch)$/.test(action)) return undefined;
  const named = rest.findLast((word) => !word.startsWith('-'));
  return Number(/^(?:stash@\{)?(\d+)\}?$/.exec(named ?? '')?.[1] ?? 0);
}

/** Without `withDiscards` it stops at the last commit, and so mostly asks git nothing. */
export async function effectsOf(steps: Step[], withDiscards: boolean): Promise<Effects> {
  const relevant = withDiscards ? steps : steps.slice(0, steps.findLastIndex(isCommit) + 1);
  const withUntracked = relevant.some(({ verb }) => verb !== 'commit');
  const indexes = new Map<string, Index>();
  const indexAt = (path: string): Index | undefined => {
    const worktree = nearestWorktree(path);
    return (
      worktree && getOrCreate(indexes, worktree.root, () => new Index(worktree, withUntracked))
    );
  };
  for (const step of relevant) {
    for (const path of step.writes) {
      const isMoved = step.program === 'mv' && path !== step.writes.at(-1);
      if ((step.program === 'rm' || isMoved) && !isComputed(path))
        await indexAt(path)?.remove(path);
      if (steps.some(isCommit)) await indexAt(path)?.write(path);
    }
    const { operands, has } = argumentsOf('', step.words);
    if (step.verb === 'worktree' && operands[0] === 'remove' && has('f', 'force')) {
      // Git also knows a worktree by the end of its path.
      const [name = '', here] = [operands[1], nearestWorktree(step.cwd)];
      const path = throughLinks(resolve(step.cwd, name));
      for (const { root } of here ? worktreesOf(here) : []) {
        const isMeant = root === path || root.endsWith(`/${name}`);
        if (isMeant && existsSync(root)) await indexAt(root)?.remove(root);
      }
    } else if (step.verb) await indexAt(step.cwd)?.run(step);
  }
  const pathsOf = (kind: keyof Effects): string[] =>
    [...indexes].flatMap(([root, index]) => index[kind].map((file) => join(root, file)));
  return { committed: pathsOf('committed'), discarded: pathsOf('discarded') };
}

/** One worktree's dirty files, as each step would leave them. */
class Index {
  committed: string[] = [];
  readonly discarded: string[] = [];
  readonly #worktree: Worktree;
  readonly #withUntracked: boolean;
  #dirty: Promise<DirtyFile[]> | undefined;

  /** To look for untracked files takes git half as long again. */
  constructor(worktree: Worktree, withUntracked: boolean) {
    this.#withUntracked = withUntracked;
    this.#worktree = worktree;
  }

  async write(path: string): Promise<void> {
    const file = within(this.#worktree.root, throughLinks(path)) ?? '';
    const dirty = await this.#files();
    const known = dirty.find((each) => each.file === file);
    if (known) known.isUnstaged = true;
    else dirty.push({ file, isStaged: false, isUnstaged: true, isTracked: true });
  }

  /** To git a `*` also matches a slash, so each file is cut to the depth of the shell's pattern. */
  async remove(path: string): Promise<void> {
    const pattern = within(this.#worktree.root, throughLinks(path)) ?? '';
    const [matches, depth] = [
      this.#matcher(this.#worktree.root, [pattern]),
      pattern.split('/').length,
    ];
    await this.#discard(
      (each) => matches({ ...each, file: each.file.split('/', depth).join('/') }),
      {},
    );
  }

  async run(step: Step): Promise<void> {
    const { verb = '', cwd, words } = step;
    const { operands, has } = argumentsOf(verb, words);
    const paths = this.#matcher(cwd, operands);
    const tracked: Matcher = ({ isTracked }) => isTracked;
    const isGivenUp = has('', 'abort') || has('', 'skip');
    const isForced = has('f', 'force') || has('', 'discard-changes');

    if (verb === 'add') {
      for (const each of await this.#files()) {
        const isMeant = each.isUnstaged && paths(each) && (each.isTracked || !has('u', 'update'));
        if (isMeant) Object.assign(each, { isStaged: true, isTracked: true });
      }
    } else if (verb === 'rm' || verb === 'mv') {
      if (!has('', 'cached')) await this.#discard((each) => tracked(each) && paths(each), {});
      await this.#stage(await this.#ask(cwd, 'ls-files --full-name -z --', operands));
      const target = resolve(cwd, operands.at(-1) ?? '');
      if (verb === 'mv')
        await this.#stage([within(this.#worktree.root, throughLinks(target)) ?? '']);
    } else if (verb === 'apply') {
      for (const file of await this.#patched(cwd, operands)) {
        if (has('3', 'index') || has('3', 'cached')) await this.#stage([file]);
        else await this.write(join(this.#worktree.root, file));
      }
    } else if (verb === 'reset') {
      const named = operands.filter((word) => !/^(HEAD|@)/.test(word));
      if (has('', 'hard')) await this.#discard(tracked);
      else if (has('', 'merge')) await this.#discard(({ isStaged }) => isStaged);
      else if (!has('', 'soft')) await this.#unstage(this.#matcher(cwd, named));
    } else if (verb === 'restore' && has('S', 'staged') && !has('W', 'worktree')) {
      await this.#unstage(paths);
    } else if (/^(checkout|switch)$/.test(verb) && isForced && !words.includes('--')) {
      await this.#discard(tracked);
    } else if (verb === 'restore' || (verb === 'checkout' && operands.length > 0)) {
      // A lone word that only the shell can expand is most often a branch.
      if (verb === 'checkout' && words.length === 1 && words.some(isComputed)) return;
      const isOfIndex = verb === 'restore' ? !has('S', 'staged') : operands[0] !== 'HEAD';
      await this.#discard(
        (it) => tracked(it) && paths(it),
        isOfIndex ? { isUnstaged: false } : CLEAN,
      );
    } else if (verb === 'stash' && /^(push|save|-.*|)$/.test(words[0] ?? '')) {
      const named = this.#matcher(
        cwd,
        words[0] === 'save' ? [] : operands.slice(Number(words[0] === 'push')),
      );
      const takesAll = has('u', 'include-untracked') || has('a', 'all');
      const isTaken: Matcher = (it) =>
        has('S', 'staged') ? it.isStaged : takesAll || it.isTracked;
      await this.#discard((each) => named(each) && isTaken(each));
    } else if (verb === 'clean' && !has('n', 'dry-run')) {
      const named = this.#matcher(cwd, operands.length > 0 ? operands : ['.']);
      await this.#discard((each) => !tracked(each) && named(each));
    } else if (verb === 'rebase' && isGivenUp) {
      await this.#discard((each) => tracked(each) && !each.isUnmerged);
    } else if (/^(merge|revert|cherry-pick|am)$/.test(verb) && isGivenUp) {
      await this.#discard((each) => each.isStaged && !each.isUnmerged);
    } else if (isCommit(step)) await this.#commit(step, paths);
  }

  async #discard(isMeant: Matcher, to: Partial<DirtyFile> = CLEAN): Promise<void> {
    for (const each of (await this.#files()).filter(isMeant)) {
      this.discarded.push(each.file);
      Object.assign(each, to);
    }
  }

  async #commit({ verb = '', cwd, words }: Step, paths: Matcher): Promise<void> {
    const { operands, has } = argumentsOf(verb, words);
    if (verb === 'am' && operands.length > 0) return this.#add(await this.#patched(cwd, operands));
    if (verb !== 'commit' && operands.length > 0) {
      const show = 'show -z -m --first-parent --format= --name-only --no-renames --no-relative';
      return this.#add(await this.#ask(cwd, show, [...operands, '--']));
    }
    const isTaken = (each: DirtyFile): boolean => {
      const isChanged = each.isStaged || (each.isTracked && each.isUnstaged);
      if (operands.length === 0) return has('a', 'all') ? isChanged : each.isStaged;
      return (isChanged && paths(each)) || (each.isStaged && has('i', 'include'));
    };
    const files = (await this.#files()).filter(isTaken).map(({ file }) => file);
    if (!existsSync(join(this.#worktree.gitFolder, 'MERGE_HEAD'))) return this.#add(files);
    // What a merge only brings along is not this agent's work.
    const diff = 'diff -z --name-only --no-renames --no-relative MERGE_HEAD --';
    const unlikeTheirs = new Set(await this.#ask(cwd, diff, []));
    this.#add(files.filter((file) => unlikeTheirs.has(file)));
  }

  #add(files: string[]): void {
    this.committed = this.committed.concat(files);
  }

  async #stage(files: string[]): Promise<void> {
    const dirty = await this.#files();
    for (const file of files)
      dirty.push({ file, isStaged: true, isUnstaged: false, isTracked: true });
  }

  async #unstage(isMeant: Matcher): Promise<void> {
    for (const each of await this.#files()) {
      if (each.isStaged && isMeant(each))
        Object.assign(each, { isStaged: false, isUnstaged: true });
    }
  }

  async #patched(cwd: string, patches: string[]): Promise<string[]> {
    const paths = patches.map((patch) => resolve(cwd, patch));
    const rows = await this.#ask(this.#worktree.root, 'apply --numstat -z --', paths);
    return rows.map((row) => row.replace(/^\S+\t\S+\t/, ''));
  }

  /** Where git refuses the words, it will refuse the command too. */
  async #ask(cwd: string, command: string, words: string[]): Promise<string[]> {
    return fieldsOf(await askGit(cwd, [...command.split(' '), ...words]).catch(() => ''));
  }

  #files(): Promise<DirtyFile[]> {
    return (this.#dirty ??= statusOf(this.#worktree.root, undefined, this.#withUntracked).then(
      ({ dirty }) => dirty,
    ));
  }

  /** Pathspecs as git reads them. None, or one that only the shell can expand, is every file. */
  #matcher(cwd: string, pathspecs: string[]): Matcher {
    const { root } = this.#worktree;
    const patternOf = (pathspec: string): RegExp => {
      const [, magic = '', path = ''] = /^(:\(.*?\)|:[/!^]*)?([^]*)/.exec(pathspec) ?? [];
      const base = /\/|top/.test(magic) ? root : throughLinks(cwd);
      const glob = within(root, resolve(base, path)) ?? within(root, throughLinks(path)) ?? '';
      if (glob === '.' || isComputed(path)) return /^/;
      const source = glob
        .replace(/[.+^$()|[\]\\{}]/g, '\\$&')
        .replace(/\\\{(.*?,.*?)\\\}/g, (_, choices: string) => `(${choices.replaceAll(',', '|')})`)
        .replace(/\*+/g, '.*')
        .replaceAll('?', '.');
      return new RegExp(`^${source}(/|$)`);
    };
    const isExclusion = (pathspec: string): boolean => /^:(\/?[!^]|\(.*exclude)/.test(pathspec);
    const excluded = pathspecs.filter(isExclusion).map(patternOf);
    const included = pathspecs.filter((each) => !isExclusion(each)).map(patternOf);
    return ({ file }) =>
      (included.length === 0 || included.some((pattern) => pattern.test(file))) &&
      !excluded.some((pattern) => pattern.test(file));
  }
}

type Matcher = (file: DirtyFile) => boolean;

function argumentsOf(
  verb: string,
  words: string[],
): { operands: string[]; has: (letter: string, name: string) => boolean } {
  const [flags, operands] = [[] as string[], [] as string[]];
  for (let index = 0; index < words.length; index += 1) {
    const word = words[index] ?? '';
    if (flags.at(-1) === '--' || !word.startsWith('-')) operands.push(word);
    else if (flags.push(word) && TAKES_A_VALUE[verb]?.test(word)) index += 1;
  }
  // In `-mmain`, what follows the `m` is the message.
  const letters = flags.map((flag) => /^-([^-mFCct]*)/.exec(flag)?.[1]).join('');
  return {
    operands,
    has: (letter, name) =>
      flags.includes(`--${name}`) || (letter !== '' && letters.includes(letter)),
  };
}
