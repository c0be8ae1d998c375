// The main branch: where it stands, what it asks of work, and the one way in which it is moved.
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { oneAtATime } from '../common/collections.js';
import { mainBranch } from '../git/main-branch.js';
import { askGit, fieldsOf, statusOf } from '../git/run.js';
import { commitNamed, forkPoint } from '../git/work.js';
import {
  nearestWorktree,
  SHARED_FILE,
  textOf,
  throughLinks,
  type Worktree,
  worktreesOf,
} from '../git/worktree.js';
import { type LandSettings, landSettingsIn, USUAL_LANDING } from '../hook/settings.js';
import { BoardcastError } from '../protocol/errors.js';

export interface MainState {
  tip: string;
  settings: LandSettings;
}

/** What a landing must wait for, in the checkout of main. */
export interface Obstacle {
  reason: string;
  files?: string[];
}

export const NO_CHECK =
  "no check is set, so nothing lands; in main's checkout run `boardcast init --check COMMAND`, and commit .boardcast.json";

const NETWORK_MS = 5 * 60_000;
/** In a session of its own, git can't prompt, and a kill of ours doesn't leave it half done. */
const APART = { detached: true, timeout: NETWORK_MS };

/** A fetch and a push both lock the remote's tracking ref, and git doesn't wait for that. */
const inTurn = oneAtATime();

export class Main {
  readonly name: string;
  /** Such as `origin/main`. */
  readonly remoteName: string;
  readonly #worktree: Worktree;
  readonly #remote: string;
  readonly #local: string;
  readonly #tracking: string;

  private constructor(worktree: Worktree, name: string, remote: string) {
    this.name = name;
    this.remoteName = `${remote}/${name}`;
    this.#worktree = worktree;
    this.#remote = remote;
    this.#local = `refs/heads/${name}`;
    this.#tracking = `refs/remotes/${remote}/${name}`;
  }

  static async of(worktree: Worktree): Promise<Main> {
    const { name } = await mainBranch(worktree.root);
    const setting = ['config', '--default', 'origin', `branch.${name}.remote`];
    return new Main(worktree, name, (await askGit(worktree.root, setting)).trim());
  }

  /**
   * The settings are main's own, so no change can choose its check. Until some are committed they
   * are those in main's checkout, which is where `init` has just put them.
   */
  async look({ fetch = true } = {}): Promise<MainState> {
    const local = await commitNamed(this.#worktree, this.#local);
    const fetched = (): Promise<string | undefined> => commitNamed(this.#worktree, this.#tracking);
    const tip = local ?? (await fetched());
    if (!tip) throw new BoardcastError('invalid', `there is no branch ${this.name}`);
    const settings = (await this.#committedAt(tip)) ?? (await this.#uncommitted());
    if (!settings.push) return { tip, settings };

    if (fetch) {
      const words = 'fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules';
      await this.#git([...words.split(' '), this.#remote, `+${this.#local}:${this.#tracking}`]);
    }
    const theirs = (await fetched()) ?? tip;
    const latest = (await this.#committedAt(theirs)) ?? settings;
    return { tip: theirs, settings: { ...latest, push: true } };
  }

  /** What would keep main's checkout from following a change of some files. */
  async obstacles(): Promise<(changed: string[]) => Obstacle | undefined> {
    const checkout = await this.#checkout();
    const reason = this.#unfinished(checkout);
    if (reason || !checkout) return () => (reason ? { reason } : undefined);
    const { root } = checkout;
    const [{ dirty }, listed] = await Promise.all([
      statusOf(root),
      askGit(root, ['ls-files', '-z']),
    ]);
    const [unclean, tracked] = [new Set(dirty.map(({ file }) => file)), new Set(fieldsOf(listed))];
    return (changed) => {
      // An ignored file is no change to git, but it would be overwritten all the same.
      const files = changed.filter(
        (file) => unclean.has(file) || (!tracked.has(file) && isFile(join(root, file))),
      );
      const reason = `uncommitted changes in ${root} are in the way; commit, stash or move them`;
      return files.length > 0 ? { reason, files } : undefined;
    };
  }

  /** Moves main from `tip` to what the ref names, which descends from it, or throws. */
  async advance({ tip, settings }: MainState, ref: string): Promise<void> {
    if (!settings.push) return this.#advanceLocal(tip, ref);
    // A branch that was set back would take a fast-forward, and with it what was taken off.
    if ((await this.look()).tip !== tip) throw new Error(`${this.name} has moved`);
    await this.#git(['push', '--quiet', '--no-follow-tags', this.#remote, `${ref}:${this.#local}`]);
  }

  /** Brings the local branch up to the remote's, unless it has commits of its own. */
  async follow(tip: string): Promise<void> {
    const local = await commitNamed(this.#worktree, this.#local);
    if (!local || local === tip) return;
    if ((await forkPoint(this.#worktree, local, tip)) !== local) {
      throw new Error(`it has commits that ${this.#remote} lacks`);
    }
    await this.#advanceLocal(local, tip);
  }

  async #advanceLocal(from: string, to: string): Promise<void> {
    const checkout = await this.#checkout();
    const unfinished = this.#unfinished(checkout);
    if (unfinished) throw new Error(unfinished);
    const local = await commitNamed(this.#worktree, this.#local);
    if ((local ?? from) !== from) throw new Error(`${this.name} has moved`);
    // One command moves the branch and its files, keeps what is uncommitted, or does nothing.
    const merge = 'merge --quiet --ff-only --no-autostash --no-overwrite-ignore --no-squash';
    await (checkout
      ? askGit(checkout.root, [...merge.split(' '), to], undefined, APART)
      : this.#git(['update-ref', '-m', 'boardcast land', this.#local, to, local ?? '']));
  }

  async #checkout(): Promise<Worktree | undefined> {
    const words = ['for-each-ref', '--format=%(worktreepath)', this.#local];
    const path = (await askGit(this.#worktree.root, words)).replace(/\n$/, '');
    const found = path ? nearestWorktree(path) : undefined;
    // Git goes on naming a worktree whose folder was deleted.
    return found?.root === throughLinks(path) ? found : undefined;
  }

  /** While main is being rebased it is checked out nowhere, and must not move either. */
  #unfinished(checkout: Worktree | undefined): string | undefined {
    const rebasing = worktreesOf(this.#worktree).find(({ gitFolder }) =>
      ['rebase-merge', 'rebase-apply'].some(
        (folder) => textOf(join(gitFolder, folder, 'head-name')) === this.#local,
      ),
    );
    if (rebasing) return `a rebase of ${this.name} is unfinished in ${rebasing.root}`;
    const isMerging = checkout && textOf(join(checkout.gitFolder, 'MERGE_HEAD'));
    return isMerging ? `a merge is unfinished in ${checkout.root}` : undefined;
  }

  async #committedAt(tip: string): Promise<LandSettings | undefined> {
    const show = ['cat-file', 'blob', `${tip}:${SHARED_FILE}`];
    const text = await askGit(this.#worktree.root, show).catch(() => '');
    return landSettingsIn(text, `${this.name}:${SHARED_FILE}`);
  }

  async #uncommitted(): Promise<LandSettings> {
    const checkout = await this.#checkout();
    const file = checkout && join(checkout.root, SHARED_FILE);
    return (file && landSettingsIn(textOf(file) ?? '', file)) || USUAL_LANDING;
  }

  #git(words: string[]): Promise<string> {
    return inTurn(() => askGit(this.#worktree.root, words, undefined, APART));
  }
}

function isFile(path: string): boolean {
  try {
    return !lstatSync(path).isDirectory();
  } catch {
    return false;
  }
}
