import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { BoardcastClient } from '../../client/index.js';
import { messageOf } from '../../protocol/errors.js';
import { clip } from '../../protocol/text.js';
import { git, gitOrNothing } from '../git.js';
import { type GitHook, gitHookAt, mentionsGuard } from '../init/git-hook.js';
import { isExecutable } from '../launcher.js';
import { failure, type Finding, ok, warning } from './doctor.js';

const TRIAL_SECONDS = 30;

/** Claims a made-up file under another name, and sees whether the real hook refuses to commit it. */
export async function checkGuard(root: string, client?: BoardcastClient): Promise<Finding> {
  const wontRun = `The guard will NOT run in ${root}`;
  try {
    const hook = gitHookAt(root);
    const obstacle = obstacleTo(hook);
    if (obstacle) return failure(`${wontRun}: ${obstacle}`, mendFor(hook));
    if (!client) return warning(`The guard in ${root} was not tried`, 'It needs the server.');

    const file = `.boardcast-doctor-${randomUUID().slice(0, 8)}`;
    const agent = `${client.agent}-doctor`;
    const trial = { agent, files: [file], intent: 'Trying the guard', ttlSeconds: TRIAL_SECONDS };
    const { claim } = await client.call('claims/acquire', trial);
    try {
      const { isRefused, said } = runWithStaged(file, hook, root);
      if (isRefused && said.includes(claim.id))
        return ok(`The guard refuses a claimed file in ${root}`);
      return failure(
        `The guard does NOT stop a claimed file in ${root}: ${clip(said, 300) || 'it said nothing'}`,
        `Run \`boardcast init\` there; see that ${hook.script} reaches the guard, and that both use one server and project.`,
      );
    } finally {
      await client.call('claims/release', { agent, claim: claim.id });
    }
  } catch (error) {
    const mend = 'The trial needs git, and a token that may write, also as YOUR-NAME-doctor.';
    return failure(`The guard in ${root} could not be tried: ${messageOf(error)}`, mend);
  }
}

/** A hook without the guard is never run: it might format or test the whole repository. */
function obstacleTo(hook: GitHook): string | undefined {
  if (!existsSync(hook.entry)) return `there is no ${hook.entry}`;
  if (!mentionsGuard(hook)) return `${hook.script} does not call it`;
  return isExecutable(hook.entry) ? undefined : `${hook.entry} is not executable`;
}

function mendFor({ isShared, relativePath, script }: GitHook): string {
  if (isShared) return `Add \`boardcast guard || exit $?\` to ${script}.`;
  if (!relativePath) return 'Run `boardcast init`.';
  return `core.hooksPath is relative, so each worktree needs its own ${relativePath}: install your hooks and run \`boardcast init\` there, or make the path absolute.`;
}

/** Stages the file in an index of its own, so that the user's is not touched. */
function runWithStaged(
  file: string,
  { entry }: GitHook,
  cwd: string,
): { isRefused: boolean; said: string } {
  const folder = mkdtempSync(join(tmpdir(), 'boardcast-doctor-'));
  try {
    const options = { cwd, env: { ...process.env, GIT_INDEX_FILE: join(folder, 'index') } };
    git(['read-tree', gitOrNothing(['rev-parse', '--verify', 'HEAD'], cwd) ?? '--empty'], options);
    const blob = git(['hash-object', '--stdin'], { cwd, input: '' });
    git(['update-index', '--add', '--cacheinfo', `100644,${blob},${file}`], options);
    const { status, output } = spawnSync('sh', ['-c', '"$0"', entry], {
      ...options,
      encoding: 'utf8',
      timeout: TRIAL_SECONDS * 1_000,
    });
    return { isRefused: status !== 0, said: (output ?? []).join('').trim() };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
