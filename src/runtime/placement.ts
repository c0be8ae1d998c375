// Where an actor runs: on a worker thread of its own, or in its supervisor's.
import { performance } from 'node:perf_hooks';
import { inspect } from 'node:util';
import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
  workerData,
} from 'node:worker_threads';
import type { Actor, ActorContext, Child, Definition } from './actor.js';
import { Channels } from './channel.js';
import { systemClock } from './clock.js';
import { atomicsFutex } from './generation.js';
import { HOST, Host, type HostPlan, type Platform } from './host.js';
import { Link, serve } from './link.js';
import { Stats } from './stats.js';

const BEAT_MS = 250;
/** How long a thread has to end itself, before it is terminated. */
const KILL_GRACE_MS = 250;

export const nodePlatform: Platform = {
  clock: systemClock,
  futex: atomicsFutex,
  transport: {
    createPorts: () => new MessageChannel(),
    receive: (port) => receiveMessageOnPort(port as MessagePort),
  },
};

/** One life of an actor, wherever it runs. */
export interface ActorHandle {
  host: Actor<typeof HOST>;
  /** Resolves, with the cause, once it is gone. */
  ended: Promise<string>;
  kill(): void;
}

export function inThisThread(child: Child, plan: HostPlan, platform: Platform): ActorHandle {
  let end!: (cause: string) => void;
  const host = new Host(child, plan, platform, (error) => kill(describe(error)));
  const kill = (cause: string): void => {
    host.kill().then(
      () => end(cause),
      (error: unknown) => end(`${cause}, and then: ${describe(error)}`),
    );
  };
  return { host, ended: new Promise((resolve) => (end = resolve)), kill: () => kill('killed') };
}

interface ThreadData {
  plan: HostPlan;
  control: MessagePort;
}

export function onThread(entry: string | URL, plan: HostPlan, heapMb?: number): ActorHandle {
  const { port1, port2 } = new MessageChannel();
  const worker = new Worker(String(entry).startsWith('file:') ? new URL(entry) : entry, {
    name: plan.name,
    workerData: { plan, control: port2 } satisfies ThreadData,
    transferList: [port2],
    // The embedding program's flags, such as --input-type, are not meant for these threads.
    execArgv: [],
    // V8's default lets a burst of work grow a thread by 48 MB of garbage, for no gain in speed.
    resourceLimits: { maxYoungGenerationSizeMb: 12, maxOldGenerationSizeMb: heapMb },
  });
  const channels = new Channels(nodePlatform.transport, systemClock);
  const link = new Link({ ...HOST, name: plan.name }, channels, { onFault: raise });
  link.connect(port1);
  let cause: string | undefined;
  worker.on('error', (error) => (cause = describe(error)));
  const ended = new Promise<string>((resolve) => {
    worker.once('exit', (code) => resolve(cause ?? `its thread exited with code ${code}`));
  });
  // Node aborts the whole process if a thread is terminated inside its HTTP parser. So the thread
  // ends itself between two tasks, and only one that gets to no other task is terminated.
  const kill = (): void => {
    port1.close();
    void ended.then(systemClock.after(KILL_GRACE_MS, () => void worker.terminate()));
  };
  return { host: link.ref, ended, kill };
}

/** Makes the current worker thread the home of the child that it was started for. */
export function hostActor(
  children: readonly { actor: Definition; create: (context: ActorContext<never>) => object }[],
): void {
  const { plan, control } = (workerData ?? {}) as Partial<ThreadData>;
  if (!plan || !control) throw new TypeError('hostActor needs a thread that startActors started');
  const child = children.find(({ actor }) => actor.name === plan.name);
  if (!child) throw new TypeError(`this thread was given no actor named ${plan.name}`);
  const host = new Host(child as Child, plan, nodePlatform, raise);
  const channels = new Channels(nodePlatform.transport, systemClock);
  serve(HOST, host, { channels, port: control }, { onFault: raise });
  control.once('close', () => process.exit(1));
  beat(plan.name, new Stats(plan.names, plan.stats));
}

/** Shows that the thread turns, by how much its event loop runs late, and how long it has worked. */
function beat(name: string, stats: Stats): void {
  const dueMs = performance.now() + BEAT_MS;
  setTimeout(() => {
    stats.add(name, 'beats');
    stats.set(name, 'loopDelayMicroseconds', Math.max(0, performance.now() - dueMs) * 1000);
    stats.set(name, 'busyMicroseconds', performance.eventLoopUtilization().active * 1000);
    beat(name, stats);
  }, BEAT_MS).unref();
}

/** Nothing catches it, so it ends the thread. */
export function raise(error: unknown): never {
  throw error;
}

function describe(error: unknown): string {
  return (error instanceof Error && error.stack) || inspect(error);
}
