import type { Command } from 'commander';
import { abortAfter, type LockOptions, runLocked } from '../agents/lock.js';
import type { BoardcastClient, Signal } from '../client/index.js';
import { clockTime } from '../common/wording.js';
import { asRefusal, BoardcastError } from '../protocol/errors.js';
import { kindFilter } from '../protocol/kinds.js';
import { LIMITS } from '../protocol/limits.js';
import {
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from './connection.js';
import { EXIT } from './exit-codes.js';
import { durationMs } from './flags.js';
import { note, print, printJson } from './output.js';

interface Options extends ConnectionOptions {
  kinds?: string;
  for?: string | true;
  from?: string;
  match?: string;
  timeout?: number;
  json?: true;
}

export function addWaitCommand(program: Command): void {
  const command = program
    .command('wait')
    .description('Wait for the next signal that matches, and print it')
    .option('--kinds <kinds>', 'Such as review.answered,handover.*')
    .option('--for [agent]', 'Addressed to this agent; without a name, to you')
    .option('--from <agent>', 'Caused by this agent')
    .option('--match <text>', 'With this text in its summary, in any letter case')
    .option('--timeout <time>', 'Give up after this long (default: never)', durationMs)
    .option(...JSON_OPTION);
  withConnectionOptions(command, { agent: true }).action(async (options: Options) => {
    const signal = await firstMatch(clientFor(options), options);
    if (options.json) return printJson(signal);
    const { tsMs, kind, agent = '', summary } = signal;
    await print([[clockTime(tsMs), kind, agent, summary].filter(Boolean).join('  ')]);
  });
}

async function firstMatch(client: BoardcastClient, options: Options): Promise<Signal> {
  const isMatch = matcherOf(options);
  const query = {
    for: options.for === true ? client.agent : options.for,
    waitSeconds: LIMITS.waitSeconds,
  };
  const { epoch, cursor } = await client.call('blackboard/get', {});
  let position: { epoch?: string; after?: string } = { epoch, after: cursor };
  const signal = options.timeout === undefined ? undefined : abortAfter(options.timeout);
  note(`boardcast: waiting on the project ${client.project}`);
  for (;;) {
    try {
      const how = { signal, retries: Infinity };
      const page = await client.call('signals/list', { ...query, ...position }, how);
      const found = page.signals.find(isMatch);
      if (found) return found;
      position = { epoch: page.epoch, after: page.cursor };
    } catch (error) {
      if (signal?.aborted) throw new BoardcastError('not_found', 'no matching signal came in time');
      if (asRefusal(error).code !== 'cursor_pruned') throw error;
      note('boardcast: the server has restarted, and a signal may have been lost; still waiting');
      position = {};
    }
  }
}

function matcherOf({ kinds, from, match = '' }: Options): (signal: Signal) => boolean {
  const isOfKind = kindFilter(kinds?.replaceAll(' ', ''));
  return ({ kind, agent, summary }) =>
    isOfKind(kind) &&
    (from === undefined || agent === from) &&
    summary.toLowerCase().includes(match.toLowerCase());
}

export function addRunCommand(program: Command): void {
  const collect = (lock: string, locks: string[] = []): string[] => [...locks, lock];
  const command = program
    .command('run')
    .description('Wait for a named lock, and hold it while a command runs')
    .argument('<command...>', 'The command and its arguments, after --')
    .requiredOption('--lock <name>', 'Such as merge:main; repeat it for several', collect)
    .option('--intent <text>', "Why; shown to those who wait (default: the program's name)")
    .option('--ttl <time>', 'How long the lock outlasts a killed holder (default: 60s)', durationMs)
    .option('--timeout <time>', 'Give up waiting after this long (default: never)', durationMs)
    .passThroughOptions();
  withConnectionOptions(command, { agent: true }).action(
    async (words: string[], options: ConnectionOptions & LockOptions) => {
      process.exitCode =
        (await runLocked(clientFor(options), words, options, note)) ?? EXIT.conflict;
    },
  );
}
