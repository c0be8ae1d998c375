// Puts 10,000 sockets on each server in turn. The rate rises from 2 changes a second, in steps of 3
// s, until some socket waits over a second, and the step before that counts. All are sent the same
// calls, send the same JSON, and are read by the same client. It draws a chart of them.
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { rounded } from '../../src/load/figures.js';
import type { Plan } from '../../src/load/plan.js';
import { clientLimit, failureLines, type Report } from '../../src/load/report.js';
import type { Bench } from '../bench.js';
import { drawChart, type Series } from '../chart.js';
import { type Figure, ratio } from '../figures.js';
import { AS_RIVALS_SEND, openLoad, rivalFile } from '../loads.js';

interface Contender {
  name: string;
  entry?: URL;
  rival?: Plan['rival'];
}

type Step = Report & { isSustained: boolean; isClientLimited: boolean };

const CONTENDERS: Contender[] = [
  { name: 'Boardcast' },
  { name: 'ws, batching', entry: rivalFile('ws') },
  {
    name: 'Socket.IO',
    entry: rivalFile('socket-io'),
    rival: {
      path: '/socket.io/?EIO=4&transport=websocket',
      workerFile: fileURLToPath(rivalFile('socket-io-worker')),
    },
  },
];

/** Changes a second. The steps are close where each kind of server gives out. */
const RATES = [2, 4, 6, 9, 22, 100, 160, 250, 400, 550, 750, 1_000, 1_300, 1_700, 2_200, 3_000];
const WITHIN_MS = 1_000;

export default async function* compare(bench: Bench): AsyncIterable<Figure> {
  const sockets = bench.size(10_000, 200);
  const series: Series[] = [];
  let ours: { lowMs: number; sustained: number } | undefined;
  for (const contender of CONTENDERS) {
    const { name } = contender;
    const steps = await climb(bench, contender, sockets);
    const low = steps[0] as Step;
    const best = steps.findLast(({ isSustained }) => isSustained);
    const sustained = best?.deliveriesPerSecond ?? 0;
    const last = steps.at(-1) as Step;
    const end = last.isSustained
      ? '; the highest step'
      : last.isClientLimited
        ? '; the client or the machine was the limit'
        : '';
    yield {
      what: `${name}: deliveries with each of ${rounded(sockets)} sockets inside 1 s`,
      value: sustained,
      unit: '/s',
      detail: `${rounded(low.bytesPerDelivery)} bytes each at the lowest rate, ${rounded((best ?? low).bytesPerDelivery)} at this${end}`,
    };
    if (ours) {
      yield ratio(
        `Boardcast against ${name}: those deliveries`,
        [ours.sustained, sustained],
        '/s',
        { atLeast: 1 },
      );
      yield ratio(
        `Boardcast against ${name}: p99 at the lowest rate`,
        [ours.lowMs, low.latencyMs.p99],
        ' ms',
        { atMost: 1 },
      );
    }
    ours ??= { lowMs: low.latencyMs.p99, sustained };
    const points = steps.map((step) => ({
      load: step.deliveriesPerSecond,
      latencyMs: step.latencyMs.p99,
    }));
    series.push({ name, points: points.filter(({ latencyMs }) => latencyMs > 0) });
  }

  const file = join(tmpdir(), 'boardcast-latency-under-load.svg');
  writeFileSync(file, drawChart(`Latency against load, on ${rounded(sockets)} sockets`, series));
  console.log(`  The chart is in ${file}`);
}

/** Raises the rate until some socket waits over a second, or doesn't get everything. */
async function climb(bench: Bench, { entry, rival }: Contender, sockets: number): Promise<Step[]> {
  const planned = { ...AS_RIVALS_SEND, sockets, writers: 10, sample: 20, rival };
  const { run, close } = await openLoad(bench, planned, entry);
  await run.warmUp({ rate: 3, durationMs: bench.size(1_000, 300) });
  const steps: Step[] = [];
  for (const rate of RATES.slice(0, bench.size(RATES.length, 3))) {
    const report = await run.measure({ rate, durationMs: bench.size(3_000, 400) });
    const isSustained = failureLines(report).length === 0 && report.latencyMs.max <= WITHIN_MS;
    steps.push({
      ...report,
      isSustained,
      isClientLimited: clientLimit(report, run.plan.url) !== undefined,
    });
    if (!isSustained) break;
  }
  await close();
  return steps;
}
