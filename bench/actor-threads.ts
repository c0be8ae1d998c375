// The other end of each measurement in cases/actors.ts.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import {
  isMainThread,
  type MessagePort,
  parentPort,
  type Worker,
  workerData,
} from 'node:worker_threads';
import { createBirpc, type BirpcOptions } from 'birpc';
import {
  type Actor,
  type ActorContext,
  call,
  type Child,
  defineActor,
  hostActor,
  tell,
} from '../src/runtime/index.js';

export type Echo = {
  echo: (value: object) => object;
  add: (value: object) => void;
};

export const ECHO = defineActor('echo', { echo: call<Echo['echo']>(), add: tell<Echo['add']>() });
export const NODE = defineActor('node', {
  /** Passes a token on, and lets whoever waits at its last node know. */
  pass: tell<(hopsLeft: number, size: number) => void>(),
  arrival: call<() => void>(),
  heapBytes: call<() => number>(),
});

export const thread = new URL(import.meta.url);
const api: Echo = { echo: (value) => value, add() {} };

export const echo: Child<typeof ECHO> = { actor: ECHO, create: () => api, thread };

export const nodes: Child<typeof NODE> = {
  actor: NODE,
  keyed: true,
  serial: false,
  neighbours: [NODE],
  thread,
  create: (context) => new RingNode(context),
};

class RingNode implements Actor<typeof NODE> {
  readonly #context: ActorContext;
  #onArrival: (() => void) | undefined;

  constructor(context: ActorContext) {
    this.#context = context;
  }

  pass(hopsLeft: number, size: number): void {
    if (hopsLeft === 0) return this.#onArrival?.();
    const { key, ref } = this.#context;
    ref(NODE, String((Number(key) + 1) % size)).pass(hopsLeft - 1, size);
  }

  arrival(): Promise<void> {
    return new Promise((resolve) => (this.#onArrival = resolve));
  }

  heapBytes(): number {
    setFlagsFromString('--expose-gc');
    (runInNewContext('gc') as () => void)();
    return getHeapStatistics().used_heap_size;
  }
}

export function birpcOptions(port: MessagePort | Worker): BirpcOptions<Echo> {
  return {
    post: (data) => port.postMessage(data),
    on: (hear) => port.on('message', hear),
    timeout: -1,
  };
}

if (!isMainThread && parentPort) {
  const port = parentPort;
  if (workerData === 'birpc') createBirpc(api, birpcOptions(port));
  else if (workerData !== 'raw') hostActor([echo, nodes]);
  else port.on('message', (message: { id?: number }) => message.id && port.postMessage(message));
}
