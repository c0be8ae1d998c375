import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { BoardcastClient } from '../../client/index.js';
import { messageOf } from '../../protocol/errors.js';
import { clip, oneLine } from '../../protocol/text.js';
import { release } from '../../hook/board.js';
import { git, gitOrNothing } from '../../git/run.js';
import {
  type GitHook,
  gitHookAt,
  guardObstacle,
  isGenerated,
  mentionsGuard,
} from '../../hook/pre-commit.js';
import { hasRenamedHook } from '../init/git-hook.js';
import { guardCommand, hookManagerAt } from '../init/hook-managers.js';
import { currentLauncher, canStart } from '../../hook/programs.js';
import { failure, type Finding, ok, warning } from './finding.js';

export const TRIAL_SECONDS = 30;

/** A made-up file, and the claim by which somebody else holds it. */
export interface Trial {
  file: string;
  claim: string;
}

export class Trials {
  /** Why the board refused one. */
  fault: string | undefined;
  readonly #client: BoardcastClient | undefined;
  readonly #agent: string;
  readonly #file = `.boardcast-doctor-${randomUUID().slice(0, 8)}`;
  #claim: string | undefined;

  constructor(client: BoardcastClient | undefined) {
    this.#client = client;
    this.#agent = `${client?.agent}-doctor`;
  }

  /** Takes the claim, or renews it. */
  async begin(): Promise<Trial | undefined> {
    const input = { agent: this.#agent, files: [this.#file], intent: 'Trying the guard' };
    try {
      const answer = await this.#client?.call('claims/acquire', {
        ...input,
        ttlSeconds: TRIAL_SECONDS,
      });
      this.#claim = answer?.claim.id;
      return answer && { file: this.#file, claim: answer.claim.id };
    } catch (error) {
      this.fault = messageOf(error);
      return undefined;
    }
  }

  async end(): Promise<void> {
    if (this.#client && this.#claim) await release(this.#client, this.#agent, this.#claim);
  }
}

/** Sees whether the real hook refuses to commit the trial's file. */
export function checkGuard(root: string, trial: Trial | undefined): Finding[] {
  try {
    const hook = gitHookAt(root);
    // A hook without the guard is never run: it might format or test the whole repository.
    const obstacle = guardObstacle(hook);
    if (obstacle) return [failure(`The guard will NOT run in ${root}: ${obstacle}`, mendFor(hook))];
    const fault = managerFault(root);
    if (fault) return [failure(fault, 'Run `boardcast init` there, or correct the file.')];
    if (!trial) return [warning(`The guard in ${root} was not tried`, 'It needs the server.')];

    const { isRefused, said } = runWithStaged(trial.file, hook);
    if (isRefused && said.includes(trial.claim)) {
      return [ok(`The guard refuses a claimed file in ${root}`), ...risksTo(hook)];
    }
    const what = `The guard does NOT stop a claimed file in ${root}: ${clip(said, 300) || 'it said nothing'}`;
    const mend = `Run \`boardcast init\` there; see that ${hook.script} reaches the guard, and that both use one server and project.`;
    return [failure(what, mend)];
  } catch (error) {
    return [
      failure(`The guard in ${root} could not be tried: ${messageOf(error)}`, 'It needs git.'),
    ];
  }
}

/** The trial runs the guard without its manager, so that is asked whether it would get so far. */
function managerFault(cwd: string): string | undefined {
  const { name = '', validation } = hookManagerAt(cwd) ?? {};
  if (!validation || !canStart(name)) return undefined;
  const options = { cwd, encoding: 'utf8', timeout: TRIAL_SECONDS * 1_000 } as const;
  const { status, output } = spawnSync(name, validation, options);
  if (status === 0) return undefined;
  const said = clip(oneLine((output ?? []).join('')), 400);
  return `Every commit fails in ${cwd}, since ${name} refuses its settings: ${said}`;
}

function risksTo(hook: GitHook): Finding[] {
  const manager = hookManagerAt(hook.root);
  const risks = [
    manager &&
      !mentionsGuard(join(hook.root, manager.file)) &&
      `${manager.name} will erase the guard, which is not in ${join(hook.root, manager.file)}`,
    manager?.others?.some(({ file }) => mentionsGuard(join(hook.root, file))) &&
      `${manager.name} reads one local file, and the guard's may hide ${manager.file}`,
    hasRenamedHook(hook) &&
      `Your own hook in ${hook.root} runs under another name, and may not work`,
  ];
  return risks.flatMap((risk) => (risk ? warning(risk, 'Run `boardcast init` there.') : []));
}

function mendFor({ isShared, relativePath, script }: GitHook): string {
  if (isShared) return `Add \`boardcast guard || exit $?\` to ${script}.`;
  if (!relativePath) return 'Run `boardcast init`.';
  return `core.hooksPath is relative, so each worktree needs its own ${relativePath}: install your hooks and run \`boardcast init\` there, or make the path absolute.`;
}

/** Stages the file in an index of its own, so that the user's is not touched. */
function runWithStaged(file: string, hook: GitHook): { isRefused: boolean; said: string } {
  const cwd = hook.root;
  // A manager would run its other jobs too, and may stash the user's work to do so.
  const isManaged = isGenerated(hook) && !mentionsGuard(hook.script);
  const script = isManaged ? guardCommand(currentLauncher()) : '"$0"';
  const folder = mkdtempSync(join(tmpdir(), 'boardcast-doctor-'));
  try {
    const options = { cwd, env: { ...process.env, GIT_INDEX_FILE: join(folder, 'index') } };
    git(['read-tree', gitOrNothing(['rev-parse', '--verify', 'HEAD'], cwd) ?? '--empty'], options);
    const blob = git(['hash-object', '--stdin'], { cwd, input: '' });
    git(['update-index', '--add', '--cacheinfo', `100644,${blob},${file}`], options);
    const { status, output } = spawnSync('sh', ['-c', script, hook.entry], {
      ...options,
      encoding: 'utf8',
      timeout: TRIAL_SECONDS * 1_000,
    });
    return { isRefused: status !== 0, said: (output ?? []).join('').trim() };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
