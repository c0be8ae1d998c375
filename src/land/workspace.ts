// The worktree in which commits are checked.
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { askGit, fieldsOf, withoutCallersGit } from '../git/run.js';
import {
  LANDING_FOLDER,
  nearestWorktree,
  textOf,
  type Worktree,
  worktreesOf,
} from '../git/worktree.js';
import { cloneName, defaultDataFolder } from '../hook/identity.js';
import type { LandSettings } from '../hook/settings.js';
import { runShell } from './command.js';
import { hasEnded, THIS_PROCESS } from './lock.js';

export interface Failure {
  /** Such as "the check exited with 1". */
  what: string;
  output: string;
}

/** A post-checkout hook is for people's checkouts, and may be the candidate's own code. */
const NO_HOOKS = ['-c', 'core.hooksPath=/dev/null'];
export const CANNOT_RUN = [126, 127];

/** Outside `.git`, where test runners refuse to look, and outside the checkout, where they would. */
export function worktreesFolder(worktree: Worktree): string {
  return join(defaultDataFolder(), 'worktrees', cloneName(worktree).replace('@', '-'));
}

/** Copies those ignored files that the patterns name, such as `.env`, from the clone's first checkout. */
export async function copyIgnored(
  worktree: Worktree,
  folder: string,
  patterns: string[],
): Promise<void> {
  if (patterns.length === 0) return;
  const [{ root } = worktree] = worktreesOf(worktree);
  const words = 'ls-files -z --others --ignored --exclude-standard --'.split(' ');
  for (const file of fieldsOf(await askGit(root, [...words, ...patterns]))) {
    cpSync(join(root, file), join(folder, file), { recursive: true, verbatimSymlinks: true });
  }
}

export class Workspace {
  readonly #worktree: Worktree;
  readonly #folder: string;

  /**
   * Call it only under the queue's lock. A worker that lost the lock may still be running, as after
   * Ctrl-Z, so a folder is used again only when its last user has left it or died.
   */
  constructor(worktree: Worktree) {
    this.#worktree = worktree;
    const parent = worktreesFolder(worktree);
    mkdirSync(parent, { recursive: true, mode: 0o700 });
    const folderAt = (place: number): string => join(parent, `${LANDING_FOLDER}${place}`);
    let place = 1;
    while (isInUse(folderAt(place))) place += 1;
    this.#folder = folderAt(place);
    writeFileSync(userFileOf(this.#folder), THIS_PROCESS);
  }

  /** Runs the setup and the check on exactly this commit. Nothing if they pass. */
  async check(
    commit: string,
    { setup, check, timeoutSeconds, copy }: LandSettings,
    signal: AbortSignal,
  ): Promise<Failure | undefined> {
    const cwd = this.#folder;
    await this.#checkOut(commit).catch(() => this.#makeAnew(commit));
    await copyIgnored(this.#worktree, cwd, copy);
    // The check is anybody's code, and has no business on the board.
    const env = { ...withoutCallersGit(), BOARDCAST_TOKEN: undefined };
    for (const [name, line] of Object.entries({ setup, check })) {
      if (line === undefined) continue;
      const timeoutMs = timeoutSeconds * 1_000;
      const { exitCode, timedOut, output } = await runShell(line, { cwd, env, timeoutMs, signal });
      signal.throwIfAborted();
      if (exitCode === 0 && !timedOut) continue;
      const how = timedOut
        ? `did not end within ${timeoutSeconds} s`
        : `${CANNOT_RUN.includes(exitCode) ? 'could not be run' : 'failed'} (exit ${exitCode})`;
      return { what: `the ${name} ${how}`, output };
    }
    return undefined;
  }

  leave(): void {
    rmSync(userFileOf(this.#folder), { force: true });
  }

  /** Ignored files go too: what an earlier commit built must not make this one pass. */
  async #checkOut(commit: string): Promise<void> {
    const folder = this.#folder;
    const found = existsSync(join(folder, '.git')) ? nearestWorktree(folder) : undefined;
    if (found?.commonFolder !== this.#worktree.commonFolder) throw new Error('no worktree');
    await askGit(folder, [...NO_HOOKS, 'checkout', '--quiet', '--force', '--detach', commit]);
    await askGit(folder, ['clean', '-ffdxq']);
  }

  async #makeAnew(commit: string): Promise<void> {
    rmSync(this.#folder, { recursive: true, force: true });
    // Twice, for a worktree that a killed `worktree add` left locked.
    const add = 'worktree add --quiet --force --force --detach'.split(' ');
    await askGit(this.#worktree.root, [...NO_HOOKS, ...add, this.#folder, commit]);
  }
}

function userFileOf(folder: string): string {
  return `${folder}.user`;
}

function isInUse(folder: string): boolean {
  const user = textOf(userFileOf(folder));
  return !!user && !hasEnded(user);
}
