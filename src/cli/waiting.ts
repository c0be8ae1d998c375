import type { Command } from 'commander';
import type { BoardcastClient, CallOptions, Signal } from '../client/index.js';
import { clockTime } from '../common/wording.js';
import { asRefusal, BoardcastError, type ErrorCode } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { kindFilter } from '../protocol/messages.js';
import {
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from './connection.js';
import { abortAfter, durationMs } from './flags.js';
import { note, print, printJson } from './output.js';
import { indented } from './table.js';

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
    .option(
      '--for [agent]',
      'Addressed to this agent, even if it came unread before; without a name, to you',
    )
    .option('--from <agent>', 'Caused by this agent')
    .option('--match <text>', 'With this text in its summary, in any letter case')
    .option('--timeout <time>', 'Give up after this long (default: never)', durationMs)
    .option(...JSON_OPTION);
  withConnectionOptions(command, { agent: true }).action(async (options: Options) => {
    const signal = await firstMatch(clientFor(options), options);
    if (options.json) return printJson(signal);
    const { tsMs, kind, agent, summary, subject, note: words } = signal;
    const line = [clockTime(tsMs), kind, agent, summary, subject].filter(Boolean).join('  ');
    await print([line, ...indented(words?.split('\n') ?? [])]);
  });
}

async function firstMatch(client: BoardcastClient, options: Options): Promise<Signal> {
  const agent = options.for === true ? client.agent : options.for;
  const signal = options.timeout === undefined ? undefined : abortAfter(options.timeout);
  const [isMatch, how] = [matcherOf(options), { signal, retries: Infinity }];
  try {
    if (!agent) return await fromSignals(client, isMatch, how);
    const { cursor } = await client.call('inbox/list', { for: agent });
    return await fromInbox(client, agent, Number(cursor), isMatch, how);
  } catch (error) {
    if (signal?.aborted) throw new BoardcastError('not_found', 'no matching signal came in time');
    throw error;
  }
}

/** Only the one that it returns counts as read, and in another agent's inbox only for the caller. */
async function fromInbox(
  client: BoardcastClient,
  agent: string,
  start: number,
  isMatch: (signal: Signal) => boolean,
  how: CallOptions,
): Promise<Signal> {
  note(`boardcast: waiting on the project ${client.project}`);
  for (let after: string | undefined; ;) {
    const query = { for: agent, after, waitSeconds: LIMITS.waitSeconds };
    const { signals } = await client.call('inbox/list', query, how);
    for (const signal of signals.filter(isMatch)) {
      const isNew = Number(signal.cursor) > start;
      // A script that waits for an event of its own, such as a build's, means the next one.
      if (!isNew && signal.kind.startsWith('app.')) continue;
      const take = client.call(
        'inbox/take',
        { for: agent, cursor: signal.cursor },
        { retries: Infinity },
      );
      if ((await orNothing('forbidden', take))?.signals.length || isNew) return signal;
    }
    after = signals.at(-1)?.cursor ?? after;
  }
}

async function fromSignals(
  client: BoardcastClient,
  isMatch: (signal: Signal) => boolean,
  how: CallOptions,
): Promise<Signal> {
  const { epoch, cursor } = await client.call('blackboard/get', { brief: true });
  let position: { epoch?: string; after?: string } = { epoch, after: cursor };
  note(`boardcast: waiting on the project ${client.project}`);
  for (;;) {
    const query = { waitSeconds: LIMITS.waitSeconds, ...position };
    const page = await orNothing('cursor_pruned', client.call('signals/list', query, how));
    const found = page?.signals.find(isMatch);
    if (found) return found;
    if (!page)
      note('boardcast: the server has restarted, and a signal may have been lost; still waiting');
    position = { epoch: page?.epoch, after: page?.cursor };
  }
}

function orNothing<Answer>(code: ErrorCode, call: Promise<Answer>): Promise<Answer | undefined> {
  return call.catch((error: unknown) => {
    if (asRefusal(error).code !== code) throw error;
    return undefined;
  });
}

function matcherOf({ kinds, from, match = '' }: Options): (signal: Signal) => boolean {
  const isOfKind = kindFilter(kinds?.replaceAll(' ', ''));
  return ({ kind, agent, summary }) =>
    isOfKind(kind) &&
    (from === undefined || agent === from) &&
    summary.toLowerCase().includes(match.toLowerCase());
}
