import { type Command, InvalidArgumentError, Option } from 'commander';
import { ChildServer } from '../load/child-server.js';
import { megabytes, rounded } from '../load/figures.js';
import { DEFAULTS, FRAME_SETS, type Plan } from '../load/plan.js';
import { clientLimit, isSound } from '../load/report.js';
import type { Tick } from '../load/run.js';
import { invalid, messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { clientFor, type ConnectionOptions, JSON_OPTION, targetFor } from './connection.js';
import { EXIT } from './exit-codes.js';
import { durationMs, wholeNumber } from './flags.js';
import { reportLines } from './load-text.js';
import { note, print, printJson } from './output.js';

type LoadOptions = ConnectionOptions &
  Omit<Plan, 'url' | 'project' | 'rival' | 'threads'> & {
    threads?: number;
    rate: number;
    duration: number;
    warmUp: number;
    json?: true;
  };

const MOST_CHANGES_PER_SECOND = 1_000_000;

export function addLoadCommand(program: Command): void {
  const choice = (flags: string, words: string, choices: readonly string[]): Option =>
    new Option(flags, words).choices(choices).default(choices[0]);
  const time = (flags: string, words: string, usual: string): Option =>
    new Option(flags, words).argParser(durationMs).default(durationMs(usual), usual);
  program
    .command('load')
    .description('Measure the fan-out, on a server of its own or at --url')
    .option('--sockets <count>', 'Followers of the board', wholeNumber(1), DEFAULTS.sockets)
    .option(
      '--writers <count>',
      'Agents that announce',
      wholeNumber(1, LIMITS.peersPerProject),
      DEFAULTS.writers,
    )
    .option('--rate <changes>', 'Changes a second, by all writers together', rate, 100)
    .addOption(time('--duration <time>', 'How long to measure', '10s'))
    .addOption(time('--warm-up <time>', 'How long to write before that', '1s'))
    .addOption(choice('--transport <name>', 'How the followers connect', ['ws', 'sse']))
    .addOption(choice('--encoding <name>', 'Of WebSocket frames', ['msgpack', 'json']))
    .addOption(choice('--frames <list>', 'What the followers ask for', FRAME_SETS))
    .option('--slow <share>', 'Followers that stop reading, as 0.1 or 10%', share, DEFAULTS.slow)
    .option(
      '--sample <count>',
      'Followers that decode every frame',
      wholeNumber(1),
      DEFAULTS.sample,
    )
    .option(
      '--threads <count>',
      'Threads for the followers (default: up to half the cores)',
      wholeNumber(1, 256),
    )
    .option(...JSON_OPTION)
    .optionsGroup('Connection:')
    .option(
      '--url <url>',
      'A running server. BOARDCAST_URL is not read, so none is loaded by accident',
    )
    .option('--token <token>', 'Better given in BOARDCAST_TOKEN, where `ps` does not show it')
    .option(
      '--project <name>',
      'An empty project, for a token that is tied to one (else a new one)',
    )
    .action(load);
}

async function load(options: LoadOptions): Promise<void> {
  if (options.duration === 0) throw invalid('duration', 'must be more than 0');
  if (options.url !== undefined) return loadServer({ ...options, ...targetFor(options) }, true);
  if (options.sockets + options.writers > LIMITS.connections) {
    throw invalid('sockets', `with the writers, a server takes at most ${LIMITS.connections}`);
  }
  const server = await ChildServer.start();
  try {
    await loadServer({ ...options, url: server.url, token: undefined }, false);
  } finally {
    await server.stop();
  }
}

async function loadServer(
  options: LoadOptions & { url: string },
  outlivesRun: boolean,
): Promise<void> {
  const { rate, duration, warmUp, json, ...planned } = options;
  const { LoadRun } = await import('../load/run.js');
  const run = new LoadRun(planned);
  const { token: _token, ...plan } = run.plan;
  try {
    note(
      `Connecting ${rounded(plan.sockets)} sockets and ${rounded(plan.writers)} writers to project ${plan.project} at ${plan.url}`,
    );
    await run.connect(({ reading }) => note(`  ${rounded(reading)} connected`));

    const interruption = new AbortController();
    const { signal } = interruption;
    process.once('SIGINT', () => interruption.abort());
    note(`Writing ${rounded(rate)} changes a second. Ctrl-C ends it early, with a report`);
    await run.warmUp({ rate, durationMs: warmUp, signal });
    const report = await run.measure({ rate, durationMs: duration, signal }, showTick);

    if (!isSound(report)) process.exitCode = EXIT.failed;
    const limit = clientLimit(report, plan.url) ?? null;
    if (json)
      await printJson({
        plan: { ...plan, rate, durationMs: duration },
        ...report,
        clientLimit: limit,
      });
    else await print(['', ...reportLines(report, plan)]);
  } finally {
    await run.close();
    if (outlivesRun && options.project === undefined && run.hasWritten)
      await removeProject(options, plan.project);
  }
}

async function removeProject(options: ConnectionOptions, project: string): Promise<void> {
  await clientFor(options)
    .call('projects/remove', { project }, { timeoutMs: 10_000 })
    .catch((error: unknown) =>
      note(`Project ${project} is left on the server: ${messageOf(error)}`),
    );
}

function showTick({ deliveriesPerSecond, reading, residentBytes }: Tick): void {
  const memory =
    residentBytes === undefined ? '' : `; the server holds ${megabytes(residentBytes)}`;
  note(`  ${rounded(deliveriesPerSecond)} deliveries/s to ${rounded(reading)} sockets${memory}`);
}

function rate(text: string): number {
  const value = /^\d*\.?\d+$/.test(text) ? Number(text) : Number.NaN;
  if (value > 0 && value <= MOST_CHANGES_PER_SECOND) return value;
  throw new InvalidArgumentError(
    `It must be a number above 0, and at most ${MOST_CHANGES_PER_SECOND}.`,
  );
}

function share(text: string): number {
  const [, amount, percentSign] = /^(\d*\.?\d+)(%)?$/.exec(text) ?? [];
  const value = Number(amount) / (percentSign ? 100 : 1);
  if (value < 1) return value;
  throw new InvalidArgumentError('It must be a share below the whole, as in 0.1 or 10%.');
}
