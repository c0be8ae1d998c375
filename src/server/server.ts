import { publishAddress } from '../journal/store/address.js';
import type { ActorName } from '../runtime/actor.js';
import { Logger, setUpLog } from '../runtime/log.js';
import { MANIFEST } from '../runtime/manifest.js';
import { onStopRequest } from '../runtime/stop-request.js';
import { Supervisor } from '../runtime/supervisor.js';
import { prepare, type ServerOptions, urlOf } from './options.js';

export interface Server {
  /** Such as `http://127.0.0.1:7420`. */
  url: string;
  /** Resolves when the server has stopped: with an error, if it gave up by itself. */
  closed: Promise<Error | undefined>;
  /** Within 5 s: finishes the calls in progress, tells the clients, frees the port and folder. */
  close: () => Promise<void>;
}

/** A thread that hangs in the kernel or in native code can't be ended, and holds its process. */
export class ThreadsLeft extends Error {
  constructor(names: ActorName[], failure: Error | undefined) {
    const left = `the thread of the ${names.join(' and the ')} could not be ended`;
    super(failure ? `${failure.message}; ${left}` : left);
  }
}

export async function startServer(options: ServerOptions = {}): Promise<Server> {
  return (await startSupervised(options)).server;
}

export async function startSupervised(
  options: ServerOptions,
  watchdogLookMs?: number,
): Promise<{ server: Server; supervisor: Supervisor }> {
  const { settings, release } = prepare(options);
  setUpLog(settings);
  const logger = new Logger(settings);
  let end!: (failure?: Error) => void;
  const closed = new Promise<Error | undefined>((resolve) => (end = resolve)).then(
    async (failure) => {
      stopListening();
      logger.write('info', 'stopping');
      const left = await supervisor.stop();
      // Such a thread may yet write to the store, so the folder stays locked.
      if (left.length > 0) return new ThreadsLeft(left, failure);
      release();
      logger.write('info', 'stopped');
      return failure;
    },
  );
  const close = async (): Promise<void> => {
    end();
    await closed;
  };
  const stopListening = onStopRequest(settings.data, () => end());
  const supervisor = new Supervisor(settings, (failure) => end(failure), watchdogLookMs);
  try {
    const url = urlOf(settings.host, await supervisor.start());
    publishAddress(settings.data, url);
    const { version } = MANIFEST;
    logger.write('info', 'started', { url, version, pid: process.pid, data: settings.data });
    return { server: { url, closed, close }, supervisor };
  } catch (error) {
    end();
    throw (await closed) ?? error;
  }
}
