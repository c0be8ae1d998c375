// The worktree in which one of the crew's agents works.
import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Ticket } from '../client/index.js';
import { oneAtATime } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { askGit, statusOf } from '../git/run.js';
import { commitNamed, forkPoint, landedAs, mergeInMemory } from '../git/work.js';
import { namesIn, nearestWorktree, textOf, type Worktree } from '../git/worktree.js';
import { changedAtMs } from '../hook/compare.js';
import { fallbackIdentity } from '../land/merging.js';
import { worktreesFolder } from '../land/workspace.js';
import { someOf } from '../protocol/text.js';

/** How a worktree stands when its agent begins. */
export interface Standing {
  /** It has work from before. */
  hasWork: boolean;
  /** It lacks some of main, which could not be merged in. */
  isBehind: boolean;
  /** Files with a merge's markers in them. */
  conflicts: string[];
}

/** A Ctrl-C that is meant for the crew must not leave git half done. */
const APART = { detached: true };
const RETRIES = 5;
const RETRY_MS = 200;

/** Git reads every worktree's files as it adds or removes one, and fails on one that is half made. */
const inTurn = oneAtATime();

export class TaskWorktree {
  readonly name: string;
  readonly folder: string;
  readonly #clone: Worktree;
  readonly #branch: string;

  constructor(clone: Worktree, name: string) {
    this.name = name;
    this.folder = join(worktreesFolder(clone), name);
    this.#clone = clone;
    this.#branch = `crew/${name}`;
  }

  /** The id keeps apart keys that differ only in case, or in what a branch's name can't have. */
  static of(clone: Worktree, { id, key = '' }: Pick<Ticket, 'id' | 'key'>): TaskWorktree {
    const words = key.slice(0, 40).match(/[a-z0-9]+/gi) ?? [];
    return new TaskWorktree(clone, [...words, id].join('-'));
  }

  get exists(): boolean {
    return this.#found !== undefined;
  }

  get worktree(): Worktree {
    const found = this.#found;
    if (!found) throw new Error(`${this.folder} is no longer a worktree of this clone`);
    return found;
  }

  /** Outside the worktree, which they outlast. */
  get logs(): string {
    return join(worktreesFolder(this.#clone), 'logs', this.name);
  }

  /** That of the last attempt, or of one yet to come. */
  log(ahead = 0): string {
    const count = namesIn(this.logs).filter((name) => name.endsWith('.log')).length;
    return join(this.logs, `${count + ahead}.log`);
  }

  /** For reading a commit. */
  async checkOut(commit: string): Promise<void> {
    await this.#make(['--detach', this.folder, commit]);
    await this.#git('reset', '--quiet', '--hard');
  }

  /**
   * Makes it, from the ticket's earlier work if this clone has that, and brings it up to main. Call
   * it only while nothing else runs there.
   */
  async open(
    tip: string,
    earlier: string | undefined,
    leavesConflicts: boolean,
  ): Promise<Standing> {
    if (!this.exists) {
      const clone = this.#clone;
      if (!(await commitNamed(clone, this.#ref))) {
        const start = (earlier && (await commitNamed(clone, earlier))) ?? tip;
        await askGit(clone.root, ['update-ref', this.#ref, start, ''], undefined, APART);
      }
      await this.#make([this.folder, this.#branch]);
    }
    this.clearLocks();
    const { gitFolder } = this.worktree;
    // Git writes the index last, so without one no agent has been here.
    if (!existsSync(join(gitFolder, 'index'))) await this.#git('reset', '--quiet', '--hard');

    const before = await statusOf(this.folder);
    const head = before.head ?? tip;
    const base = head === tip ? tip : await forkPoint(this.#clone, head, tip);
    const hasWork = before.dirty.length > 0 || base !== head;
    const isMerged = base === tip || (await this.#merge(head, tip, leavesConflicts));
    const conflicts = hasWork ? await this.#withMarkers() : [];
    return { hasWork, isBehind: !isMerged && conflicts.length === 0, conflicts };
  }

  /** Those that a git left behind, when it was killed with its agent. */
  clearLocks(): void {
    const { gitFolder, commonFolder } = this.worktree;
    const own = namesIn(gitFolder).filter((name) => name.endsWith('.lock'));
    for (const name of own) rmSync(join(gitFolder, name), { force: true });
    rmSync(join(commonFolder, `${this.#ref}.lock`), { force: true });
  }

  /** Differs whenever a file has been written, or a commit made. */
  async stamp(): Promise<string> {
    const { head, dirty } = await statusOf(this.folder);
    return [head, ...dirty.map(({ file }) => file + changedAtMs(join(this.folder, file)))].join();
  }

  /** Why what lies here can't be committed. */
  async obstacle(): Promise<string | undefined> {
    if (this.#isRebasing) return 'a rebase was left unfinished';
    const files = await this.#withMarkers();
    return files.length > 0 ? `conflict markers were left in ${someOf(files)}` : undefined;
  }

  get isMerging(): boolean {
    return existsSync(join(this.worktree.gitFolder, 'MERGE_HEAD'));
  }

  /** Only if main has all that it and its branch hold. Says whether it has gone. */
  async removeIfLanded(tip: string): Promise<boolean> {
    if (!this.exists) return true;
    const [{ head, dirty }, branch] = await Promise.all([
      statusOf(this.folder),
      commitNamed(this.#clone, this.#ref),
    ]);
    if (dirty.length > 0 || this.#isRebasing) return false;
    for (const commit of new Set([head, branch])) {
      if (commit && !(await landedAs(this.#clone, commit, tip))) return false;
    }
    // The worktree goes last, since only by it would a later crew find what a killed one has left.
    if (head) await this.#git('update-ref', '--no-deref', 'HEAD', head);
    if (branch) await this.#inTurn(['update-ref', '-d', this.#ref, branch]);
    await this.discard();
    return true;
  }

  async discard(): Promise<void> {
    if (this.exists) await this.#inTurn(['worktree', 'remove', '--force', this.folder]);
  }

  get #ref(): string {
    return `refs/heads/${this.#branch}`;
  }

  get #found(): Worktree | undefined {
    const found = existsSync(join(this.folder, '.git')) ? nearestWorktree(this.folder) : undefined;
    return found?.commonFolder === this.#clone.commonFolder ? found : undefined;
  }

  get #isRebasing(): boolean {
    const { gitFolder } = this.worktree;
    return ['rebase-merge', 'rebase-apply'].some((name) => existsSync(join(gitFolder, name)));
  }

  /** The files come afterwards, so that a large checkout keeps no other waiting. */
  async #make(words: string[]): Promise<void> {
    // Git has forgotten it, but it may be somebody's only copy.
    if (existsSync(this.folder)) renameSync(this.folder, `${this.folder}.${Date.now()}`);
    await this.#inTurn(['worktree', 'add', '--quiet', '--no-checkout', '-f', '-f', ...words]);
  }

  /** Git refuses by itself where uncommitted files are in the way. No conflict is ever resolved. */
  async #merge(head: string, tip: string, leavesConflicts: boolean): Promise<boolean> {
    if (this.#isRebasing || this.isMerging) return false;
    const { conflicts } = await mergeInMemory(this.#clone, head, tip);
    if (conflicts.length > 0 && !leavesConflicts) return false;
    const merge = 'merge --quiet --ff --no-verify --no-autostash --no-rerere-autoupdate -m';
    const words = [...merge.split(' '), 'Merge the main branch', tip];
    await this.#git(...(await fallbackIdentity(this.#clone)), ...words).catch(ignore);
    return (await commitNamed(this.worktree, 'HEAD')) !== head || this.isMerging;
  }

  async #withMarkers(): Promise<string[]> {
    if (!this.isMerging) return [];
    const { dirty } = await statusOf(this.folder);
    const isMarked = (file: string): boolean =>
      /^<{7} [^]*^>{7} /m.test(textOf(join(this.folder, file)) ?? '');
    return dirty.flatMap(({ file, isUnmerged }) => (isUnmerged && isMarked(file) ? file : []));
  }

  /** Other programs, such as another crew, don't take turns with this one. */
  #inTurn(words: string[]): Promise<unknown> {
    return inTurn(async () => {
      for (let failures = 0; ; await sleep(RETRY_MS)) {
        try {
          return await askGit(this.#clone.root, words, undefined, APART);
        } catch (error) {
          if (++failures > RETRIES) throw error;
        }
      }
    });
  }

  #git(...words: string[]): Promise<string> {
    return askGit(this.folder, words, undefined, APART);
  }
}
