import { type Command, InvalidArgumentError, Option } from 'commander';
import { ChildServer } from '../load/child-server.js';
import { rounded, size } from '../load/figures.js';
import type { Pace } from '../load/pace.js';
import {
  amountsOf,
  DEFAULTS,
  FILLINGS,
  FRAME_SETS,
  hasScenario,
  mixOf,
  type Plan,
  projectsOf,
  SCENARIO_NAMES,
} from '../load/plan.js';
import type { Tick } from '../load/run.js';
import type { Script } from '../load/scenarios/scenario.js';
import { RATES, type Step } from '../load/search.js';
import type { Goals } from '../load/session.js';
import { parseThreshold } from '../load/thresholds.js';
import { invalid, messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { clientFor, type ConnectionOptions, JSON_OPTION, targetFor } from './connection.js';
import { EXIT } from './exit-codes.js';
import { durationMs, wholeNumber } from './flags.js';
import { REPORT_OPTION, requireWritable, sectionLines, writeReport } from './load-output.js';
import { note, print, printJson } from './output.js';

type Shared = 'scenario' | 'projects' | 'writers' | 'transport' | 'encoding' | 'frames';

type LoadOptions = ConnectionOptions &
  Pick<Plan, Shared | 'slow' | 'sample' | 'overlap'> & {
    script?: string;
    fill?: string;
    payload: number;
    sockets: number[];
    threads?: number;
    rate: number[];
    duration: number;
    warmUp: number;
    hold: number;
    maxP99?: number;
    threshold?: string[];
    findMax?: true;
    baseline?: string;
    maxRegression?: number;
    report?: string;
    json?: true;
  };

/** All that the flags ask for, checked. */
interface Order {
  plan: Partial<Plan>;
  script: Script | undefined;
  pace: Pace & { signal: AbortSignal };
  goals: Goals;
}

/** Well inside a lease, and inside the longest wait. */
const LONGEST_HOLD_MS = 30_000;
const SEARCH_STEP_MS = 3_000;
/** Ten windows, of the shortest kind. */
const SHORTEST_GATE_MS = 1_000;
/** A claim's event, and the answer to it, must fit in a transaction. */
const LARGEST_PAYLOAD_BYTES = 250_000;
/** `timeout` and npm pass a signal on beside the one that the whole group gets. */
const SAME_SIGNAL_MS = 1_000;
const LAST_WORDS_MS = 100;

export function addLoadCommand(program: Command): void {
  const choice = (flags: string, words: string, choices: readonly string[]): Option =>
    new Option(flags, words).choices(choices).default(choices[0]);
  const time = (flags: string, words: string, usual: string): Option =>
    new Option(flags, words).argParser(durationMs).default(durationMs(usual), usual);
  const ramp = (
    flags: string,
    words: string,
    read: (text: string) => number,
    usual: number,
  ): Option =>
    new Option(flags, words)
      .argParser((text) => text.split('..').map((point) => read(point)))
      .default([usual], String(usual));
  program
    .command('load')
    .description('Put a server under load, one of its own or that at --url')
    .option(
      '--scenario <mix>',
      `What the writers do: one of ${SCENARIO_NAMES.join(', ')}, or weights such as announce=70,claims=30`,
      DEFAULTS.scenario,
    )
    .option('--script <file>', 'A module whose default export is your own turn')
    .option('--fill <rows>', `Fill each project first, as claims=3000: ${FILLINGS.join(', ')}`)
    .option('--payload <size>', 'Text that each change carries, as 500b or 2kb', payload, 0)
    .option(
      '--projects <count>',
      'Share the sockets and writers among so many',
      wholeNumber(1, LIMITS.projects),
      DEFAULTS.projects,
    )
    .addOption(
      ramp(
        '--sockets <count>',
        'Followers, or a ramp such as 100..5000',
        wholeNumber(1),
        DEFAULTS.sockets,
      ),
    )
    .option(
      '--writers <count>',
      'Agents that make the changes',
      wholeNumber(1, LIMITS.peersPerProject),
      DEFAULTS.writers,
    )
    .addOption(
      ramp(
        '--rate <changes>',
        'Changes a second by all writers, or a ramp such as 0..500..100',
        rate,
        100,
      ),
    )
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
    .option(
      '--threshold <bound>',
      "Or if any figure of --json is out of bounds, as 'callMs.p95<20ms'. Repeatable",
      (text: string, earlier?: string[]) => [...(earlier ?? []), text],
    )
    .option(
      '--find-max',
      'Raise the rate until it misses a threshold, or p99 passes --max-p99 (else 250ms)',
    )
    .option('--baseline <file.json>', "Compare with an earlier run's --json")
    .option(
      '--max-regression <share>',
      'Exit with 1 if it is so much worse than that, beyond the noise',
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
      'An empty project, which is kept, for a token that is tied to one (else a new one)',
    )
    .action(load);
}

async function load(options: LoadOptions, command: Command): Promise<void> {
  const order = await orderOf(options, (name) => command.getOptionValueSource(name) === 'cli');
  if (options.report !== undefined) await requireWritable(options.report);
  try {
    if (options.url === undefined) await loadOwnServer(options, order);
    else await loadServer({ ...options, ...targetFor(options) }, order, true);
  } finally {
    // A script may have left a timer or a socket open.
    if (order.script) setTimeout(() => process.exit(), LAST_WORDS_MS).unref();
  }
}

async function loadOwnServer(options: LoadOptions, order: Order): Promise<void> {
  if (
    Math.max(...options.sockets) + Math.max(options.writers, options.projects) >
    LIMITS.connections
  ) {
    throw invalid('sockets', `with the writers, a server takes at most ${LIMITS.connections}`);
  }
  const server = await ChildServer.start();
  try {
    await loadServer({ ...options, url: server.url, token: undefined }, order, false);
  } finally {
    await server.stop();
  }
}

async function orderOf(options: LoadOptions, isGiven: (flag: string) => boolean): Promise<Order> {
  const { findMax, maxRegression, rate: rates } = options;
  const { loadScript } = await import('../load/scenarios/script.js');
  const [script, scripted] = options.script === undefined ? [] : await loadScript(options.script);
  const plan = {
    ...planOf(options),
    scenario: script && !isGiven('scenario') ? 'script' : options.scenario,
    script: scripted,
  };
  const duration = findMax && !isGiven('duration') ? SEARCH_STEP_MS : options.duration;
  const isRamp = rates.length > 1;
  const [firstSockets = 0, sockets = Infinity, ...more] = options.sockets;
  const follows = mixOf(plan).map(({ follow }) => follow);
  const faults: [flag: string, isWrong: unknown, words: string][] = [
    ['duration', duration === 0, 'must be more than 0'],
    ['rate', Math.max(...rates) === 0, 'must be more than 0'],
    ['hold', options.hold > LONGEST_HOLD_MS, `must be at most ${LONGEST_HOLD_MS / 1000}s`],
    [
      'hold',
      isGiven('hold') && !hasScenario(plan, 'claims', 'lock'),
      'is only for --scenario claims, lock',
    ],
    [
      'overlap',
      isGiven('overlap') && !hasScenario(plan, 'claims'),
      'is only for --scenario claims',
    ],
    [
      'frames',
      isGiven('frames') && !follows.includes('blackboard'),
      'is only for a scenario that follows the blackboard',
    ],
    [
      'script',
      script && !hasScenario(plan, 'script'),
      'needs a weight in --scenario, as script=30',
    ],
    ['scenario', !script && hasScenario(plan, 'script'), 'script needs --script'],
    ['sockets', more.length > 0 || firstSockets >= sockets, 'can only rise, as in 100..5000'],
    ['sockets', plan.firstSockets && hasScenario(plan, 'reconnect'), 'has no ramp in reconnect'],
    ['find-max', findMax && (isRamp || plan.firstSockets), 'sets its own pace, and takes no ramp'],
    ['max-regression', maxRegression !== undefined && !options.baseline, 'needs --baseline'],
    [
      'max-regression',
      maxRegression !== undefined && duration < SHORTEST_GATE_MS,
      'needs a --duration of 1s or more, to know its noise',
    ],
  ];
  for (const [flag, isWrong, words] of faults) if (isWrong) throw invalid(flag, words);

  const pace = { rate: Math.max(...rates), ramp: isRamp ? rates : undefined, durationMs: duration };
  const goals: Goals = {
    maxP99Ms: options.maxP99,
    thresholds: options.threshold?.map(parseThreshold) ?? [],
    findsMax: findMax,
    maxRegression,
  };
  if (options.baseline !== undefined) {
    const { parseBaseline } = await import('../load/baseline.js');
    const { requireSameLoad } = await import('../load/session.js');
    const { readTextFile } = await import('./text-file.js');
    goals.baseline = parseBaseline((await readTextFile(options.baseline)).text);
    requireSameLoad(plan, pace, goals);
  }
  return { plan, script, pace: { ...pace, signal: interruption() }, goals };
}

/** The plan is printed with `--json`, so it takes none of the other flags. */
function planOf(options: LoadOptions): Partial<Plan> {
  const { project, projects, threads, transport, encoding, frames, slow, sample, overlap } =
    options;
  const [sockets, firstSockets] = options.sockets.toReversed();
  const fill =
    options.fill === undefined
      ? undefined
      : Object.fromEntries(amountsOf('fill', options.fill, FILLINGS));
  const followers = { sockets, firstSockets, threads, transport, encoding, frames, slow, sample };
  const turns = { overlap, holdMs: options.hold, payloadBytes: options.payload };
  return {
    project,
    projects,
    fill,
    writers: Math.max(options.writers, projects),
    ...turns,
    ...followers,
  };
}

/** The first signal ends the run in order. A later one ends the process. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  let firstAtMs = Infinity;
  const interrupt = (): void => {
    if (performance.now() > firstAtMs + SAME_SIGNAL_MS) process.exit(EXIT.failed);
    firstAtMs = Math.min(firstAtMs, performance.now());
    controller.abort(new Error('interrupted before anything was measured'));
  };
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, interrupt);
  return controller.signal;
}

async function loadServer(
  options: LoadOptions & { url: string },
  { script, pace, goals, ...order }: Order,
  outlivesRun: boolean,
): Promise<void> {
  const { url, token, project, projects } = options;
  const { LoadRun } = await import('../load/run.js');
  const { flamesUnder, measureAndJudge } = await import('../load/session.js');
  const { describe } = await import('../load/summary.js');
  const run = new LoadRun({ ...order.plan, url, token });
  const { plan } = run;
  const { signal } = pace;
  try {
    const where = projects > 1 ? `projects ${plan.project}-1 and on` : `project ${plan.project}`;
    note(`Connecting to ${where} at ${url}${plan.fill ? ', and filling it' : ''}`);
    await run.connect({
      script,
      signal,
      onTick: ({ reading }) => reading > 0 && note(`  ${rounded(reading)} connected`),
    });

    note(
      `Writing: ${describe(plan, pace)}${options.findMax ? ' at first' : ''}. Ctrl-C ends it early, with a report`,
    );
    const firstRate = pace.ramp?.find((rate) => rate > 0) ?? pace.rate;
    await run.warmUp({ rate: firstRate, durationMs: options.warmUp, signal });
    const { rate, json, page, misses } = await measureAndJudge(run, pace, goals, {
      onTick: showTick,
      onStep: showStep,
      onDoubt: () => note('That was worse than the baseline. Measuring once more, to be sure'),
    });

    if (page.failures.length > 0) process.exitCode = EXIT.failed;
    if (options.json) await printJson(json);
    else await print([...sectionLines(page.sections), '', ...page.verdict, ...misses]);
    if (options.report === undefined) return;
    note('Sampling the server under the same load, for the flame graphs');
    await writeReport(options.report, { ...page, ...(await flamesUnder(run, { ...pace, rate })) });
  } finally {
    await run.close();
    const agent = run.wroteAs;
    if (outlivesRun && project === undefined && agent !== undefined)
      await Promise.all(projectsOf(plan).map((name) => removeProject({ ...options, agent }, name)));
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
  const memory = residentBytes === undefined ? '' : `; the server holds ${size(residentBytes)}`;
  note(`  ${rounded(deliveriesPerSecond)} deliveries/s to ${rounded(reading)} sockets${memory}`);
}

function showStep({ rate, report, miss }: Step): void {
  note(
    `  ${rounded(rate)} a second: ${miss ?? `held, with a p99 of ${rounded(report.latencyMs.p99)} ms`}`,
  );
}

function rate(text: string): number {
  const value = /^\d*\.?\d+$/.test(text) ? Number(text) : Number.NaN;
  if (value <= RATES.most) return value;
  throw new InvalidArgumentError(
    `It must be a number up to ${RATES.most}, or a ramp such as 100..500.`,
  );
}

function payload(text: string): number {
  const [, amount, unit = ''] = /^(\d*\.?\d+) *(k?)b?$/i.exec(text) ?? [];
  const bytes = Math.round(Number(amount) * (unit ? 1_000 : 1));
  if (bytes <= LARGEST_PAYLOAD_BYTES) return bytes;
  throw new InvalidArgumentError(
    `It must be a size as in 500b or 2kb, up to ${size(LARGEST_PAYLOAD_BYTES)}.`,
  );
}

function share(range: string, isInRange: (value: number) => boolean): (text: string) => number {
  return (text) => {
    const [, amount, percentSign] = /^(\d*\.?\d+)(%)?$/.exec(text) ?? [];
    const value = Number(amount) / (percentSign ? 100 : 1);
    if (isInRange(value)) return value;
    throw new InvalidArgumentError(`It must be a share ${range}, as in 0.1 or 10%.`);
  };
}
