import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BoardcastClient, BoardcastError, CallOptions, Claim } from '../client/index.js';
import { asRefusal, messageOf } from '../protocol/errors.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import { LeaseKeeper } from './lease-keeper.js';
import { familyOf } from './processes.js';

export interface LockOptions {
  lock: string[];
  intent?: string;
  ttl?: number;
  timeout?: number;
}

type Note = (line: string) => void;

/** With the client's backoff, about a minute. */
const RESTART_RETRIES = 12;
const LEASE_MS = 60_000;
const TERM_GRACE_MS = 5_000;
const LOOK_EVERY_MS = 50;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
/** As a shell has them. */
const EXIT_OF_SPAWN_FAULT: Record<string, number> = { ENOENT: 127, EACCES: 126 };

/** Returns the command's exit code, or nothing if the lock was lost while it ran. */
export async function runLocked(
  client: BoardcastClient,
  [program = '', ...words]: string[],
  options: LockOptions,
  note: Note,
): Promise<number | undefined> {
  // Not the arguments, which may hold secrets.
  const claim = await waitForTurn(client, { intent: `run ${program}`, ...options }, note);

  let job: Job | undefined;
  let isLost = false;
  const leases = new LeaseKeeper(client, ({ message }) => {
    note(`boardcast: the lock is lost (${message}); stopping ${program}`);
    isLost = true;
    void job?.end();
  });
  leases.keep(claim);
  for (const name of ENDING_SIGNALS) process.on(name, () => job?.signal(name));
  try {
    job = new Job(program, words, claim);
    const exitCode = await exitCodeOf(job.child, note);
    // The lock is kept until the last of them has gone.
    if (job.wasSignalled) await job.end();
    return isLost ? undefined : exitCode;
  } finally {
    leases.stop();
    if (!isLost) await release(client, claim, note);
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

  end(): Promise<void> {
    return (this.#ending ??= this.#terminate());
  }

  async #terminate(): Promise<void> {
    this.signal('SIGTERM');
    const killAtMs = performance.now() + TERM_GRACE_MS;
    // Only a process's parent can wait for it, so the others must be looked for.
    while (this.#running().length > 0) {
      if (performance.now() > killAtMs) this.signal('SIGKILL');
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
  note: Note,
): Promise<Claim> {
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

function exitCodeOf(child: ChildProcess, note: Note): Promise<number> {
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

async function release(client: BoardcastClient, { id }: Claim, note: Note): Promise<void> {
  await client.call('claims/release', { claim: id }, { retries: 4 }).catch((error: unknown) => {
    note(`boardcast: the lock could not be released, and ends with its lease: ${messageOf(error)}`);
  });
}

/** As `AbortSignal.timeout`, which would abort at once when given 25 days or more. */
export function abortAfter(delayMs: number): AbortSignal {
  const controller = new AbortController();
  const wait = (leftMs: number): void => {
    const stepMs = Math.min(leftMs, TIMES.longestTimerMs);
    setTimeout(
      () => (leftMs > stepMs ? wait(leftMs - stepMs) : controller.abort()),
      stepMs,
    ).unref();
  };
  wait(delayMs);
  return controller.signal;
}
