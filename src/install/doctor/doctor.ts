import { existsSync } from 'node:fs';
import type { BoardcastClient } from '../../client/index.js';
import { asRefusal, messageOf } from '../../protocol/errors.js';
import { SHARED_FILE, type Worktree, worktreeAt, worktreesOf } from '../../git/worktree.js';
import { LocalServer, describeServer, versionMismatch } from '../../hook/local-server.js';
import { settingsOf } from '../../hook/settings.js';
import { checkClients } from './clients.js';
import { failure, type Finding, ok, warning } from './finding.js';
import { checkGuard, Trials } from './guard-trial.js';

export async function examine(connect: () => BoardcastClient): Promise<Finding[]> {
  let client: BoardcastClient;
  try {
    client = connect();
  } catch (error) {
    return [failure(messageOf(error), 'Mend that, and run `boardcast init`.')];
  }
  const worktree = worktreeAt(process.cwd());
  const server = await checkServer(client, new LocalServer(client.url, worktree));
  if (!worktree) {
    return [
      server,
      failure('This folder is in no git repository', 'Run it where the agents work.'),
    ];
  }
  const others = worktreesOf(worktree).filter(
    ({ root }) => root !== worktree.root && existsSync(root),
  );
  const findings = [
    server,
    ...checkSettings(
      worktree,
      others.map(({ root }) => root),
      client,
    ),
  ];
  const trials = new Trials(server.verdict === 'FAIL' ? undefined : client);
  try {
    findings.push(...(await checkClients(worktree, others, await trials.begin())));
    for (const { root } of [worktree, ...others])
      findings.push(...checkGuard(root, await trials.begin()));
  } finally {
    await trials.end();
  }
  if (!trials.fault) return findings;
  const mend = 'The trial needs a token that may write, also as YOUR-NAME-doctor.';
  return [...findings, failure(`The guards could not be tried: ${trials.fault}`, mend)];
}

async function checkServer(client: BoardcastClient, local: LocalServer): Promise<Finding> {
  try {
    const version = await local.noteStore();
    const [what, mismatch] = [describeServer(client.url, version), versionMismatch(version)];
    if (version && mismatch) return failure(what, mismatch);
    const { blackboard } = await client.call('blackboard/get', {}, { timeoutMs: 5_000 });
    if (blackboard.complete) return mismatch ? warning(what, mismatch) : ok(what);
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
        ? (local.obstacle ??
            'Run `boardcast serve`, or start an agent, whose `boardcast mcp` starts one. Another address goes in `boardcast init --url URL`.')
        : `Set BOARDCAST_TOKEN to a token that may write to ${client.project}.`,
    );
  }
}

function checkSettings(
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
