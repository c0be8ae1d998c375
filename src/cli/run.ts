import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { BoardcastClient, BoardcastError, CallOptions, Claim } from '../client/index.js';
import { AwakeClock } from '../common/awake-clock.js';
import { asRefusal } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { type Cancel, systemClock } from '../runtime/index.js';
import { LeaseKeeper } from '../hook/lease-keeper.js';
import { familyOf } from '../hook/processes.js';
import { clientFor, type ConnectionOptions, withConnectionOptions } from './connection.js';
import { EXIT } from './exit-codes.js';
import { abortAfter, durationMs } from './flags.js';
import { note } from './output.js';

interface LockOptions {
  lock: string[];
  intent?: string;
  ttl?: number;
  timeout?: number;
}

/** With the client's backoff, about a minute. */
const RESTART_RETRIES = 12;
const BRIEF_RETRIES = 4;
const LEASE_MS = 60_000;
const TERM_GRACE_MS = 5_000;
const WAKE_GRACE_MS = 3_000;
const LOOK_EVERY_MS = 50;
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
    .option(
      '--ttl <time>',
      'How long the lock outlasts a holder that is killed or cut off (default: 60s)',
      durationMs,
    )
    .option('--timeout <time>', 'Give up waiting after this long (default: never)', durationMs)
    .passThroughOptions();
  withConnectionOptions(command, { agent: true }).action(
    async (words: string[], options: ConnectionOptions & LockOptions) => {
      process.exitCode = (await runLocked(clientFor(options), words, options)) ?? EXIT.conflict;
    },
  );
}

/** Returns the command's exit code, or nothing if the lock was lost while it ran. */
async function runLocked(
  client: BoardcastClient,
  [program = '', ...words]: string[],
  options: LockOptions,
): Promise<number | undefined> {
  // Not the arguments, which may hold secrets.
  const { claim, askedAtMs } = await waitForTurn(client, { intent: `run ${program}`, ...options });

  let job: Job | undefined;
  let isLost = false;
  const lease = new Lease(client, claim, askedAtMs, (why, graceMs) => {
    if (!isLost) note(`boardcast: the lock is lost (${why}); stopping ${program}`);
    isLost = true;
    void job?.end(graceMs);
  });
  for (const name of ENDING_SIGNALS) process.on(name, () => job?.signal(name));
  let exitCode: number;
  try {
    job = new Job(program, words, claim);
    exitCode = await exitCodeOf(job.child);
    // The lock is kept until the last of them has gone.
    if (job.wasSignalled) await job.end(TERM_GRACE_MS);
  } finally {
    lease.stop();
    isLost ||= !(await release(client, claim));
  }
  return isLost ? undefined : exitCode;
}

/** Renews a lock, and gives it up for lost while there is still time to end its command. */
class Lease {
  readonly #keeper: LeaseKeeper;
  readonly #clock = new AwakeClock(systemClock, (sleptMs) => this.#wake(sleptMs));
  readonly #onLost: (why: string, graceMs: number) => void;
  readonly #graceMs: number;
  /** What is left of a lease after the grace, and as long again to spare. */
  readonly #safeMs: number;
  #safeUntilMs = 0;
  #cancel: Cancel | undefined;

  constructor(
    client: BoardcastClient,
    claim: Claim,
    askedAtMs: number,
    onLost: (why: string, graceMs: number) => void,
  ) {
    const leaseMs = claim.ttlSeconds * 1_000;
    this.#onLost = onLost;
    this.#graceMs = Math.min(TERM_GRACE_MS, leaseMs / 10);
    this.#safeMs = leaseMs - 2 * this.#graceMs;
    this.#keeper = new LeaseKeeper(client, {
      onRenewed: (askedAgoMs) => this.#trustFor(this.#safeMs - askedAgoMs),
      onLost: ({ message }) => onLost(message, this.#graceMs),
    });
    this.#keeper.keep(claim);
    this.#trustFor(this.#safeMs - (performance.now() - askedAtMs));
  }

  stop(): void {
    this.#keeper.stop();
    this.#cancel?.();
  }

  /** A server that slept too has kept the lease, and says so at once. Another has gone on counting. */
  #wake(sleptMs: number): void {
    const leftMs = this.#safeUntilMs - this.#clock.monotonic() - Math.max(sleptMs, 0);
    this.#trustFor(Math.max(leftMs, WAKE_GRACE_MS));
  }

  #trustFor(ms: number): void {
    this.#safeUntilMs = this.#clock.monotonic() + ms;
    this.#cancel?.();
    this.#cancel = this.#clock.after(ms, () =>
      this.#onLost('the server did not renew it in time', this.#graceMs),
    );
  }
}

/**
 * A command with all that it starts. It has no process group of its own, since that would cost it
 * the terminal, and would let it outlive a kill of ours.
 */
class Job {
  readonly child: ChildProcess;
  wasSignalled = false;
  readonly #mark: string;
  #members: number[];
  #ending: Promise<void> | undefined;
  #killAtMs = Infinity;

  constructor(program: string, words: string[], { id, fence }: Claim) {
    const env = { ...process.env, BOARDCAST_FENCE: String(fence), BOARDCAST_CLAIM: id };
    this.child = spawn(program, words, { stdio: 'inherit', env });
    this.#mark = `BOARDCAST_CLAIM=${id}`;
    this.#members = this.child.pid ? [this.child.pid] : [];
  }

  signal(name: NodeJS.Signals): void {
    this.wasSignalled = true;
    for (const pid of this.#running()) {
      try {
        process.kill(pid, name);
      } catch {
        // It has just ended, or is another user's.
      }
    }
  }

  end(graceMs: number): Promise<void> {
    this.#killAtMs = Math.min(this.#killAtMs, performance.now() + graceMs);
    return (this.#ending ??= this.#terminate());
  }

  async #terminate(): Promise<void> {
    this.signal('SIGTERM');
    // Only a process's parent can wait for it, so the others must be looked for.
    while (this.#running().length > 0) {
      if (performance.now() > this.#killAtMs) this.signal('SIGKILL');
      await sleep(LOOK_EVERY_MS);
    }
  }

  #running(): number[] {
    return (this.#members = familyOf(this.#members, this.#mark));
  }
}

/** It gives up by hanging up, as Ctrl-C does: a wait that merely ran out would keep its place. */
async function waitForTurn(
  client: BoardcastClient,
  options: LockOptions,
): Promise<{ claim: Claim; askedAtMs: number }> {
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
  let askedAtMs = performance.now();
  let outcome = await acquire(0);
  if (!(outcome instanceof Error)) return { claim: outcome, askedAtMs };
  if (timeout !== 0) note(`boardcast: waiting: ${outcome.message}`);
  const signal = timeout === undefined ? undefined : abortAfter(timeout);
  while (outcome instanceof Error) {
    const conflict: BoardcastError = outcome;
    outcome = await acquire(LIMITS.waitSeconds, { signal, retries: RESTART_RETRIES }).catch(
      (error: unknown) => Promise.reject(signal?.aborted ? conflict : error),
    );
  }
  // There is no telling when in that wait the lease began.
  askedAtMs = performance.now();
  await client.call('claims/renew', { claims: [outcome.id] }, { retries: BRIEF_RETRIES });
  return { claim: outcome, askedAtMs };
}

function exitCodeOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve) => {
    child.once('exit', (code, signal) =>
      resolve(signal ? 128 + constants.signals[signal] : (code ?? 1)),
    );
    child.once('error', ({ code = '', message }: NodeJS.ErrnoException) => {
      note(`boardcast: cannot run the command (${message})`);
      resolve(EXIT_OF_SPAWN_FAULT[code] ?? 1);
    });
  });
}

/** Says whether the lock was held to the end. */
async function release(client: BoardcastClient, { id }: Claim): Promise<boolean> {
  try {
    await client.call('claims/release', { claim: id }, { retries: BRIEF_RETRIES });
  } catch (error) {
    const { code, message } = asRefusal(error);
    if (code === 'not_found' || code === 'not_holder') {
      note(`boardcast: the lock was lost while the command ran (${message})`);
      return false;
    }
    note(`boardcast: the lock could not be released, and ends with its lease: ${message}`);
  }
  return true;
}
