// Where a host runs: on a worker thread of its own, or in its supervisor's.
import { createRequire } from 'node:module';
import { resolve as resolvePath } from 'node:path';
import { performance } from 'node:perf_hooks';
import { fileURLToPath, pathToFileURL } from 'node:url';
import {
  MessageChannel,
  MessagePort,
  receiveMessageOnPort,
  threadId,
  Worker,
  workerData,
  type WorkerOptions,
} from 'node:worker_threads';
import { type Endpoint, expose, transfer, wrap } from 'comlink';
import type { ActorContext, Child, Definition, Report, SupervisorEvent } from './actor.js';
import { systemClock } from './clock.js';
import { Host, type Plan, type Ties } from './host.js';
import { origin } from './instance.js';
import { KeyedHost } from './keyed-host.js';
import { describe } from './parcel.js';
import { Figure, type Place } from './place.js';
import { nodePlatform, type Platform } from './platform.js';

const BEAT_MS = 250;
/** How long a thread has to end itself, before it is terminated. */
const KILL_GRACE_MS = 250;

type Order = 'start' | 'connect' | 'accept' | 'settle' | 'crash' | 'stop';

/** One life of a host, wherever it runs. */
export interface HostHandle {
  /** Calls a method of the host. It answers with nothing if the host ends first. */
  ask: <Name extends Order>(
    order: Name,
    ...values: Parameters<Host[Name]>
  ) => Promise<Awaited<ReturnType<Host[Name]>> | undefined>;
  threadId: number;
  /** Resolves, with the cause, once it is gone. */
  ended: Promise<string>;
  kill: () => void;
}

function createHost(child: Child, plan: Plan, ties: Ties): Host {
  return new (plan.place.isKeyed ? KeyedHost : Host)(child, plan, ties);
}

/** comlink would wait for a dead thread for ever, and a race would keep every answer until then. */
function askerOf(host: Pick<Host, Order>, ended: Promise<string>): HostHandle['ask'] {
  const unanswered = new Set<(nothing: undefined) => void>();
  let isEnded = false;
  void ended.then(() => {
    isEnded = true;
    for (const resolve of unanswered) resolve(undefined);
  });
  return (order, ...values) =>
    new Promise((resolve, reject) => {
      for (const value of values)
        if (value instanceof MessagePort) transfer(value, [value as never]);
      // Even one that has ended is asked, since that closes the port that it is handed.
      const answer = Promise.resolve(Reflect.apply(host[order], host, values) as never);
      if (isEnded) resolve(undefined);
      else unanswered.add(resolve);
      void answer.then(resolve, reject).finally(() => unanswered.delete(resolve));
    });
}

export function inThisThread(
  child: Child,
  plan: Plan,
  platform: Platform,
  report: Report,
): HostHandle {
  let end!: (cause: string) => void;
  const ended = new Promise<string>((resolve) => (end = resolve));
  let killing: Promise<void> | undefined;
  const kill = (cause: string): void => {
    killing ??= host.kill().then(
      () => end(cause),
      (error: unknown) => end(`${cause}, and then: ${describe(error)}`),
    );
  };
  const host = createHost(child, plan, { platform, report, die: (it) => kill(describe(it)) });
  return { ask: askerOf(host, ended), threadId, ended, kill: () => kill('killed') };
}

/** What a thread exposes by comlink. */
type Control = { host: Host; exit: () => void };

export function onThread(
  entry: string | URL,
  plan: Plan,
  heapMb: number | undefined,
  report: Report,
): HostHandle {
  const { port1: port, port2: control } = new MessageChannel();
  const worker = startWorker(entry, {
    name: plan.place.name,
    workerData: { plan, control },
    transferList: [control],
    // V8's default lets a burst of work grow a thread by 48 MB of garbage, for no gain in speed.
    resourceLimits: { maxYoungGenerationSizeMb: 12, maxOldGenerationSizeMb: heapMb },
  });
  const remote = wrap<Control>(port as unknown as Endpoint);
  // Events share comlink's port, so that they are heard before the answer that follows them.
  const hear = (word: object): void => {
    if ('actor' in word) report(word as SupervisorEvent);
  };
  port.on('message', hear);
  let cause: string | undefined;
  worker.on('error', (error) => (cause = describe(error)));
  const ended = new Promise<string>((resolve) => {
    worker.once('exit', (code) => {
      for (let last; (last = receiveMessageOnPort(port));) hear(last.message as object);
      resolve(cause ?? `its thread exited with code ${code}`);
    });
  });
  // Node aborts the whole process if a thread is terminated inside its HTTP parser. So the thread
  // ends itself between two tasks, and only one that gets to no other task is terminated.
  const kill = (): void => {
    remote.exit().catch(() => worker.terminate());
    void ended.then(systemClock.after(KILL_GRACE_MS, () => void worker.terminate()));
  };
  const ask = askerOf(remote.host as unknown as Host, ended);
  return { ask, threadId: worker.threadId, ended, kill };
}

/** The thread inherits Node's flags, such as --cpu-prof and --import. */
function startWorker(entry: string | URL, options: WorkerOptions): Worker {
  const file = String(entry).startsWith('file:')
    ? fileURLToPath(entry)
    : resolvePath(String(entry));
  const load = `import(${urlLiteral(file)})`;
  const isTypeScript = /\.[cm]?tsx?$/.test(file);
  // Under this flag, Node refuses a file as a thread's entry.
  const needsScript = process.execArgv.some((flag) => flag.startsWith('--input-type'));
  if (!isTypeScript && !needsScript) return new Worker(file, options);
  return new Worker(isTypeScript ? withLoader(file, load) : load, { ...options, eval: true });
}

/** Neither tsx nor vitest follows a program into a new thread, so the script brings them along. */
function withLoader(file: string, load: string): string {
  const installed = (name: string): string | undefined => {
    try {
      return urlLiteral(createRequire(file).resolve(name));
    } catch {
      return undefined;
    }
  };
  const forRequire = installed('tsx/cjs');
  // On Node 20, the CommonJS build of this one can't find its own hooks.
  const forImport = installed('tsx/esm/api')?.replace(/\.cjs"$/, '.mjs"');
  const registered = `import(${forImport}).then((api) => api.register())`;
  if (forRequire) return `import(${forRequire}).then(() => ${registered}).then(() => ${load})`;
  const vite = process.env.VITEST && installed('vite');
  if (vite) return `import(${vite}).then((vite) => vite.runnerImport(${JSON.stringify(file)}))`;
  if (Reflect.get(process.features, 'typescript')) return load;
  throw new TypeError(`this Node can't load ${file} on a thread: install tsx, or compile it`);
}

function urlLiteral(file: string): string {
  return JSON.stringify(pathToFileURL(file).href);
}

/** Makes the current worker thread the home of the child that it was started for. */
export function hostActor(
  children: readonly { actor: Definition; create: (context: ActorContext<never>) => object }[],
): void {
  const { plan, control } = (workerData ?? {}) as { plan?: Plan; control?: MessagePort };
  if (!plan || !control) throw new TypeError('hostActor needs a thread that startActors started');
  const child = children.find(({ actor }) => actor.name === plan.place.actor);
  if (!child) throw new TypeError(`this thread was given no actor named ${plan.place.actor}`);
  const host = createHost(child as Child, plan, {
    platform: nodePlatform,
    report: (event) => control.postMessage(event),
    // Thrown where nothing can catch it, so it ends the thread.
    die: (error) => process.nextTick(raise, error),
  });
  // A key dies alone of a rejection that its own code has left unhandled.
  if (plan.place.isKeyed)
    process.on('unhandledRejection', (error) =>
      (origin.getStore()?.instance ?? raise(error)).fault(error),
    );
  expose({ host, exit: () => process.exit(1) } satisfies Control, control as unknown as Endpoint);
  beat(plan.place);
}

/** Shows that the thread turns, by how much its event loop runs late, and how long it has worked. */
function beat(place: Place): void {
  const dueMs = performance.now() + BEAT_MS;
  setTimeout(() => {
    place.figures[Figure.beats] += 1;
    place.figures[Figure.lateMs] = Math.max(0, performance.now() - dueMs);
    place.figures[Figure.busyMs] = performance.eventLoopUtilization().active;
    beat(place);
  }, BEAT_MS).unref();
}

export function raise(error: unknown): never {
  throw error;
}
