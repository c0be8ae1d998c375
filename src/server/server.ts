import { Supervisor } from '../runtime/supervisor.js';
import { prepare, type ServerOptions, urlOf } from './options.js';

export interface Server {
  /** Such as `http://127.0.0.1:7420`. */
  url: string;
  /** Resolves when the server has stopped: with an error, if it gave up by itself. */
  closed: Promise<Error | undefined>;
  /** Finishes the writes in progress, tells the clients, and frees the port and the data folder. */
  close: () => Promise<void>;
}

export async function startServer(options: ServerOptions = {}): Promise<Server> {
  return (await startSupervised(options)).server;
}

export async function startSupervised(
  options: ServerOptions,
): Promise<{ server: Server; supervisor: Supervisor }> {
  const { settings, release } = prepare(options);
  let end: (failure?: Error) => void;
  const closed = new Promise<Error | undefined>((resolve) => (end = resolve)).then(
    async (failure) => {
      await supervisor.stop();
      release();
      return failure;
    },
  );
  const close = async (): Promise<void> => {
    end();
    await closed;
  };
  const supervisor = new Supervisor(settings, (failure) => end(failure));
  try {
    const url = urlOf(settings.host, await supervisor.start());
    return { server: { url, closed, close }, supervisor };
  } catch (error) {
    await close();
    throw error;
  }
}
