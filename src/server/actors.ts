// The whole topology. Each class is loaded only where it runs.
import { setUpLog } from '../common/log.js';
import { workerFile } from '../common/package.js';
import {
  type ActorName,
  BOARD,
  BUILDER,
  type Context,
  GATEWAY,
  JOURNAL,
  MONITOR,
} from '../contracts/actors.js';
import { Counters } from '../contracts/counters.js';
import type { Settings } from '../contracts/settings.js';
import { ThreadTable } from '../contracts/threads.js';
import type { Actor, ActorContext, Child, Definition } from '../runtime/index.js';

/** What every actor is sent. */
export interface SharedData {
  settings: Settings;
  counters: SharedArrayBuffer;
  deferMs: number;
  sliceMs?: number;
  threads?: SharedArrayBuffer;
}

export type ActorRow = Child<Definition, SharedData>;

/**
 * They start in this order, since each needs only those before it in order to start. They stop in
 * the reverse, so that every write that the gateway accepted is finished.
 *
 * The monitor and the builder hold only what they derive from the others, so they start afresh with
 * any of them. The new monitor's epoch tells every follower that something may have been missed.
 */
export const ACTORS: readonly ActorRow[] = [
  row(JOURNAL, createJournal, { neighbours: [MONITOR, GATEWAY], stopMs: 800 }),
  row(BOARD, createBoard, { neighbours: [MONITOR, JOURNAL], stopMs: 150 }),
  row(MONITOR, createMonitor, { neighbours: [BUILDER], stopMs: 100, restartOn: 'any-death' }),
  row(BUILDER, createBuilder, {
    neighbours: [BOARD, JOURNAL, MONITOR, GATEWAY],
    stopMs: 150,
    restartOn: 'any-death',
  }),
  row(GATEWAY, createGateway, { neighbours: [BOARD, JOURNAL, MONITOR, BUILDER], stopMs: 2_800 }),
];

export function row<Defined extends Definition>(
  actor: Defined,
  create: (context: Context) => Actor<Defined> | Promise<Actor<Defined>>,
  rules: Omit<Child, 'actor' | 'create'>,
): ActorRow {
  const contextOf = (context: ActorContext<SharedData>): Context => {
    const { settings, counters, deferMs, sliceMs } = context.data;
    setUpLog(settings);
    const threads = new ThreadTable(context.data.threads);
    threads.register(actor.name as ActorName);
    return { ...context, settings, counters: new Counters(counters), threads, deferMs, sliceMs };
  };
  return { actor, ...rules, create: (context) => create(contextOf(context)) };
}

export function onItsThread(child: ActorRow): ActorRow {
  return { ...child, thread: workerFile('actor') };
}

async function createJournal(context: Context): Promise<Actor<typeof JOURNAL>> {
  const { nats } = context.settings;
  const { openJournal } = await import('../domain/journal.js');
  if (!nats) return openJournal(context);
  const { join } = await import('../mesh/join.js');
  return openJournal(context, (replica) => join(replica, nats));
}

async function createBoard(context: Context): Promise<Actor<typeof BOARD>> {
  const { nats } = context.settings;
  const { Board } = await import('../board/board.js');
  if (!nats) return new Board(context);
  const { PeerSharing } = await import('../mesh/peer-sharing.js');
  return new Board(context, (sharer) => new PeerSharing(sharer, nats));
}

async function createMonitor(context: Context): Promise<Actor<typeof MONITOR>> {
  return new (await import('../monitor/monitor.js')).Monitor(context);
}

async function createBuilder(context: Context): Promise<Actor<typeof BUILDER>> {
  return new (await import('../builder/builder.js')).Builder(context);
}

async function createGateway(context: Context): Promise<Actor<typeof GATEWAY>> {
  const { Gateway } = await import('../gateway/gateway.js');
  const { mcpRoutes } = await import('../mcp/routes.js');
  return new Gateway(context, [mcpRoutes]);
}
