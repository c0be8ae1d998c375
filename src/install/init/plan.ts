// Works out all that `init` changes, before any of it is done.
import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { BoardcastClient } from '../../client/index.js';
import { getOrCreate, unique } from '../../common/collections.js';
import { check } from '../../protocol/check.js';
import { OPERATIONS } from '../../protocol/operations/index.js';
import { isLoopback } from '../../protocol/routes.js';
import { clip, oneLine } from '../../protocol/text.js';
import type { CodingClient } from '../clients/client.js';
import { CLIENTS, clientsFoundAt } from '../clients/index.js';
import { fieldsOf, gitOrNothing, literally } from '../../git/run.js';
import {
  SHARED_FILE,
  throughLinks,
  within,
  type Worktree,
  worktreesOf,
} from '../../git/worktree.js';
import { boardOf, shortHash } from '../../hook/identity.js';
import { type GitHook, gitHookAt, isGenerated, mentionsGuard } from '../../hook/pre-commit.js';
import { currentLauncher, type Launcher } from '../../hook/programs.js';
import { localFileOf, type RepositorySettings, settingsOf } from '../../hook/settings.js';
import { type Change, editOf, type FileEdit } from './changes.js';
import { addGuard, removeGuard } from './git-hook.js';
import { guardCommand, hookManagerAt } from './hook-managers.js';
import { editJson } from './json-document.js';
import { hooksWiring, serverWiring, settingEdit } from './wiring.js';

export interface InitOptions {
  client?: CodingClient[];
  project?: string;
  url?: string;
  strict?: boolean;
  wakings?: number;
  approve?: boolean;
  local?: boolean;
  check?: string;
  setup?: string;
  checkTimeout?: number;
  copy?: string[];
  approvals?: number;
  push?: boolean;
}

export interface Plan {
  changes: Change[];
  remarks: string[];
  /** What can't be done, and how to do it by hand. */
  failure?: string[];
}

const OWN_EXCLUSIONS = /# >>> boardcast\n([^]*?)# <<< boardcast\n/;
const REMOTE = /^(?:[a-z+]+:\/\/[^/]+|[^/]{2,}:(?!\/\/))\/*(.+)$/i;
const LONGEST_CHAIN = 8;

export function planWiring(worktree: Worktree, options: InitOptions): Plan {
  const { root } = worktree;
  const launcher = currentLauncher();
  const clients = options.client ?? clientsFoundAt(root);
  const settings = settingsOf(worktree);
  const { project } = check(OPERATIONS['blackboard/get'].input, {
    project:
      options.project ?? settings.project ?? (process.env.BOARDCAST_PROJECT || projectNameOf(root)),
  });
  const { url } = new BoardcastClient({ url: boardOf(worktree, { url: options.url }).url });
  const edits = clients.flatMap((client) => editsOf(client, options));
  const guard = planGuard(gitHookAt(root), launcher, options);
  // What is not committed reaches no other worktree by itself.
  const roots = options.local ? liveRoots(worktree) : [root];
  const shared = {
    project,
    strict: options.strict ?? settings.strict,
    server: serverOf(url, settings, options),
    land: landingOf(settings, options),
  };
  const changes = [
    ...roots.flatMap((each) => settingsChange(join(each, SHARED_FILE), shared)),
    ...settingsChange(localFileOf(worktree), { url: options.url && url, wakings: options.wakings }),
    ...roots.flatMap((each) => applied(each, edits, (edit, text) => edit.add(text, launcher))),
    ...guard.changes,
  ];

  const names = clients.map(({ name }) => name).join(', ');
  const remarks = [
    `Project ${project}; clients: ${names || 'none found (name them with --client)'}.`,
    ...guard.remarks,
    ...clients.flatMap(({ name, advice }) => (advice ? `${name}: ${advice}` : [])),
    clients.length > 0 &&
      !options.approve &&
      "Nobody's permissions were widened, so a client may ask before it calls a tool of the board. For agents that run unattended, run `boardcast init --approve`.",
    !!shared.land && 'Work lands by the settings that are committed on main, once it has any.',
    launcher.length > 1 &&
      'boardcast is not on the PATH, so these files name it by a path of this machine.',
    options.local
      ? 'Nothing needs committing. Run this again after you add a worktree, then `boardcast doctor`.'
      : 'Commit these files so that every worktree has them, start an agent or `boardcast serve`, and run `boardcast doctor`.',
  ].filter((remark) => remark !== false);
  const plan = { changes, remarks, failure: guard.failure };
  const isLocal = (name: string): boolean =>
    options.local || clients.some(({ hooks }) => hooks.localFile === name);
  return keptOutOfGit(worktree, plan, isLocal);
}

export function planRemoval(worktree: Worktree, { client, local }: InitOptions): Plan {
  const edits = (client ?? CLIENTS).flatMap((each) =>
    [false, true].flatMap((isLocal) => editsOf(each, { approve: true, local: isLocal })),
  );
  const roots = local ? liveRoots(worktree) : [worktree.root];
  const inRoots = (root: string): Change[] => {
    const manager = client ? undefined : hookManagerAt(root);
    const all = [edits, manager?.edit ?? [], manager?.others ?? []].flat();
    const settings = client ? [] : editOf(join(root, SHARED_FILE), () => '');
    const changes = [...applied(root, all, (edit, text) => edit.remove(text)), ...settings];
    return local ? changes.filter(({ file }) => !isTracked(root, file)) : changes;
  };
  const changes = roots.flatMap(inRoots);
  if (client) {
    const isShared = (other: CodingClient): boolean =>
      !client.includes(other) && client.some(({ hooks }) => hooks === other.hooks);
    const remarks = CLIENTS.filter(isShared).map(
      ({ name }) => `${name} reads the same files, so it is not wired either.`,
    );
    return { changes, remarks };
  }
  const hook = gitHookAt(worktree.root);
  changes.push(
    ...(hook.isShared ? [] : removeGuard(hook)),
    ...editOf(localFileOf(worktree), () => ''),
    ...editOf(exclusionsOf(worktree), (text) => text.replace(OWN_EXCLUSIONS, '')),
  );
  return { changes, remarks: [] };
}

/** Nothing unless a flag changes it. */
function landingOf({ land }: RepositorySettings, options: InitOptions): RepositorySettings['land'] {
  const { check, setup, approvals, push, copy, checkTimeout } = options;
  const timeoutSeconds = checkTimeout ? checkTimeout / 1_000 : undefined;
  const given = Object.entries({ check, setup, approvals, push, timeoutSeconds, copy }).filter(
    ([, value]) => value !== undefined,
  );
  return given.length > 0 ? { ...land, ...Object.fromEntries(given) } : undefined;
}

/** What other clones are told of the server: `null` if there is nothing to tell. */
function serverOf(url: string, settings: RepositorySettings, options: InitOptions): string | null {
  const { server, url: before } = settings;
  // A clone that reaches it by another address, such as a tunnel's, doesn't speak for the others.
  if (server !== undefined && !(options.url && server === before)) return server;
  const isChosen = (options.url ?? before) !== undefined || !isLoopback(new URL(url).hostname);
  return isChosen && url !== new BoardcastClient().url ? url : null;
}

function editsOf(client: CodingClient, { approve, local }: InitOptions): FileEdit[] {
  const { file, localFile = file } = client.hooks;
  const placed = (usual: string): string => (local && usual === file ? localFile : usual);
  const approvals = approve ? (client.approvals ?? []) : [];
  return [
    serverWiring(client, approve),
    hooksWiring(client, placed(file)),
    ...approvals.map((setting) => settingEdit({ ...setting, file: placed(setting.file) })),
  ];
}

/** Several edits may meet in one file. */
function applied(
  root: string,
  edits: FileEdit[],
  apply: (edit: FileEdit, text: string) => string,
): Change[] {
  const byFile = new Map<string, FileEdit[]>();
  for (const edit of edits) getOrCreate(byFile, edit.file, () => []).push(edit);
  return [...byFile].flatMap(([file, each]) =>
    editOf(join(root, file), (before) => each.reduce((text, edit) => apply(edit, text), before)),
  );
}

function planGuard(hook: GitHook, launcher: Launcher, { local }: InitOptions): Plan {
  if (hook.isShared) {
    const failure = [
      `boardcast: the guard is NOT installed: all your repositories share ${hook.script}.`,
      'Add `boardcast guard || exit $?` to it, or give this one a core.hooksPath of its own.',
    ];
    return { changes: [], remarks: [], failure };
  }
  const { root, relativePath } = hook;
  const manager = hookManagerAt(root, local);
  const file = manager && join(root, manager.file);
  const edit = file && !(local && isTracked(root, file)) ? manager.edit : undefined;
  const changes = [
    ...(edit ? editOf(join(root, edit.file), (text) => edit.add(text, launcher)) : []),
    ...applied(root, (edit && manager?.others) ?? [], (other, text) => other.remove(text)),
    // Until the manager has written its own hook, or where that won't read the settings again.
    ...(edit && isGenerated(hook) ? removeGuard(hook) : addGuard(hook, launcher)),
  ];
  const remarks = [
    relativePath &&
      `core.hooksPath is relative, so the guard runs only in worktrees that have ${relativePath}.`,
    file &&
      !edit &&
      !mentionsGuard(file) &&
      `${manager.name} will erase the guard, unless you add this to the pre-commit hook in ${manager.file}: ${guardCommand(launcher)}`,
  ];
  return { changes, remarks: remarks.flatMap((remark) => remark || []) };
}

/** Of the local files, leaves alone each that git tracks, and has git ignore the others. */
function keptOutOfGit(worktree: Worktree, plan: Plan, isLocal: (name: string) => boolean): Plan {
  const roots = liveRoots(worktree).sort((one, other) => other.length - one.length);
  const [ignored, skipped] = [new Set<string>(), new Set<string>()];
  const changes = plan.changes.filter(({ file }) => {
    const root = roots.find((each) => within(each, file));
    const name = root && within(root, file);
    if (!root || !name || !isLocal(name) || within(worktree.commonFolder, file)) return true;
    const isKept = !isTracked(root, file);
    (isKept ? ignored : skipped).add(name);
    return isKept;
  });
  const exclusions =
    ignored.size === 0
      ? []
      : editOf(exclusionsOf(worktree), (text) => {
          const earlier = OWN_EXCLUSIONS.exec(text)?.[1]?.split(/(?<=\n)/) ?? [];
          const lines = unique([...earlier, ...[...ignored].map((name) => `/${name}\n`)]);
          const rest = text.replace(OWN_EXCLUSIONS, '').replace(/[^\n]$/, '$&\n');
          return `${rest}# >>> boardcast\n${lines.join('')}# <<< boardcast\n`;
        });
  const left = [...skipped].map(
    (name) => `${name} is NOT wired: git tracks it, and nothing else can take its place.`,
  );
  return { ...plan, changes: [...changes, ...exclusions], remarks: [...left, ...plan.remarks] };
}

function isTracked(root: string, file: string): boolean {
  return fieldsOf(gitOrNothing(['ls-files', '-z', '--', literally(file)], root) ?? '').length > 0;
}

function exclusionsOf({ commonFolder }: Worktree): string {
  return join(commonFolder, 'info/exclude');
}

function liveRoots(worktree: Worktree): string[] {
  return unique([worktree, ...worktreesOf(worktree)].map(({ root }) => root)).filter(existsSync);
}

function settingsChange(file: string, settings: Record<string, unknown>): Change[] {
  return editOf(file, (text) =>
    editJson(text, (document) => {
      for (const [name, value] of Object.entries(settings)) {
        if (value === null) document.remove([name]);
        else if (value !== undefined) document.set([name], value);
      }
    }),
  );
}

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
