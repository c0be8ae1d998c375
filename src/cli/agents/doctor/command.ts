import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import type { BoardcastClient } from '../../../client/index.js';
import { asRefusal, messageOf } from '../../../protocol/errors.js';
import {
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from '../../connection.js';
import { EXIT } from '../../exit-codes.js';
import { print, printJson } from '../../output.js';
import { describeServer, isOutdated, serverVersion, UPGRADE_ADVICE } from '../../server-version.js';
import { rootsOf, worktreeAt } from '../../worktree.js';
import { checkClients, checkSettings } from './configuration.js';
import { failure, type Finding, ok, warning } from './finding.js';
import { checkGuard } from './guard-trial.js';

export function addDoctorCommand(program: Command): void {
  const command = program
    .command('doctor')
    .description('Check the server, the wiring and the guard, and say how to mend each')
    .option(...JSON_OPTION);
  withConnectionOptions(command, { agent: true }).action(
    async (options: ConnectionOptions & { json?: true }) => {
      const findings = await examine(options);
      if (findings.some(({ verdict }) => verdict === 'FAIL')) process.exitCode = EXIT.failed;
      await (options.json ? printJson({ findings }) : print(findings.flatMap(linesOf)));
    },
  );
}

function linesOf({ verdict, what, mend }: Finding): string[] {
  return [`${verdict.padEnd(4)}  ${what}`, ...(mend ? [`      ${mend}`] : [])];
}

async function examine(options: ConnectionOptions): Promise<Finding[]> {
  let client: BoardcastClient;
  try {
    client = clientFor(options);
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
