import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Command } from 'commander';
import type { BoardcastClient, BoardcastError, CallOptions, Claim } from '../../client/index.js';
import { asRefusal, messageOf } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { clientFor, type ConnectionOptions, withConnectionOptions } from '../connection.js';
import { durationMs } from '../duration.js';
import { EXIT } from '../exit-codes.js';
import { note } from '../output.js';
import { LeaseKeeper } from './lease-keeper.js';
import { abortAfter } from './timeout.js';

interface Options extends ConnectionOptions {
  lock: string[];
  intent?: string;
  ttl?: number;
  timeout?: number;
}

/** With the client's backoff, about a minute. */
const RESTART_RETRIES = 12;
const LEASE_MS = 60_000;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
/** As a shell has them. */
const EXIT_OF_SPAWN_FAULT: Record<string, number> = { ENOENT: 127, EACCES: 126 };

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
  withConnectionOptions(command, { agent: true }).action(run);
}

async function run([program = '', ...words]: string[], options: Options): Promise<void> {
  const client = clientFor(options);
  // Not the arguments, which may hold secrets.
  const claim = await waitForTurn(client, { intent: `run ${program}`, ...options });

  let child: ChildProcess | undefined;
  let isLost = false;
  const leases = new LeaseKeeper(client, ({ message }) => {
    note(`boardcast: the lock is lost (${message}); stopping ${program}`);
    isLost = true;
    child?.kill();
  });
  leases.keep(claim);
  for (const name of ENDING_SIGNALS) process.on(name, () => child?.kill(name));
  try {
    const env = { ...process.env, BOARDCAST_FENCE: String(claim.fence) };
    child = spawn(program, words, { stdio: 'inherit', env });
    const exitCode = await exitCodeOf(child);
    process.exitCode = isLost ? EXIT.conflict : exitCode;
  } finally {
    leases.stop();
    if (!isLost) await release(client, claim);
  }
}

/** It gives up by hanging up, as Ctrl-C does: a wait that merely ran out would keep its place. */
async function waitForTurn(client: BoardcastClient, options: Options): Promise<Claim> {
  const { lock: locks, intent, ttl = LEASE_MS, timeout } = options;
  const acquire = async (
    waitSeconds: number,
    how?: CallOptions,
  ): Promise<Claim | BoardcastError> => {
    try {
      const input = { locks, intent, ttlSeconds: ttl / 1_000, waitSeconds };
      return (await client.call('claims/acquire', input, how)).claim;
    } catch (error) {
      if (asRefusal(error).code !== 'claim_conflict') throw error;
      return asRefusal(error);
    }
  };
  let outcome = await acquire(0);
  if (outcome instanceof Error && timeout !== 0) note(`boardcast: waiting: ${outcome.message}`);
  const signal = timeout === undefined ? undefined : abortAfter(timeout);
  while (outcome instanceof Error) {
    const conflict = outcome;
    outcome = await acquire(LIMITS.waitSeconds, { signal, retries: RESTART_RETRIES }).catch(
      (error: unknown) => Promise.reject(signal?.aborted ? conflict : error),
    );
  }
  return outcome;
}

function exitCodeOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve) => {
    child.once('exit', (code, signal) =>
      resolve(signal ? 128 + constants.signals[signal] : (code ?? EXIT.failed)),
    );
    child.once('error', ({ code = '', message }: NodeJS.ErrnoException) => {
      note(`boardcast: cannot run the command (${message})`);
      resolve(EXIT_OF_SPAWN_FAULT[code] ?? EXIT.failed);
    });
  });
}

async function release(client: BoardcastClient, { id }: Claim): Promise<void> {
  await client.call('claims/release', { claim: id }, { retries: 4 }).catch((error: unknown) => {
    note(`boardcast: the lock could not be released, and ends with its lease: ${messageOf(error)}`);
  });
}
