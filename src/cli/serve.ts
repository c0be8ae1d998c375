import { type Command, Option } from 'commander';
import { LOG_FORMATS, LOG_LEVELS, Logger, type LogSettings, USUAL_LOG } from '../common/log.js';
import { BoardcastError, messageOf } from '../protocol/errors.js';
import { TIMES } from '../protocol/limits.js';
import { DEFAULT_PORT } from '../protocol/routes.js';
import type { ServerOptions } from '../server/options.js';
import { EXIT, EXIT_OF_REFUSAL } from './exit-codes.js';
import { dataOption, durationMs, wholeNumber } from './flags.js';
import { addNatsServerFlags, type NatsFlags, natsOptionsOf } from './nats-flags.js';

type Flags = ServerOptions &
  LogSettings &
  NatsFlags & { retain?: number; allowHost?: string[]; allowOrigin?: string[] };

export function addServeCommand(program: Command): void {
  const command = program
    .command('serve')
    .description('Run the server')
    .option('--port <port>', 'the port; 0 picks a free one', wholeNumber(0), DEFAULT_PORT)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--allow-host <name...>', 'other names that it is reached by, as through a proxy')
    .option('--allow-origin <origin...>', 'other sites whose pages may call it')
    .addOption(dataOption())
    .option(
      '--refresh-ms <ms>',
      'how often to look for idle peers',
      wholeNumber(0),
      TIMES.refreshMs,
    )
    .option(
      '--idle-ms <ms>',
      'how long a peer is quiet before it is idle',
      wholeNumber(0),
      TIMES.idleMs,
    )
    .option(
      '--writers <count>',
      'threads that help to write to sockets (default: cores - 1, up to 7)',
      wholeNumber(0),
    )
    .option(
      '--memory-mb <mb>',
      "how much memory the stored state may take (default: 40% of Node's heap)",
      wholeNumber(1),
    )
    .option('--retain <time>', 'how long to keep events, at least (default: 30d)', durationMs)
    .addOption(
      new Option('--log-level <level>', 'info adds start, stop and refused tokens; debug, requests')
        .choices(LOG_LEVELS)
        .default(USUAL_LOG.logLevel),
    )
    .addOption(
      new Option('--log-format <format>', 'the form of the log on standard error')
        .choices(LOG_FORMATS)
        .default(USUAL_LOG.logFormat),
    );
  addNatsServerFlags(command).action((flags: Flags) =>
    serve(flags).catch((error: unknown) => fail(error, flags)),
  );
}

/** Whoever reads the log as JSON needs its last line most. */
function fail(error: unknown, flags: Flags): void {
  if (flags.logFormat !== 'json') throw error;
  new Logger(flags).write('error', messageOf(error));
  process.exitCode = error instanceof BoardcastError ? EXIT_OF_REFUSAL[error.code] : EXIT.failed;
}

async function serve({ retain, allowHost, allowOrigin, ...options }: Flags): Promise<void> {
  const { startServer } = await import('../server/server.js');
  const { ThreadsLeft } = await import('../runtime/index.js');
  const giveUp = (failure: unknown): never => {
    if (failure instanceof ThreadsLeft) {
      new Logger(options).write('error', failure.message);
      // An ordinary exit would wait for that thread.
      process.kill(process.pid, 'SIGKILL');
    }
    throw failure;
  };
  const server = await startServer({
    ...options,
    nats: natsOptionsOf(options),
    retainMs: retain,
    allowHosts: allowHost,
    allowOrigins: allowOrigin,
  }).catch(giveUp);
  // A second signal changes nothing: npm passes on the one that the terminal has sent already.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(signal, () => void server.close());
  console.log(`Boardcast is listening on ${server.url}, with its data in ${options.data}`);
  const failure = await server.closed;
  if (failure) giveUp(failure);
}
