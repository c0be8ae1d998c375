// A worktree has only what is committed, and the files of `init` may not be yet. So a client's wiring
// is lent to it for one run, out of git's sight: committed there, it would collide with the user's.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { askGit, fieldsOf, literally } from '../git/run.js';
import { textOf, throughLinks, within, type Worktree } from '../git/worktree.js';
import { currentLauncher } from '../hook/programs.js';
import type { CodingClient, Setting } from '../install/clients/client.js';
import { deleting, writing } from '../install/init/changes.js';
import { hooksWiring, serverWiring, settingEdit } from '../install/init/wiring.js';
import { shellWord } from '../protocol/text.js';

/** By file. It is kept on disk, since the crew may be killed before it takes them back. */
type Loans = Record<string, { before: string | undefined; lent: string }>;

/** Gives the variables with which git overlooks the lent files. */
export async function lendWiring(
  worktree: Worktree,
  client: CodingClient,
  settings: Setting[],
): Promise<NodeJS.ProcessEnv> {
  const { root, gitFolder } = worktree;
  const lacking = [serverWiring(client), hooksWiring(client)].filter(
    (wiring) => !wiring.launcherIn(exactly(root, wiring.file) ?? ''),
  );
  const loans: Loans = {};
  for (const edit of [...lacking, ...settings.map(settingEdit)]) {
    // A link may lead to a file that is not this worktree's to change.
    if (!within(root, throughLinks(join(root, edit.file)))) continue;
    const before = exactly(root, edit.file);
    const lent = edit.add(loans[edit.file]?.lent ?? before ?? '', currentLauncher());
    if (lent !== before) loans[edit.file] = { before, lent };
  }
  const files = Object.keys(loans);
  if (files.length === 0) return {};

  writeFileSync(recordOf(worktree), JSON.stringify(loans));
  await markTracked(root, files, '--skip-worktree');
  for (const [file, { lent }] of Object.entries(loans)) writing(join(root, file), lent).make();
  const excludes = join(gitFolder, 'boardcast-excludes');
  const lines = [await usersExcludes(root), ...files.map((file) => `/${file}`)];
  writeFileSync(excludes, `${lines.join('\n')}\n`);
  const setting = shellWord(`core.excludesFile=${excludes}`).replace(/^[^'].*/s, "'$&'");
  return { GIT_CONFIG_PARAMETERS: `${process.env.GIT_CONFIG_PARAMETERS ?? ''} ${setting}`.trim() };
}

/** A file that the agent has changed is its work, and stays. */
export async function takeWiringBack(worktree: Worktree): Promise<void> {
  const { root } = worktree;
  const record = textOf(recordOf(worktree));
  if (!record) return;
  const loans = JSON.parse(record) as Loans;
  for (const [file, { before, lent }] of Object.entries(loans)) {
    const path = join(root, file);
    if (exactly(root, file) !== lent) continue;
    (before === undefined ? deleting(path) : writing(path, before)).make();
  }
  await markTracked(root, Object.keys(loans), '--no-skip-worktree');
  rmSync(recordOf(worktree));
}

async function markTracked(root: string, files: string[], flag: string): Promise<void> {
  const tracked = fieldsOf(await askGit(root, ['ls-files', '-z', '--', ...files.map(literally)]));
  if (tracked.length > 0) await askGit(root, ['update-index', flag, '--', ...tracked]);
}

/** Git reads one such file, so ours must have the user's in it. */
async function usersExcludes(root: string): Promise<string> {
  const usual = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git/ignore');
  const words = ['config', '--type=path', '--default', usual, 'core.excludesFile'];
  return textOf((await askGit(root, words)).trim()) ?? '';
}

function exactly(root: string, file: string): string | undefined {
  return existsSync(join(root, file)) ? readFileSync(join(root, file), 'utf8') : undefined;
}

function recordOf({ gitFolder }: Worktree): string {
  return join(gitFolder, 'boardcast-lent.json');
}
