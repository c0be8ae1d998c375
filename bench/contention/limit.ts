// With its state and its request at their limits, does a case hold up others, or end the server?
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { BoardcastError, messageOf } from '../../src/protocol/errors.js';
import type { Bench } from '../bench.js';
import { type Figure, percentile } from '../figures.js';
import type { Board, Case } from './case.js';
import { MeteredServer } from './server.js';

const SMALL_HEAP_MB = 256;
const BYSTANDER_P99_MS = 100;
const RUN_MS = 1_500;

/** How long the bystander's claims took. If they are slow at rest too, the machine is busy. */
interface Waits {
  atRestMs: number[];
  meanwhileMs: number[];
}

/** Building the state takes most of the time, so one server gives both figures if it can. */
export async function* atItsLimit(bench: Bench, subject: Case): AsyncIterable<Figure> {
  const { waits, figure } = await underSmallHeap(bench, subject);
  yield figure;
  const { atRestMs, meanwhileMs } = waits ?? (await underUsualHeap(bench, subject));
  yield {
    what: 'A claim in another project meanwhile, p99',
    value: percentile(meanwhileMs, 0.99),
    unit: ' ms',
    detail: `at most ${Math.max(...atRestMs).toFixed(1)} ms just before`,
    target: { atMost: BYSTANDER_P99_MS },
  };
}

async function underUsualHeap(bench: Bench, subject: Case): Promise<Waits> {
  const server = new MeteredServer(bench, bench.folder());
  return server.whileUp(run(bench, subject, await server.ready()));
}

async function underSmallHeap(
  bench: Bench,
  subject: Case,
): Promise<{ figure: Figure; waits?: Waits }> {
  const data = bench.folder();
  const faults: string[] = [];
  const notes: string[] = [];
  let waits: Waits | undefined;

  const lives = {
    running: async (board: Board): Promise<void> => {
      try {
        waits = await run(bench, subject, board);
      } catch (error) {
        // A server may refuse what it has no room for.
        if (!(error instanceof BoardcastError) || error.code === 'unavailable') throw error;
        notes.push(`refused: ${error.message}`);
      }
    },
    'starting again': async (): Promise<void> => {},
  };
  for (const [life, work] of Object.entries(lives)) {
    const server = new MeteredServer(bench, data, SMALL_HEAP_MB);
    try {
      const board = await server.ready();
      await server.whileUp(work(board).then(() => board.client.call('blackboard/get', {})));
    } catch (error) {
      faults.push(`${life}: ${messageOf(error)}`);
    }
    await server.kill();
  }
  const figure = {
    what: `Failures to stay up and start again under a heap of ${SMALL_HEAP_MB} MB`,
    value: faults.length,
    unit: '',
    detail: [...faults, ...notes].join('; ') || undefined,
    target: { atMost: 0 },
  };
  return { figure, waits };
}

async function run(bench: Bench, subject: Case, board: Board): Promise<Waits> {
  const { state, request } = subject;
  if (state) await state.build(board, bench.size(state.limit, state.usual));
  const size = request ? bench.size(request.limit, request.usual) : 1;

  const workerData = board.client.url;
  const bystander = new Worker(new URL('bystander.js', import.meta.url), { workerData });
  bench.defer(() => bystander.terminate());
  try {
    const [atRestMs] = (await once(bystander, 'message')) as [number[]];
    const endMs = performance.now() + bench.size(RUN_MS, RUN_MS / 10);
    for (let round = 1; performance.now() < endMs; round++) {
      await subject.prepare?.(board, size, round);
      await subject.send(board, size, round);
    }
    bystander.postMessage('stop');
    const [meanwhileMs] = (await once(bystander, 'message')) as [number[]];
    return { atRestMs, meanwhileMs };
  } finally {
    await bystander.terminate();
  }
}
