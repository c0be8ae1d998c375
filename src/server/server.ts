import { ignore, Logger, setUpLog } from '../common/log.js';
import { MANIFEST } from '../common/package.js';
import { JOURNAL, onStopRequest } from '../contracts/actors.js';
import { Counters } from '../contracts/counters.js';
import { ThreadTable } from '../contracts/threads.js';
import { publishAddress } from '../store/folder.js';
import { LIMITS } from '../protocol/limits.js';
import {
  type ActorSystem,
  startActors,
  type SupervisorEvent,
  type SystemOptions,
  ThreadsLeft,
} from '../runtime/index.js';
import { type ActorRow, ACTORS, onItsThread } from './actors.js';
import { watchCommits } from './commit-watch.js';
import { makeRoomFor, prepare, type ServerOptions, urlOf } from './options.js';

const DEFER_MS = 3;

export interface Server {
  /** Such as `http://127.0.0.1:7420`. */
  url: string;
  /** Resolves when the server has stopped: with an error, if it gave up by itself. */
  closed: Promise<Error | undefined>;
  /** Within 5 s: finishes the calls in progress, tells the clients, frees the port and folder. */
  close: () => Promise<void>;
}

export async function startServer(options: ServerOptions = {}): Promise<Server> {
  return (await startSystem(ACTORS.map(onItsThread), options)).server;
}

/** Runs these actors on the data folder of `options`, which it holds until they have stopped. */
export async function startSystem(
  rows: readonly ActorRow[],
  options: ServerOptions,
  systemOptions: Omit<SystemOptions, 'data'> = {},
): Promise<{ server: Server; system: ActorSystem; counters: Counters }> {
  const { settings, release } = prepare(options);
  const logger = new Logger(settings);
  const counters = new Counters();
  // A thread that could not be ended may yet write to the store, so the folder stays locked.
  const releaseAfter = (failure: unknown): unknown => failure instanceof ThreadsLeft || release();
  let hasFailed = false;
  setUpLog(settings);

  const commits = watchCommits(counters, systemOptions.stuckMs);
  const starting = startActors(rows, {
    data: {
      settings,
      counters: counters.memory,
      threads: new ThreadTable().memory,
      // On a manual clock the wait would never end.
      deferMs: systemOptions.manualTimeMs === undefined ? DEFER_MS : 0,
    },
    mailboxLimit: LIMITS.callsPerMailbox,
    heapMb: makeRoomFor(settings),
    onEvent(event) {
      // A restart that a test has asked for is no trouble.
      hasFailed ||= event.type !== 'restarted' && event.type !== 'lost';
      // What tells carry, every actor can do without or asks for again.
      const level = event.type === 'lost' ? 'debug' : hasFailed ? 'warn' : 'info';
      logger.write(level, wordsFor(event));
    },
    ...systemOptions,
  });
  let stuck: Error | undefined;
  const givenUp = commits.stuck.then((cause) => {
    stuck = cause;
    starting.then((started) => started.stop()).catch(ignore);
    throw new ThreadsLeft([JOURNAL.name], cause);
  });
  const system = await Promise.race([starting, givenUp]).catch((error: unknown) => {
    commits.cancel();
    releaseAfter(error);
    throw error;
  });

  let isStopping = false;
  const close = async (): Promise<void> => {
    if (!isStopping) logger.write('info', 'stopping');
    isStopping = true;
    await system.stop();
    await closed;
  };
  const url = urlOf(settings.host, counters.get('port'));
  const stopPublishing = counters.get('port') > 0 ? publishAddress(settings.data, url) : undefined;
  const stopListening = onStopRequest(settings.data, () => void close());
  const closed = system.closed.then((failure) => {
    commits.cancel();
    stopListening();
    stopPublishing?.();
    releaseAfter(failure);
    logger.write('info', 'stopped');
    return stuck && failure instanceof ThreadsLeft
      ? new ThreadsLeft([JOURNAL.name], stuck)
      : (failure ?? stuck);
  });

  const { version } = MANIFEST;
  logger.write('info', 'started', { url, version, pid: process.pid, data: settings.data });
  return { server: { url, closed, close }, system, counters };
}

function wordsFor(event: SupervisorEvent): string {
  switch (event.type) {
    case 'died':
      return `the ${event.actor} died: ${event.cause}`;
    case 'restart_failed':
      return `a restart of the ${event.actor} failed: ${event.cause}`;
    case 'gave_up':
      return `the ${event.actor} is given up: ${event.cause}`;
    case 'lost':
      return `${event.count} of ${event.actor}.${event.method} will never be handled`;
    case 'restarted':
      return `the ${event.actor} is running again`;
    case 'stop_timed_out':
      return `the ${event.actor} did not stop in time, so its thread is ended`;
  }
}
