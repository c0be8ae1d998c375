import { join, sep } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { BoardcastClient } from '../../../client/index.js';
import { check } from '../../../protocol/check.js';
import { OPERATIONS } from '../../../protocol/operations/index.js';
import { EXIT } from '../../exit-codes.js';
import { note, print } from '../../output.js';
import { localFileOf, settingsOf, SHARED_FILE } from '../../repository-settings.js';
import type { Worktree } from '../../worktree.js';
import { currentWorktree } from '../git.js';
import { currentLauncher } from '../launcher.js';
import { type Change, editOf } from './changes.js';
import { CLIENT_NAMES, type ClientName, CLIENTS, clientsFoundAt } from './clients.js';
import { addGuard, gitHookAt, removeGuard } from './git-hook.js';
import { projectNameOf } from './project-name.js';
import { editJson } from './wiring.js';

interface Options {
  client?: ClientName[];
  project?: string;
  url?: string;
  strict?: boolean;
  dryRun?: true;
  remove?: true;
}

interface Plan {
  changes: Change[];
  remarks: string[];
}

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .description("Wire this repository's coding agents to the board, and install the git guard")
    .option(
      '--client <names...>',
      `${CLIENT_NAMES.join(', ')} or all (default: those found)`,
      clients,
    )
    .option('--project <name>', "The board (default: named after the repository's origin)")
    .option('--url <url>', 'A server other than the local one, for this clone')
    .option('--strict', 'Stop edits and commits while the board cannot be asked')
    .option('--no-strict', 'Let them through with a warning, as at first')
    .option('--dry-run', 'Say what would change, and change nothing')
    .option('--remove', 'Take all of it out again, or only that of the clients named')
    .action(init);
}

function clients(text: string, earlier: ClientName[] = []): ClientName[] {
  const named = text.split(',').flatMap((word) => {
    const name = word.trim().replace(/-(code|cli)$/, '');
    const known = CLIENT_NAMES.filter((each) => each === name || name === 'all');
    if (known.length > 0) return known;
    throw new InvalidArgumentError(`The clients are ${CLIENT_NAMES.join(', ')}.`);
  });
  return [...new Set([...earlier, ...named])];
}

async function init(options: Options): Promise<void> {
  const worktree = currentWorktree();
  const { changes, remarks } = (options.remove ? planRemoval : planWiring)(worktree, options);
  for (const change of changes) {
    if (!options.dryRun) change.make();
    const done = options.dryRun ? `would ${change.verb}` : `${change.verb}d`;
    await print([`${done} ${change.file.replace(worktree.root + sep, '')}`]);
  }
  await print([...(changes.length === 0 ? ['Nothing to change.'] : []), ...remarks]);
}

function planWiring(worktree: Worktree, options: Options): Plan {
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

  if (hook.isShared) {
    note(
      `boardcast: the guard is NOT installed: all your repositories share ${hook.script}.`,
      'Add `boardcast guard || exit $?` to it, or give this one a core.hooksPath of its own.',
    );
    process.exitCode = EXIT.failed;
  }
  const remarks = [
    `Project ${project}; clients: ${names.join(', ') || 'none found (name them with --client)'}.`,
    hook.relativePath &&
      `core.hooksPath is relative, so the guard runs only in worktrees that have ${hook.relativePath}.`,
    launcher.length > 1
      ? 'boardcast is not on the PATH, so these files name it by a path of this machine.'
      : undefined,
    'Commit these files so that every worktree has them, then run `boardcast doctor`.',
  ];
  return { changes, remarks: remarks.filter((remark) => remark !== undefined) };
}

function planRemoval(worktree: Worktree, { client }: Options): Plan {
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
