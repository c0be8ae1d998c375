// What a message between two threads costs, in the CPU of both, beside a bare port and birpc.
import { Worker } from 'node:worker_threads';
import { createBirpc } from 'birpc';
import { rounded } from '../../src/load/figures.js';
import { type ActorSystem, roomIn, startActors } from '../../src/runtime/index.js';
import { birpcOptions, ECHO, type Echo, echo, NODE, nodes, thread } from '../actor-threads.js';
import type { Bench } from '../bench.js';
import { type Figure, ratio } from '../figures.js';
import { mediansInTurn } from '../support.js';

interface Remote {
  echo: (value: object) => Promise<unknown>;
  add: (value: object) => void;
}

const message = (): object => ({ n: 1, room: 'lobby', text: 'hello there' });

export default async function* actors(bench: Bench): AsyncIterable<Figure> {
  yield* messages(bench);
  yield* ring(bench, 1);
  yield* ring(bench, 2);
  yield* crowd(bench);
}

async function* messages(bench: Bench): AsyncIterable<Figure> {
  const ours = (await own(bench, startActors([echo]))).ref(ECHO);
  const [raw, birpc] = [rawPort(start(bench, 'raw')), birpcPort(start(bench, 'birpc'))];
  const compare = (
    rival: Remote,
    count: number,
    atOnce: number,
    step: (remote: Remote) => Promise<unknown>,
  ): Promise<[number, number]> => {
    const cost = async (remote: Remote): Promise<number> => {
      const [before, total] = [process.cpuUsage(), bench.size(count, count / 50)];
      for (let sent = 0; sent < total; sent += atOnce) await step(remote);
      const { user, system } = process.cpuUsage(before);
      return (user + system) / total;
    };
    return mediansInTurn(5, [() => cost(ours), () => cost(rival)]);
  };

  const lone = await compare(birpc, 5_000, 1, (remote) => remote.echo(message()));
  yield ratio('CPU for a lone call, against birpc', lone, ' µs', { atMost: 1.1 });
  const pipelined = await compare(raw, 30_000, 100, (remote) =>
    Promise.all(Array.from({ length: 100 }, () => remote.echo(message()))),
  );
  yield ratio('CPU for one of 100 calls, against postMessage', pipelined, ' µs', { atMost: 1 });
  const told = await compare(raw, 100_000, 1_000, (remote) => {
    for (let sent = 0; sent < 1_000; sent++) remote.add(message());
    return remote.echo(message());
  });
  yield ratio('CPU for a tell, against postMessage', told, ' µs', { atMost: 0.6 });
}

/** Nothing can be batched, since each hop waits for the one before. */
async function* ring(bench: Bench, threads: number): AsyncIterable<Figure> {
  const [size, laps] = [1_000, bench.size(50, 1)];
  const first = (await own(bench, startActors([{ ...nodes, threads }]))).ref(NODE, '0');
  const go = async (): Promise<number> => {
    const [startMs, arrival] = [performance.now(), first.arrival()];
    first.pass(laps * size, size);
    await arrival;
    return (laps * size * 1000) / (performance.now() - startMs);
  };
  const [value] = await mediansInTurn(1, [go]);
  const where = threads === 1 ? 'one thread' : `${threads} threads`;
  yield { what: `Hops of one token in a ring of 1,000 actors on ${where}`, value, unit: '/s' };
}

async function* crowd(bench: Bench): AsyncIterable<Figure> {
  const count = bench.size(1_000_000, 10_000);
  const starting = startActors([nodes], { mailboxBytes: 2 ** 20, heapMb: 2_048 });
  const system = await own(bench, starting);
  const first = system.ref(NODE, '0');
  const beforeBytes = await first.heapBytes();
  const startMs = performance.now();
  for (let key = 1; key <= count; key++) {
    if (key % 1_000 === 0) await roomIn(first);
    system.ref(NODE, String(key)).pass(0, 0);
  }
  await first.heapBytes();
  const seconds = (performance.now() - startMs) / 1000;
  const made = system.stats('node').actors - 1;
  yield {
    what: `Heap for each of ${rounded(made)} keyed actors`,
    value: ((await first.heapBytes()) - beforeBytes) / made,
    unit: ' B',
    detail: `made in ${rounded(seconds)} s`,
    target: { atMost: 1_000 },
  };
}

async function own(bench: Bench, starting: Promise<ActorSystem>): Promise<ActorSystem> {
  const system = await starting;
  bench.defer(() => system.stop());
  return system;
}

function start(bench: Bench, workerData: 'raw' | 'birpc'): Worker {
  const worker = new Worker(thread, { workerData });
  bench.defer(() => worker.terminate());
  return worker;
}

function rawPort(worker: Worker): Remote {
  const waiting = new Map<number, (value: unknown) => void>();
  let lastId = 0;
  worker.on('message', ({ id, value }: { id: number; value: unknown }) => {
    waiting.get(id)?.(value);
    waiting.delete(id);
  });
  return {
    echo: (value) =>
      new Promise((resolve) => {
        waiting.set(++lastId, resolve);
        worker.postMessage({ id: lastId, value });
      }),
    add: (value) => worker.postMessage({ value }),
  };
}

function birpcPort(worker: Worker): Remote {
  const rpc = createBirpc<Echo>({}, birpcOptions(worker));
  return { echo: (value) => rpc.echo(value), add: (value) => void rpc.add.asEvent(value) };
}
