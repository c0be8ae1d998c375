import type { Command } from 'commander';
import type { BoardcastClient, Landing } from '../client/index.js';
import { statusOf } from '../git/run.js';
import { currentWorktree, type Worktree } from '../git/worktree.js';
import { claimsOf } from '../hook/board.js';
import { LeaseKeeper } from '../hook/lease-keeper.js';
import { outcomeOf, requestLanding, requireCheck } from '../land/request.js';
import { workQueue } from '../land/worker.js';
import { BoardcastError } from '../protocol/errors.js';
import { isOpen, shortCommit } from '../domain/landings/landing.js';
import { TIMES } from '../protocol/limits.js';
import { someOf } from '../protocol/text.js';
import {
  clientFor,
  type ConnectionOptions,
  JSON_OPTION,
  withConnectionOptions,
} from './connection.js';
import { EXIT } from './exit-codes.js';
import { durationMs } from './flags.js';
import { note, print, printJson } from './output.js';
import { indented } from './table.js';

interface Options extends ConnectionOptions {
  ticket?: string;
  serve?: true;
  timeout?: number;
  json?: true;
}

const HELP = `
It merges the commit onto main in a worktree of its own, runs main's check there, and moves main
only to a commit that passed. \`boardcast init --check COMMAND\` sets the check.

While it waits it works the queue, for everybody: so it runs other agents' code, with your rights.

Exits with 0 if the commit landed, and with 3 if it was handed back or withdrawn.`;

export function addLandCommand(program: Command): void {
  const command = program
    .command('land')
    .description("Queue this worktree's commit for the main branch, and wait until it has landed")
    .option('--ticket <ticket>', 'The ticket that it finishes (default: yours)')
    .option('--serve', 'Queue nothing, and work the queue for others until Ctrl-C')
    .option('--timeout <time>', 'Stop waiting after this long; it stays queued', durationMs)
    .option(...JSON_OPTION)
    .addHelpText('after', HELP);
  withConnectionOptions(command, { agent: true }).action(async (options: Options) => {
    const [client, worktree] = [clientFor(options), currentWorktree()];
    const stop = new AbortController();
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(name, () => stop.abort());
    if (options.timeout !== undefined) {
      setTimeout(() => stop.abort(), Math.min(options.timeout, TIMES.longestTimerMs)).unref();
    }
    try {
      await (options.serve ? serve : land)(client, worktree, stop.signal, options);
    } finally {
      stop.abort();
    }
  });
}

async function land(
  client: BoardcastClient,
  worktree: Worktree,
  signal: AbortSignal,
  { ticket, json }: Options,
): Promise<void> {
  const queued = await requestLanding(client, worktree, { ticket });
  const left = (await statusOf(worktree.root)).dirty.map(({ file }) => file);
  if (left.length > 0) note(`Not committed, and so left out: ${someOf(left)}`);
  const finish = new AbortController();
  // Its author is still here, so a ticket that comes back goes to nobody else.
  const leases = new LeaseKeeper(client);
  signal.addEventListener('abort', () => leases.stop());
  for (const claim of await claimsOf(client, queued.agent)) {
    if (claim.ticket && claim.ticket === queued.ticket) leases.adopt(claim);
  }
  const wait = async (): Promise<void> => {
    let said = '';
    const onChange = (landing: Landing): void => {
      const lines = landing.state === 'queued' ? linesOf(landing) : [];
      // A pause is tried again and again, and the check's output differs each time.
      if (lines[0] && lines[0] !== said) note(...lines);
      said = lines[0] ?? said;
    };
    const landing = await outcomeOf(client, queued.id, { signal, onChange }).catch(
      (error: unknown) => Promise.reject(signal.aborted ? stillQueued(queued) : error),
    );
    finish.abort();
    if (landing.state !== 'landed') process.exitCode = EXIT.conflict;
    await (json ? printJson({ landing }) : print(linesOf(landing)));
  };
  if (!isOpen(queued)) return wait();
  await Promise.all([wait(), workQueue(client, worktree, { signal, finish: finish.signal, note })]);
}

async function serve(
  client: BoardcastClient,
  worktree: Worktree,
  signal: AbortSignal,
): Promise<void> {
  await requireCheck(worktree);
  // A server that is down at the start is an error; one that goes down later is waited for.
  await client.call('landings/list', { limit: 1 });
  note('Working the landing queue until Ctrl-C.');
  const onReport = (landing: Landing): void => {
    if (landing.state !== 'checking') void print(linesOf(landing));
  };
  await workQueue(client, worktree, { signal, note, onReport });
}

function stillQueued({ id }: Landing): BoardcastError {
  const message = `stopped waiting, and it stays queued: \`boardcast land\` waits again, and \`boardcast landings withdraw ${id}\` takes it back`;
  return new BoardcastError('unavailable', message);
}

function linesOf(landing: Landing): string[] {
  const { id, branch, commit, state, cause, reason, files = [], output, landedAs } = landing;
  const what = `${branch} (${shortCommit(commit)})`;
  const headline = {
    queued: !cause
      ? `Queued ${what} as ${id}.`
      : `${cause === 'paused' ? `The queue is paused, with ${what} in it` : `${what} waits`}: ${reason}`,
    checking: `Checking ${what}.`,
    landed: `Landed ${what} as ${shortCommit(landedAs ?? commit)}.`,
    returned: `Handed back ${what}: ${reason}`,
    withdrawn: `Withdrawn ${what}: ${reason}`,
  }[state];
  return [headline, ...indented([...files, ...(output ? output.trimEnd().split('\n') : [])])];
}
