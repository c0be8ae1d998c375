import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import type { BoardcastClient } from '../../client/index.js';
import { asRefusal, messageOf } from '../../protocol/errors.js';
import { someOf } from '../../protocol/text.js';
import { withTextOf } from '../init/changes.js';
import { CLIENT_NAMES, type ClientName, CLIENTS, clientsFoundAt } from '../init/clients.js';
import type { Wiring } from '../init/wiring.js';
import { canStart } from '../launcher.js';
import { describeServer, isOutdated, serverVersion, UPGRADE_ADVICE } from '../server-version.js';
import { settingsOf, SHARED_FILE } from '../settings.js';
import { rootsOf, type Worktree, worktreeAt } from '../worktree.js';
import { checkGuard } from './guard-trial.js';

export interface Finding {
  verdict: 'ok' | 'warn' | 'FAIL';
  what: string;
  mend?: string;
}

export const ok = (what: string): Finding => ({ verdict: 'ok', what });
export const warning = (what: string, mend: string): Finding => ({ verdict: 'warn', what, mend });
export const failure = (what: string, mend: string): Finding => ({ verdict: 'FAIL', what, mend });

export async function examine(connect: () => BoardcastClient): Promise<Finding[]> {
  let client: BoardcastClient;
  try {
    client = connect();
  } catch (error) {
    return [failure(messageOf(error), 'Correct it, or delete it and run `boardcast init`.')];
  }
  const server = await checkServer(client);
  const worktree = worktreeAt(process.cwd());
  if (!worktree) {
    return [
      server,
      failure('This folder is in no git repository', 'Run it where the agents work.'),
    ];
  }
  const others = rootsOf(worktree).filter((root) => root !== worktree.root && existsSync(root));
  const findings = [
    server,
    ...checkSettings(worktree, others, client),
    ...checkClients(worktree.root, others),
  ];
  for (const root of [worktree.root, ...others]) {
    findings.push(await checkGuard(root, server.verdict !== 'FAIL' ? client : undefined));
  }
  return findings;
}

async function checkServer(client: BoardcastClient): Promise<Finding> {
  try {
    const { blackboard } = await client.call('blackboard/get', {}, { timeoutMs: 5_000 });
    if (blackboard.complete) {
      const version = await serverVersion(client.url);
      const what = describeServer(client.url, version);
      return isOutdated(version) ? warning(what, UPGRADE_ADVICE) : ok(what);
    }
    const faults = Object.entries(blackboard.sources).filter(([, source]) => !source.ok);
    const reasons = faults.map(([name, { reason }]) => `${name}: ${reason}`).join('; ');
    return failure(`The server cannot read all of the board (${reasons})`, 'Read its log.');
  } catch (error) {
    const { code, message, details } = asRefusal(error);
    if (details?.obstacle)
      return failure(`No board: ${message}`, 'Mend that first: the server may be running.');
    return failure(
      `No board: ${message}`,
      code === 'unavailable'
        ? 'Run `boardcast serve`, or start an agent, whose `boardcast mcp` starts one. Another address goes in `boardcast init --url URL`.'
        : `Set BOARDCAST_TOKEN to a token that may write to ${client.project}.`,
    );
  }
}

export function checkSettings(
  worktree: Worktree,
  otherRoots: string[],
  client: BoardcastClient,
): Finding[] {
  const { project } = settingsOf(worktree);
  if (project === undefined) {
    return [failure(`No ${SHARED_FILE} names this repository's project`, 'Run `boardcast init`.')];
  }
  const findings = [ok(`You are ${client.agent} on the project ${client.project}`)];
  if (client.project !== project) {
    const mend = 'Unset BOARDCAST_PROJECT, or set it for every agent.';
    findings.push(warning(`${SHARED_FILE} names another project, ${project}`, mend));
  }
  for (const root of otherRoots) {
    const mend = `Give it this worktree's ${SHARED_FILE}.`;
    try {
      const theirs = settingsOf({ ...worktree, root }).project;
      if (theirs !== project) findings.push(failure(`${root} is on the project ${theirs}`, mend));
    } catch (error) {
      findings.push(failure(messageOf(error), mend));
    }
  }
  return findings;
}

export function checkClients(root: string, otherRoots: string[]): Finding[] {
  const names = clientsFoundAt(root);
  if (names.length > 0) return names.flatMap((name) => checkClient(name, root, otherRoots));
  const mend = `Run \`boardcast init --client NAME\`, with ${CLIENT_NAMES.join(', ')}.`;
  return [warning('No coding agent was found to be wired', mend)];
}

function checkClient(name: ClientName, root: string, otherRoots: string[]): Finding[] {
  const mend = `Run \`boardcast init --client ${name}\`.`;
  const { wirings } = CLIENTS[name];
  try {
    const launchers = wirings.map((wiring) => launcherAt(root, wiring));
    if (!launchers.some(Boolean)) return [warning(`${name} is in use here, but not wired`, mend)];
    return wirings.map((wiring, index) => {
      const { file } = wiring;
      const launcher = launchers[index];
      if (!launcher) return failure(`${name}: ${file} is not wired`, mend);
      const missing = launcher.find((word, place) =>
        place === 0 ? !canStart(word) : isAbsolute(word) && !existsSync(word),
      );
      if (missing) return failure(`${name}: ${file} runs ${missing}, which is not there`, mend);
      const lacking = otherRoots.filter((other) => !launcherAt(other, wiring));
      if (lacking.length === 0) return ok(`${name}: ${file} is wired`);
      const spread = 'Commit it and merge it there, or run `boardcast init` there.';
      return warning(`${name}: ${file} is not wired in ${someOf(lacking)}`, spread);
    });
  } catch (error) {
    return [failure(`${name}: ${messageOf(error)}`, `Correct that. ${mend}`)];
  }
}

function launcherAt(root: string, wiring: Wiring): string[] | undefined {
  return withTextOf(join(root, wiring.file), (text) => wiring.launcherIn(text));
}
