// Works out what a line for the shell would commit, before it runs. Git's own hook can't be relied
// on there: a client may turn it off, or shut it in a sandbox, and a revert never runs it.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { getOrCreate } from '../common/collections.js';
import { commandsOf, folderAfter, isComputed, type ShellCommand } from './shell.js';
import { askGit, type DirtyFile, fieldsOf, statusOf } from '../git/run.js';
import { nearestWorktree, throughLinks, within, type Worktree } from '../git/worktree.js';

/** A command, and if it is git's, which one. Then `cwd` and `words` are those of the subcommand. */
export interface Step extends ShellCommand {
  verb?: string;
}

/** Flags whose value is the next word. Short ones may end a cluster, as in `-am`. */
const TAKES_A_VALUE: Record<string, RegExp> = {
  commit:
    /^(-[a-z]*[mFCct]|--(message|file|author|date|fixup|squash|trailer|template|cleanup|re(use|edit)-message))$/,
  revert: /^(-[mX]|--(mainline|strategy|strategy-option))$/,
  'cherry-pick': /^(-[mX]|--(mainline|strategy|strategy-option))$/,
  restore: /^(-s|--source)$/,
  stash: /^(-m|--message)$/,
};
/** Git lets no alias hide these, so there is no need to ask. */
const BUILT_IN =
  /^(add|am|apply|blame|branch|checkout|cherry-pick|commit|config|diff|fetch|grep|log|ls-files|merge|mv|pull|push|rebase|remote|reset|restore|rev-parse|revert|rm|show|stash|status|switch|tag|worktree|)$/;
const READER = /^(cat|grep|head|ls|pwd|rg|tail|wc|git (blame|diff|grep|log|show|status))$/;
const ALIASES_DEEP = 3;

export async function stepsOf(line: string, cwd: string, depth = 0): Promise<Step[]> {
  const steps: Step[] = [];
  for (const command of commandsOf(line, cwd)) {
    const step = command.program === 'git' ? gitStep(command) : command;
    const { verb = '', words } = step as Step;
    const alias =
      BUILT_IN.test(verb) || depth === ALIASES_DEEP
        ? ''
        : await askGit(step.cwd, ['config', `alias.${verb}`]).catch(() => '');
    const meant = `git ${alias.trim()}`.replace(/^git !/, '');
    const given = words.map((word) => JSON.stringify(word)).join(' ');
    steps.push(...(alias ? await stepsOf(`${meant} ${given}`, step.cwd, depth + 1) : [step]));
  }
  return steps;
}

function gitStep(command: ShellCommand): Step {
  let { cwd } = command;
  const words = [...command.words];
  while (words[0]?.startsWith('-')) {
    const flag = words.shift() ?? '';
    const value = /^(-[Cc]|--(git-dir|work-tree|namespace))$/.test(flag) ? words.shift() : '';
    if (flag === '-C') cwd = folderAfter(cwd, value ?? '.');
  }
  return { ...command, cwd, verb: words.shift(), words };
}

export function isCommit({ verb, words }: Step): boolean {
  if (words.some((word) => /^--(dry-run|abort|quit|skip|help)$/.test(word))) return false;
  if (verb === 'merge') return words.includes('--continue');
  return ['commit', 'revert', 'cherry-pick', 'am'].includes(verb ?? '');
}

/** Most shell calls only look around, and after those there is no need to ask git what changed. */
export function onlyReads({ program, verb, words, writes }: Step): boolean {
  const isReader = READER.test(verb === undefined ? program : `git ${verb}`);
  return isReader && !words.some(isComputed) && writes.every((path) => path === '/dev/null');
}

/** To stage and to commit makes no file dirty, so the rest of the worktree needs no look. */
export function leavesFilesAlone(step: Step): boolean {
  const isRecording = /^(add|commit|push)$/.test(step.verb ?? '') && step.writes.length === 0;
  return isRecording || onlyReads(step);
}

/** The absolute path of each file that the steps would commit. */
export async function filesCommittedBy(steps: Step[]): Promise<string[]> {
  const relevant = steps.slice(0, steps.findLastIndex(isCommit) + 1);
  const addsFiles = relevant.some(({ verb }) => verb === 'add');
  const indexes = new Map<string, Index>();
  const indexAt = (path: string): Index | undefined => {
    const worktree = nearestWorktree(path);
    return worktree && getOrCreate(indexes, worktree.root, () => new Index(worktree, addsFiles));
  };
  for (const step of relevant) {
    for (const path of step.writes) await indexAt(path)?.write(path);
    if (step.verb) await indexAt(step.cwd)?.run(step);
  }
  return [...indexes].flatMap(([root, index]) => index.committed.map((file) => join(root, file)));
}

/** One worktree's dirty files, as each step would leave them. */
class Index {
  committed: string[] = [];
  readonly #worktree: Worktree;
  readonly #withUntracked: boolean;
  #dirty: Promise<DirtyFile[]> | undefined;

  /** To look for untracked files takes git half as long again, and only `add` needs them. */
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

  async run(step: Step): Promise<void> {
    const { verb = '', cwd, words } = step;
    const { operands, has } = argumentsOf(verb, words);
    const paths = this.#matcher(cwd, operands);
    const change = async (to: Partial<DirtyFile>, isMeant = paths): Promise<void> => {
      for (const each of await this.#files()) if (isMeant(each)) Object.assign(each, to);
    };
    const stage = (isMeant: Matcher): Promise<void> =>
      change({ isStaged: true, isTracked: true }, (each) => each.isUnstaged && isMeant(each));
    const discard = { isStaged: false, isUnstaged: false };

    if (verb === 'add')
      await stage((each) => paths(each) && (each.isTracked || !has('u', 'update')));
    else if (verb === 'rm' || verb === 'mv') {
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
      const meant = this.#matcher(
        cwd,
        operands.filter((word) => !/^(HEAD|@)/.test(word)),
      );
      if (has('', 'hard')) await change(discard, ({ isTracked }) => isTracked);
      else if (!has('', 'soft')) await this.#unstage(meant);
    } else if (verb === 'restore' && has('S', 'staged')) {
      await (has('W', 'worktree') ? change(discard) : this.#unstage(paths));
    } else if (verb === 'restore' || (verb === 'checkout' && operands.length > 0)) {
      await change(operands[0] === 'HEAD' ? discard : { isUnstaged: false });
    } else if (verb === 'stash' && operands[0] === 'push' && operands.length > 1) {
      await change(discard);
    } else if (isCommit(step)) await this.#commit(step, paths);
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
    return (this.#dirty ??= statusOf(this.#worktree.root, [], this.#withUntracked).then(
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
