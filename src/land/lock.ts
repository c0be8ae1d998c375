// The lock of a clone's queue, and how its workers hear of changes.
import { existsSync, readlinkSync } from 'node:fs';
import type { BoardcastClient, Claim } from '../client/index.js';
import { ignore } from '../common/log.js';
import { shortHash } from '../hook/identity.js';
import { LeaseKeeper } from '../hook/lease-keeper.js';
import { isRunning } from '../hook/processes.js';
import { asRefusal } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { queueLock } from '../domain/landings/landing.js';

const LEASE_SECONDS = 15;
const LOOK_EVERY_SECONDS = 1;
const PID_SPACE = '/proc/self/ns/pid';
/** A container has process ids of its own. */
const SPACE = shortHash(existsSync(PID_SPACE) ? readlinkSync(PID_SPACE) : '');

export const THIS_PROCESS = `process ${process.pid} of ${SPACE}`;

/** Whether a text names a process of this machine that has ended. */
export function hasEnded(text: string): boolean {
  const [, pid, space] = /process (\d+) of (\w+)$/.exec(text) ?? [];
  return space === SPACE && !isRunning(Number(pid));
}

/** Waits for the next signal of some kinds since the watch began, or for a time. */
export type Watch = (kinds: RegExp, seconds?: number) => Promise<void>;

/** Begin it before reading the board, and no change falls between the two. */
export async function watch(client: BoardcastClient, signal: AbortSignal): Promise<Watch> {
  const patiently = { signal, retries: Infinity };
  let { epoch, cursor } = await client.call('signals/list', { for: 'nobody' }, patiently);
  return async (kinds, seconds = LIMITS.waitSeconds) => {
    const untilMs = performance.now() + seconds * 1_000;
    for (let waitSeconds = seconds; waitSeconds > 0;) {
      try {
        const query = { epoch, after: cursor, waitSeconds };
        const page = await client.call('signals/list', query, patiently);
        cursor = page.cursor;
        if (page.signals.some(({ kind }) => kinds.test(kind))) return;
      } catch (error) {
        // The server has restarted, and anything may have changed.
        const { code, details } = asRefusal(error);
        if (code !== 'cursor_pruned') throw error;
        ({ epoch, cursor } = details as { epoch: string; cursor: string });
        return;
      }
      waitSeconds = (untilMs - performance.now()) / 1_000;
    }
  };
}

/**
 * Waits for the lock, and works under it with a signal that aborts when it is lost. It doesn't stand
 * in the lock's line: the holder would be told of each, and it doesn't matter who comes next.
 */
export async function withQueueLock(
  client: BoardcastClient,
  clone: string,
  giveUp: AbortSignal,
  work: (fence: number, lost: AbortSignal) => Promise<void>,
): Promise<void> {
  const claim = await acquire(client, clone, giveUp);
  const loss = new AbortController();
  const keeper = new LeaseKeeper(client, { onRenewed: ignore, onLost: (why) => loss.abort(why) });
  keeper.keep(claim);
  try {
    await work(claim.fence, loss.signal);
  } finally {
    keeper.stop();
    await client.call('claims/release', { claim: claim.id }, { timeoutMs: 3_000 }).catch(ignore);
  }
}

async function acquire(
  client: BoardcastClient,
  clone: string,
  signal: AbortSignal,
): Promise<Claim> {
  const intent = `Works the landing queue, as ${THIS_PROCESS}`;
  const request = { locks: [queueLock(clone)], intent, ttlSeconds: LEASE_SECONDS };
  const changed = await watch(client, signal);
  for (;;) {
    signal.throwIfAborted();
    try {
      // Retried, and not under the signal: a grant that nobody heard of would keep all waiting.
      return (await client.call('claims/acquire', request, { retries: 5 })).claim;
    } catch (error) {
      const { code, details } = asRefusal(error);
      if (code !== 'claim_conflict') throw error;
      const [holder] = (details?.holders ?? []) as Claim[];
      // A dead worker's lease need not be waited out, if this token may end it.
      if (holder && hasEnded(holder.intent ?? '')) {
        await client
          .call('claims/release', { agent: holder.agent, claim: holder.id })
          .catch(ignore);
      }
    }
    await changed(/^claim\.(released|expired)$/, LOOK_EVERY_SECONDS);
  }
}
