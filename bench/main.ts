// Runs the cases, and prints each figure with its target. A missed target leaves the exit code at
// 0, and a case that fails or overruns makes it 1. Every server is a fresh process on loopback,
// with its store in the temporary folder: set TMPDIR to a real disk if that is in memory, or the
// syncs are free. It needs a quiet machine, and an open-file limit of 11,000 or more.
import { availableParallelism, cpus, totalmem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { messageOf } from '../src/protocol/errors.js';
import { Bench, type Case } from './bench.js';
import { contentionCases } from './contention/index.js';
import { type Figure, markdownTable, measuredText, targetText, verdictOf } from './figures.js';

const CASES: Record<string, () => Promise<{ default: Case }>> = {
  latency: () => import('./cases/latency.js'),
  'full-board': () => import('./cases/full-board.js'),
  appends: () => import('./cases/appends.js'),
  'catch-up': () => import('./cases/catch-up.js'),
  restart: () => import('./cases/restart.js'),
  tickets: () => import('./cases/tickets.js'),
  claims: () => import('./cases/claims.js'),
  'fan-out': () => import('./cases/fan-out.js'),
  stalled: () => import('./cases/stalled.js'),
  resume: () => import('./cases/resume.js'),
  scaling: () => import('./cases/scaling.js'),
  memory: () => import('./cases/memory.js'),
  'several-servers': () => import('./cases/several-servers.js'),
  compare: () => import('./cases/compare.js'),
  actors: () => import('./cases/actors.js'),
  hook: () => import('./cases/hook.js'),
  landing: () => import('./cases/landing.js'),
  page: () => import('./cases/page.js'),
  bottlenecks: () => import('./cases/bottlenecks.js'),
  gate: () => import('./cases/gate.js'),
};

for (const [name, measure] of Object.entries(await contentionCases())) {
  CASES[name] = () => Promise.resolve({ default: measure });
}

const CASE_LIMIT_MS = 180_000;

const program = new Command('npm run bench --')
  .argument('[case...]', 'A name, or its start or its end at a slash; by default, all')
  .option('--quick', 'Small sizes: shows that the cases work, and judges no target')
  .option('--nats', "Put the contention cases' servers on a nats-server")
  .option('--markdown', 'End with a table of all the figures')
  .parse();
// Without a `--` before them, npm keeps the flags and puts them in the environment.
const has = (flag: string): boolean =>
  program.getOptionValue(flag) === true || process.env[`npm_config_${flag}`] === 'true';
const results: [string, Figure][] = [];

function casesNamed(part: string): string[] {
  const names = Object.keys(CASES).filter(
    (name) => `${name}/`.startsWith(`${part}/`) || name.endsWith(`/${part}`),
  );
  if (names.length > 0) return names;
  return program.error(`There is no case ${part}. There are:\n${Object.keys(CASES).join('\n')}`);
}

async function record(name: string, bench: Bench): Promise<void> {
  const { default: measure } = await (CASES[name] as (typeof CASES)[string])();
  if (has('nats')) await bench.startNats();
  for await (const measured of measure(bench)) {
    const figure = bench.isQuick ? { ...measured, target: undefined } : measured;
    const judged = figure.target ? `; target ${targetText(figure)}: ${verdictOf(figure)}` : '';
    console.log(`  ${figure.what}: ${measuredText(figure)}${judged}`);
    results.push([name, figure]);
  }
}

async function overrun(): Promise<never> {
  await sleep(CASE_LIMIT_MS, undefined, { ref: false });
  throw new Error(`it took over ${CASE_LIMIT_MS / 1000} s`);
}

const interrupted = new Promise<never>((_resolve, reject) => {
  process.once('SIGINT', () => reject(new Error('interrupted')));
});
let isInterrupted = false;
interrupted.catch(() => (isInterrupted = true));

const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, Node ${process.versions.node}`;
console.log(machine);

for (const name of program.args.length > 0
  ? program.args.flatMap(casesNamed)
  : Object.keys(CASES)) {
  if (isInterrupted) break;
  console.log(`\n${name}`);
  const bench = new Bench(has('quick'));
  try {
    await Promise.race([record(name, bench), overrun(), interrupted]);
  } catch (error) {
    console.error(`  failed: ${messageOf(error)}`);
    process.exitCode = 1;
  }
  await bench.end();
}

const count = (verdict: string): number =>
  results.filter(([, figure]) => verdictOf(figure) === verdict).length;
const tally = has('quick') ? 'No target judged' : `${count('met')} met, ${count('missed')} missed`;
console.log(`\n${tally}, in ${Math.round(process.uptime())} s`);
if (has('markdown')) console.log(['', `On ${machine}:`, '', ...markdownTable(results)].join('\n'));
