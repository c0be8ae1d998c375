import { rounded } from '../src/load/figures.js';
import type { Plan, Target } from '../src/load/plan.js';
import { clientLimit, failureLines, type Report } from '../src/load/report.js';
import { LoadRun, type PlanOptions } from '../src/load/run.js';
import type { Bench } from './bench.js';
import { percentile } from './figures.js';

export type Load = Partial<Plan> & { rate: number; seconds: number };

export interface OpenLoad {
  run: LoadRun;
  /** Frees the cores and the open files for the next. */
  close: () => Promise<void>;
}

/** The rivals keep no board, so they have no patches to send. */
export const AS_RIVALS_SEND = { frames: 'signals', encoding: 'json' } as const;

export function rivalFile(name: string): URL {
  return new URL(`rivals/${name}.js`, import.meta.url);
}

/** The load that the fan-out's targets are stated for. */
export function fullLoad(bench: Bench): Load & Pick<Plan, 'sockets' | 'writers'> {
  return bench.size(
    { sockets: 10_000, writers: 200, rate: 200, seconds: 8 },
    { sockets: 200, writers: 20, rate: 100, seconds: 1 },
  );
}

export function describe({ sockets = 0, writers = 0, rate }: Load): string {
  return `${rounded(sockets)} sockets, ${rounded(writers)} writers, ${rounded(rate)} changes/s`;
}

/** Connects to a fresh server. */
export async function openLoad(
  bench: Bench,
  planned: Partial<Plan>,
  entry?: URL,
): Promise<OpenLoad> {
  const server = await bench.server({}, entry);
  const run = await connectLoad(bench, { ...planned, url: server.url });
  return { run, close: () => run.close().then(() => server.stop()) };
}

/** One run of `boardcast load` on a fresh server. */
export async function measureLoad(
  bench: Bench,
  { rate, seconds, ...planned }: Load,
  entry?: URL,
): Promise<Report> {
  const { run, close } = await openLoad(bench, planned, entry);
  await run.warmUp({ rate, durationMs: bench.size(1_500, 200) });
  const report = await measured(run, { rate, seconds });
  await close();
  // The verdict rests on metrics that a rival doesn't have.
  const limit = !entry && clientLimit(report, run.plan.url);
  if (limit) console.log(`  (${limit})`);
  return report;
}

/** One load on Boardcast, and then on a rival. Returns both sides of a figure. */
export async function beside(
  bench: Bench,
  rival: 'ws' | 'lmdb',
  load: Load,
): Promise<(figure: (report: Report) => number) => [number, number]> {
  const ours = await measureLoad(bench, load);
  const theirs = await measureLoad(bench, load, rivalFile(rival));
  return (figure) => [figure(ours), figure(theirs)];
}

/** A failed call, a fault in a stream or a broken promise fails the case. */
export async function measured(run: LoadRun, { rate, seconds }: Load): Promise<Report> {
  const report = await run.measure({ rate, durationMs: seconds * 1000 });
  const failures = failureLines(report);
  if (failures.length > 0) throw new Error(failures.join('; '));
  return report;
}

/**
 * One writer and one socket in the default project of each server. The servers take turns, so that
 * whatever else the machine does falls on all alike. Returns each one's median of a figure.
 */
export async function sideBySide<Servers extends Target[]>(
  bench: Bench,
  servers: [...Servers],
  { rate, seconds, ...planned }: Load,
): Promise<(figure: (report: Report) => number) => { [Index in keyof Servers]: number }> {
  const sides: { run: LoadRun; reports: Report[] }[] = [];
  for (const { url } of servers) {
    const run = await connectLoad(bench, {
      url,
      project: 'default',
      sockets: 1,
      writers: 1,
      ...planned,
    });
    await run.warmUp({ rate, durationMs: bench.size(3_000, 200) });
    sides.push({ run, reports: [] });
  }
  for (let round = 0; round < bench.size(7, 1); round += 1)
    for (const { run, reports } of sides) reports.push(await measured(run, { rate, seconds }));
  return (figure) => sides.map(({ reports }) => percentile(reports.map(figure), 0.5)) as never;
}

export async function connectLoad(bench: Bench, planned: PlanOptions): Promise<LoadRun> {
  const run = new LoadRun(planned);
  bench.defer(() => run.close());
  await run.connect();
  return run;
}

export function cpuMsPerChange({ server, changes }: Report): number {
  return ((server?.cpuSeconds ?? Number.NaN) * 1000) / changes.answered;
}
