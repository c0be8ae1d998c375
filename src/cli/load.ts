import { type Command, InvalidArgumentError, Option } from 'commander';
import { ChildServer } from '../load/child-server.js';
import { megabytes, rounded } from '../load/figures.js';
import {
  DEFAULTS,
  FRAME_SETS,
  type Plan,
  projectsOf,
  SCENARIO_NAMES,
  type ScenarioName,
} from '../load/plan.js';
import type { PlanOptions, Tick } from '../load/run.js';
import { RATES, type Step } from '../load/search.js';
import type { Goals } from '../load/session.js';
import { invalid, messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { clientFor, type ConnectionOptions, JSON_OPTION, targetFor } from './connection.js';
import { EXIT } from './exit-codes.js';
import { durationMs, wholeNumber } from './flags.js';
import { REPORT_OPTION, requireWritable, sectionLines, writeReport } from './load-output.js';
import { note, print, printJson } from './output.js';

type LoadOptions = ConnectionOptions &
  Omit<Plan, 'url' | 'project' | 'rival' | 'threads' | 'holdMs' | 'readsLate' | 'settleMs'> & {
    threads?: number;
    rate: number;
    duration: number;
    warmUp: number;
    hold: number;
    maxP99?: number;
    findMax?: true;
    baseline?: string;
    maxRegression?: number;
    report?: string;
    json?: true;
  };

/** Well inside a lease, and inside the longest wait. */
const LONGEST_HOLD_MS = 30_000;
const SEARCH_STEP_MS = 3_000;
/** The flags that only some scenarios heed. */
const ONLY_FOR: Record<string, ScenarioName[]> = {
  overlap: ['claims'],
  hold: ['claims', 'lock'],
  frames: ['announce', 'claims', 'lock', 'reconnect'],
};

export function addLoadCommand(program: Command): void {
  const choice = (flags: string, words: string, choices: readonly string[]): Option =>
    new Option(flags, words).choices(choices).default(choices[0]);
  const time = (flags: string, words: string, usual: string): Option =>
    new Option(flags, words).argParser(durationMs).default(durationMs(usual), usual);
  program
    .command('load')
    .description('Put a server under load, one of its own or that at --url')
    .addOption(choice('--scenario <name>', 'What the writers do', SCENARIO_NAMES))
    .option(
      '--projects <count>',
      'Share the sockets and writers among so many',
      wholeNumber(1, LIMITS.projects),
      DEFAULTS.projects,
    )
    .option('--sockets <count>', 'Followers of the board', wholeNumber(1), DEFAULTS.sockets)
    .option(
      '--writers <count>',
      'Agents that make the changes',
      wholeNumber(1, LIMITS.peersPerProject),
      DEFAULTS.writers,
    )
    .option('--rate <changes>', 'Changes a second, by all writers together', rate, 100)
    .addOption(
      time('--duration <time>', 'How long to measure; a step of --find-max takes 3s', '10s'),
    )
    .addOption(time('--warm-up <time>', 'How long to write before that', '1s'))
    .option(
      '--overlap <share>',
      'Claims on paths that meet, as 0.2 or 20%',
      share('at most the whole', (value) => value <= 1),
      DEFAULTS.overlap,
    )
    .addOption(
      time('--hold <time>', 'How long a claim or the lock is kept', `${DEFAULTS.holdMs}ms`),
    )
    .addOption(choice('--transport <name>', 'How the followers connect', ['ws', 'sse']))
    .addOption(choice('--encoding <name>', 'Of WebSocket frames', ['msgpack', 'json']))
    .addOption(choice('--frames <list>', 'What the followers ask for', FRAME_SETS))
    .option(
      '--slow <share>',
      'Followers that stop reading, as 0.1 or 10%',
      share('below the whole', (value) => value < 1),
      DEFAULTS.slow,
    )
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
    .option(...REPORT_OPTION)
    .option(...JSON_OPTION)
    .optionsGroup('Thresholds:')
    .option(
      '--max-p99 <time>',
      'Exit with 1 if the p99 from change to socket is longer',
      durationMs,
    )
    .option('--find-max', 'Raise the rate until p99 passes --max-p99 (else 250ms)')
    .option('--baseline <file.json>', "Compare with an earlier run's --json")
    .option(
      '--max-regression <share>',
      'Exit with 1 if it is so much worse than that',
      share('of 0 or more', (value) => value >= 0),
    )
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

async function load(options: LoadOptions, command: Command): Promise<void> {
  const isGiven = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
  if (options.duration === 0) throw invalid('duration', 'must be more than 0');
  if (options.hold > LONGEST_HOLD_MS)
    throw invalid('hold', `must be at most ${LONGEST_HOLD_MS / 1000}s`);
  for (const [name, scenarios] of Object.entries(ONLY_FOR)) {
    if (isGiven(name) && !scenarios.includes(options.scenario))
      throw invalid(name, `is only for --scenario ${scenarios.join(', ')}`);
  }
  if (options.maxRegression !== undefined && options.baseline === undefined)
    throw invalid('max-regression', 'needs --baseline');
  if (options.findMax && !isGiven('duration')) options.duration = SEARCH_STEP_MS;
  const goals = await goalsOf(options);
  if (options.report !== undefined) await requireWritable(options.report);

  if (options.url !== undefined)
    return loadServer({ ...options, ...targetFor(options) }, goals, true);
  if (options.sockets + Math.max(options.writers, options.projects) > LIMITS.connections) {
    throw invalid('sockets', `with the writers, a server takes at most ${LIMITS.connections}`);
  }
  const server = await ChildServer.start();
  try {
    await loadServer({ ...options, url: server.url, token: undefined }, goals, false);
  } finally {
    await server.stop();
  }
}

async function goalsOf({ maxP99, findMax, baseline, maxRegression }: LoadOptions): Promise<Goals> {
  const goals = { maxP99Ms: maxP99, findsMax: findMax, maxRegression };
  if (baseline === undefined) return goals;
  const { parseBaseline } = await import('../load/baseline.js');
  const { readTextFile } = await import('./text-file.js');
  return { ...goals, baseline: parseBaseline((await readTextFile(baseline)).text) };
}

async function loadServer(
  options: LoadOptions & { url: string },
  goals: Goals,
  outlivesRun: boolean,
): Promise<void> {
  const { url, project, projects, sockets } = options;
  const { LoadRun } = await import('../load/run.js');
  const { flamesUnder, measureAndJudge } = await import('../load/session.js');
  const run = new LoadRun(planOf(options));
  const { plan } = run;
  try {
    const where =
      projects > 1
        ? `${rounded(projects)} projects, ${plan.project}-1 and on,`
        : `project ${plan.project}`;
    note(
      `Connecting ${rounded(sockets)} sockets and ${rounded(plan.writers)} writers to ${where} at ${url}`,
    );
    await run.connect(({ reading }) => note(`  ${rounded(reading)} connected`));

    const interruption = new AbortController();
    process.once('SIGINT', () => interruption.abort());
    const pace = { rate: options.rate, durationMs: options.duration, signal: interruption.signal };
    note(
      `Writing ${rounded(pace.rate)} changes a second${options.findMax ? ' at first' : ''}. Ctrl-C ends it early, with a report`,
    );
    await run.warmUp({ ...pace, durationMs: options.warmUp });
    const { rate, json, page, misses } = await measureAndJudge(run, pace, goals, {
      onTick: showTick,
      onStep: showStep,
    });

    if (page.failures.length > 0) process.exitCode = EXIT.failed;
    if (options.json) await printJson(json);
    else await print([...sectionLines(page.sections), '', ...page.verdict, ...misses]);
    if (options.report === undefined) return;
    note('Sampling the server under the same load, for the flame graphs');
    await writeReport(options.report, { ...page, ...(await flamesUnder(run, { ...pace, rate })) });
  } finally {
    await run.close();
    if (outlivesRun && project === undefined && run.hasWritten)
      await Promise.all(projectsOf(plan).map((name) => removeProject(options, name)));
  }
}

/** The plan is printed with `--json`, so it takes none of the other flags. */
function planOf(options: LoadOptions & { url: string }): PlanOptions {
  const { url, token, project, scenario, projects, sockets, writers, threads } = options;
  const { transport, encoding, frames, slow, sample, overlap, hold: holdMs } = options;
  const followers = { sockets, threads, transport, encoding, frames, slow, sample };
  return { url, token, project, scenario, projects, writers, overlap, holdMs, ...followers };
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

function showStep({ rate, report, miss }: Step): void {
  note(
    `  ${rounded(rate)} a second: ${miss ?? `held, with a p99 of ${rounded(report.latencyMs.p99)} ms`}`,
  );
}

function rate(text: string): number {
  const value = /^\d*\.?\d+$/.test(text) ? Number(text) : Number.NaN;
  if (value > 0 && value <= RATES.most) return value;
  throw new InvalidArgumentError(`It must be a number above 0, and at most ${RATES.most}.`);
}

function share(range: string, isInRange: (value: number) => boolean): (text: string) => number {
  return (text) => {
    const [, amount, percentSign] = /^(\d*\.?\d+)(%)?$/.exec(text) ?? [];
    const value = Number(amount) / (percentSign ? 100 : 1);
    if (isInRange(value)) return value;
    throw new InvalidArgumentError(`It must be a share ${range}, as in 0.1 or 10%.`);
  };
}
