import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { counted } from '../../common/wording.js';
import { shellWord } from '../../protocol/text.js';
import {
  clientFor,
  type ConnectionOptions,
  projectNames,
  withConnectionOptions,
} from '../connection.js';
import { wholeNumber } from '../flags.js';
import { print } from '../output.js';
import { readHistory } from './history.js';
import { playLastScene } from './last-scene.js';
import { replay } from './replay.js';

interface DemoOptions extends ConnectionOptions {
  count: number;
  paceMs: number;
}

export function addDemoCommand(program: Command): void {
  const command = program
    .command('demo')
    .description(
      "Replay a git repository's history as a fleet that lands its work; git is only read",
    )
    .argument('[repo]', 'The repository', '.')
    .option('--count <commits>', 'How many of the newest commits', wholeNumber(1, 1_000), 20)
    .option('--pace-ms <ms>', 'The pause between two steps', wholeNumber(0, 10_000), 300);
  withConnectionOptions(command, {
    project: 'The board to fill (else a new one, named after the repository)',
  }).action(playDemo);
}

async function playDemo(repo: string, options: DemoOptions): Promise<void> {
  const { name, commits } = await readHistory(resolve(repo), options.count);
  const taken = await projectNames(clientFor(options));
  const project = options.project ?? unusedProject(name, taken);
  const { call, url } = clientFor({ ...options, project });
  const urlFlag = options.url === undefined ? '' : ` --url ${shellWord(url)}`;
  const flags = `--project ${shellWord(project)}${urlFlag}`;

  await print([
    `Replaying ${counted(commits.length, 'commit')} of ${name} into project ${project}. Follow it:`,
    `  boardcast watch ${flags}`,
    `  ${url}/?${new URLSearchParams({ project })}`,
    '',
  ]);
  const stage = { call, beat: () => sleep(options.paceMs) };
  const last = await replay(stage, commits, (step, { hash, author, subject }) =>
    print([
      `${hash}  ${step === 'landed' ? 'was approved, and landed on main' : `${author}: ${subject}`}`,
    ]),
  );
  if (last) await playLastScene(stage, last);
  await print([
    '',
    'The board is left in the middle of its work. Look at it, or remove it:',
    `  boardcast status ${flags}`,
    `  boardcast report ${flags}`,
    `  boardcast projects remove ${flags}`,
  ]);
}

/** A second run gets a board of its own, so the demo never deletes or disturbs anything. */
function unusedProject(repositoryName: string, taken: readonly string[]): string {
  const words = repositoryName.match(/[\p{L}\p{N}]{1,20}/gu)?.slice(0, 2) ?? [];
  const stem = ['demo', ...words].join('-');
  let name = stem;
  for (let run = 2; taken.includes(name); run += 1) name = `${stem}-${run}`;
  return name;
}
