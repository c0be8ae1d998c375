import { rounded } from '../src/load/figures.js';
import type { Plan } from '../src/load/plan.js';
import { clientLimit, faultLines, type Report } from '../src/load/report.js';
import { LoadRun } from '../src/load/run.js';
import type { Bench } from './bench.js';

export type Load = Partial<Plan> & { rate: number; seconds: number };

export interface OpenLoad {
  run: LoadRun;
  /** Frees the cores and the open files for the next. */
  close: () => Promise<void>;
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
  const run = new LoadRun({ ...planned, url: server.url });
  bench.defer(() => run.close());
  await run.connect();
  return { run, close: () => run.close().then(() => server.stop()) };
}

/** One run of `boardcast load` on a fresh server. A fault in any stream fails the case. */
export async function measureLoad(
  bench: Bench,
  { rate, seconds, ...planned }: Load,
): Promise<Report> {
  const { run, close } = await openLoad(bench, planned);
  await run.warmUp({ rate, durationMs: bench.size(1_500, 200) });
  const report = await run.measure({ rate, durationMs: seconds * 1000 });
  await close();
  requireSound(report);
  const { sent, answered, firstRefusal = 'no answer' } = report.changes;
  if (answered < sent) throw new Error(`${sent - answered} calls failed: ${firstRefusal}`);
  const limit = clientLimit(report, run.plan.url);
  if (limit) console.log(`  (${limit})`);
  return report;
}

export function requireSound(report: Pick<Report, 'faults'>): void {
  const faults = faultLines(report);
  if (faults.length > 0) throw new Error(faults.join('; '));
}

export function cpuMsPerChange({ server, changes }: Report): number {
  return ((server?.cpuSeconds ?? Number.NaN) * 1000) / changes.answered;
}
