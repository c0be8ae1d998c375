import { sep } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import type { CodingClient } from '../install/clients/client.js';
import { CLIENT_NAMES, CLIENTS } from '../install/clients/index.js';
import { examine } from '../install/doctor/doctor.js';
import type { Finding } from '../install/doctor/finding.js';
import { currentWorktree } from '../git/worktree.js';
import { LocalServer } from '../hook/local-server.js';
import { type InitOptions, planRemoval, planWiring } from '../install/init/plan.js';
import { codingClient } from './agents.js';
import {
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from './connection.js';
import { EXIT } from './exit-codes.js';
import { durationMs, wholeNumber } from './flags.js';
import { note, print, printJson } from './output.js';

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .description("Wire this repository's coding agents to the board, and install the git guard")
    .option('--client <names...>', `${CLIENT_NAMES} or all (default: those found)`, clients)
    .option('--project <name>', "The board (default: named after the repository's origin)")
    .option('--url <url>', 'A server other than the local one; each clone must be given it')
    .option('--strict', "While the board cannot be asked, stop people's commits as well as agents")
    .option('--no-strict', 'Then let even agents edit and commit, with a warning')
    .option(
      '--wakings <count>',
      'How often in a row news may wake an agent, in this clone; 0 for never (default: 10)',
      count,
    )
    .option('--approve', "Let each client's model call the board's tools without asking")
    .option('--check <command>', 'What must pass for work to land on main', commandLine)
    .option('--setup <command>', 'What a fresh worktree needs first, such as npm ci', commandLine)
    .option('--check-timeout <time>', 'For each of the two (default: 30m)', durationMs)
    .option('--copy <paths...>', 'Ignored files that a fresh worktree needs, such as .env')
    .option('--approvals <count>', 'How many others must approve it (default: 0)', wholeNumber(0))
    .option('--push', "Land on the remote's main branch: fetch, check and push")
    .option('--no-push', 'Land on the local one (default)')
    .option('--local', 'Change no file that git tracks, and leave nothing to commit')
    .option('--dry-run', 'Say what would change, and change nothing')
    .option('--remove', 'Take all of it out again, or only that of the clients named')
    .action(init);
}

function count(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, or 0 for never.');
}

function commandLine(text: string): string {
  if (/\S/.test(text)) return text;
  throw new InvalidArgumentError('Give a command.');
}

function clients(text: string, earlier: CodingClient[] = []): CodingClient[] {
  const named = text
    .split(',')
    .flatMap((word) => (word.trim() === 'all' ? CLIENTS : codingClient(word)));
  return [...new Set([...earlier, ...named])];
}

async function init(options: InitOptions & { dryRun?: true; remove?: true }): Promise<void> {
  const worktree = currentWorktree();
  const { changes, remarks, failure } = (options.remove ? planRemoval : planWiring)(
    worktree,
    options,
  );
  if (failure) {
    note(...failure);
    process.exitCode = EXIT.failed;
  }
  for (const change of changes) {
    if (!options.dryRun) change.make();
    const done = options.dryRun ? `would ${change.verb}` : `${change.verb}d`;
    const files = [change.file, change.to ?? []].flat().join(' to ');
    await print([`${done} ${files.replaceAll(worktree.root + sep, '')}`]);
  }
  if (!options.dryRun && !options.remove) {
    const server = new LocalServer(clientFor({ url: options.url }).url, worktree);
    if (server.isNew) await server.noteStore();
  }
  await print([...(changes.length === 0 ? ['Nothing to change.'] : []), ...remarks]);
}

export function addDoctorCommand(program: Command): void {
  const command = program
    .command('doctor')
    .description('Check the server, the wiring and the guard, and say how to mend each')
    .option(...JSON_OPTION);
  withConnectionOptions(command, { agent: true, starts: false }).action(
    async (options: ConnectionOptions & { json?: true }) => {
      const findings = await examine(() => clientFor(options));
      if (findings.some(({ verdict }) => verdict === 'FAIL')) process.exitCode = EXIT.failed;
      await (options.json ? printJson({ findings }) : print(findings.flatMap(linesOf)));
    },
  );
}

function linesOf({ verdict, what, mend }: Finding): string[] {
  return [`${verdict.padEnd(4)}  ${what}`, ...(mend ? [`      ${mend}`] : [])];
}
