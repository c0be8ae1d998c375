import { existsSync } from 'node:fs';
import { join, basename, dirname, resolve } from 'node:path';
import { BoardcastClient } from '../../client/index.js';
import { check } from '../../protocol/check.js';
import { OPERATIONS } from '../../protocol/operations/index.js';
import { clip, oneLine } from '../../protocol/text.js';
import { gitOrNothing } from '../git.js';
import { shortHash } from '../identity.js';
import { currentLauncher } from '../launcher.js';
import { localFileOf, settingsOf, SHARED_FILE } from '../settings.js';
import { throughLinks, type Worktree } from '../worktree.js';
import { type Change, editOf } from './changes.js';
import { CLIENT_NAMES, type ClientName, CLIENTS, clientsFoundAt } from './clients.js';
import { addGuard, gitHookAt, removeGuard } from './git-hook.js';
import { editJson } from './wiring.js';

export interface InitOptions {
  client?: ClientName[];
  project?: string;
  url?: string;
  strict?: boolean;
}

export interface Plan {
  changes: Change[];
  remarks: string[];
  /** What can't be done, and how to do it by hand. */
  failure?: string[];
}

export function planWiring(worktree: Worktree, options: InitOptions): Plan {
  const { root } = worktree;
  const launcher = currentLauncher();
  const names = options.client ?? clientsFoundAt(root);
  const settings = settingsOf(worktree);
  const { project } = check(OPERATIONS['blackboard/get'].input, {
    project:
      options.project ?? settings.project ?? (process.env.BOARDCAST_PROJECT || projectNameOf(root)),
  });
  const url = options.url && new BoardcastClient({ url: options.url }).url;
  const hook = gitHookAt(root);
  const changes = [
    ...settingsChange(join(root, SHARED_FILE), {
      project,
      strict: options.strict ?? settings.strict,
    }),
    ...settingsChange(localFileOf(worktree), { url }),
    ...names
      .flatMap((name) => CLIENTS[name].wirings)
      .flatMap((wiring) => editOf(join(root, wiring.file), (text) => wiring.add(text, launcher))),
    ...(hook.isShared ? [] : addGuard(hook, launcher)),
  ];

  const failure = [
    `boardcast: the guard is NOT installed: all your repositories share ${hook.script}.`,
    'Add `boardcast guard || exit $?` to it, or give this one a core.hooksPath of its own.',
  ];
  const remarks = [
    `Project ${project}; clients: ${names.join(', ') || 'none found (name them with --client)'}.`,
    hook.relativePath &&
      `core.hooksPath is relative, so the guard runs only in worktrees that have ${hook.relativePath}.`,
    launcher.length > 1
      ? 'boardcast is not on the PATH, so these files name it by a path of this machine.'
      : undefined,
    'Commit these files so that every worktree has them, then run `boardcast doctor`.',
  ];
  return {
    changes,
    remarks: remarks.filter((remark) => remark !== undefined),
    ...(hook.isShared && { failure }),
  };
}

export function planRemoval(worktree: Worktree, { client }: InitOptions): Plan {
  const { root } = worktree;
  const changes = (client ?? CLIENT_NAMES)
    .flatMap((name) => CLIENTS[name].wirings)
    .flatMap((wiring) => editOf(join(root, wiring.file), (text) => wiring.remove(text)));
  if (client) return { changes, remarks: [] };
  const settings = [join(root, SHARED_FILE), localFileOf(worktree)].flatMap((file) =>
    editOf(file, () => ''),
  );
  const hook = gitHookAt(root);
  const guard = hook.isShared ? [] : removeGuard(hook);
  return { changes: [...changes, ...guard, ...settings], remarks: [] };
}

function settingsChange(file: string, settings: Record<string, unknown>): Change[] {
  return editOf(file, (text) =>
    editJson(text, (document) => {
      for (const [name, value] of Object.entries(settings)) {
        if (value !== undefined) document.set([name], value);
      }
    }),
  );
}

const REMOTE = /^(?:[a-z+]+:\/\/[^/]+|[^/]{2,}:(?!\/\/))\/*(.+)$/i;
const LONGEST_CHAIN = 8;

/**
 * The same for every clone, even before the settings file is committed: `owner/name` of the origin,
 * or else the name of the local repository that the clones lead back to.
 */
export function projectNameOf(folder: string, hops = 0): string {
  const ask = (...words: string[]): string | undefined =>
    existsSync(folder) ? gitOrNothing(words, folder) : undefined;
  const gitFolder = throughLinks(resolve(folder, ask('rev-parse', '--git-common-dir') ?? '.'));
  const home = basename(gitFolder) === '.git' ? dirname(gitFolder) : gitFolder;
  const origin = ask('remote', 'get-url', 'origin');
  if (!origin || hops === LONGEST_CHAIN) return `${tidy(basename(home))}-${shortHash(home)}`;

  const [, remotePath] = REMOTE.exec(origin) ?? [];
  if (remotePath) return tidy(remotePath);
  return projectNameOf(resolve(home, origin.replace(/^file:\/\//, '')), hops + 1);
}

function tidy(path: string): string {
  return clip(oneLine(path.replace(/(\.git)?\/*$/, '').toLowerCase()), 60);
}
