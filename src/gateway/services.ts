import type { Context, JournalRef } from '../contracts/actors.js';
import type { Start } from '../contracts/feed.js';
import type { Opening } from '../contracts/streams.js';
import { idOf } from '../protocol/position.js';
import type { openStream } from '../protocol/streams.js';
import type { FairLimiter, TurnBudget } from './access/fair-limiter.js';
import type { Keyring } from './access/keyring.js';
import type { Dispatcher, Neighbours } from './dispatcher.js';
import type { Connections } from './fan-out/connections.js';
import type { FanOut } from './fan-out/fan-out.js';
import type { WriterPool } from './fan-out/writer-pool.js';

/** What the gateway's routes and sockets are built on. */
export interface Services extends Context {
  neighbours: Neighbours;
  keyring: Keyring;
  limiter: FairLimiter;
  budget: TurnBudget;
  dispatcher: Dispatcher;
  connections: Connections;
  fanOut: FanOut;
  writers: WriterPool;
}

/** A crowd asks for the same position, so those who ask in one go share the journal's answer. */
const locating = new WeakMap<JournalRef, { key: string; start: Promise<Start> }>();

/** Finds the stream that some parameters ask for. A refusal comes before anything is sent. */
export async function openingFor(
  { topic, position, start }: ReturnType<typeof openStream>,
  { journal }: Neighbours,
): Promise<Opening> {
  if (!start || !('log' in topic)) return { topic, position };
  const log = { project: topic.project, log: topic.log };
  const key = JSON.stringify([log, start]);
  let shared = locating.get(journal);
  if (shared?.key !== key) {
    locating.set(journal, (shared = { key, start: journal.locate(log, start) }));
    queueMicrotask(() => locating.delete(journal));
  }
  const { epoch, offset } = await shared.start;
  return { topic, position: idOf(epoch, offset) };
}
