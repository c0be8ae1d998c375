import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import type { BoardcastClient } from '../../../client/index.js';
import { messageOf } from '../../../protocol/errors.js';
import { someOf } from '../../../protocol/text.js';
import { settingsOf, SHARED_FILE } from '../../repository-settings.js';
import type { Worktree } from '../../worktree.js';
import { withTextOf } from '../init/changes.js';
import { CLIENT_NAMES, type ClientName, CLIENTS, clientsFoundAt } from '../init/clients.js';
import type { Wiring } from '../init/wiring.js';
import { canStart } from '../launcher.js';
import { failure, type Finding, ok, warning } from './finding.js';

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
