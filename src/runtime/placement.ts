// Where a host runs: on a worker thread of its own, or in its supervisor's.
import { createRequire } from 'node:module';
import { resolve as resolvePath } from 'node:path';
import { performance } from 'node:perf_hooks';
import { fileURLToPath, pathToFileURL } from 'node:url';
import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  threadId,
  Worker,
  workerData,
  type WorkerOptions,
} from 'node:worker_threads';
import { type Endpoint, expose, transfer, wrap } from 'comlink';
import {
  type ActorContext,
  ActorError,
  type Child,
  type Definition,
  type Report,
} from './actor.js';
import { systemClock } from './clock.js';
import { type Control, Host, type HostPlan } from './host.js';
import { blame, describe } from './instance.js';
import { nodePlatform, type Platform } from './platform.js';
import { add, Figure, type Place } from './stats.js';

const BEAT_MS = 250;
/** How long a thread has to end itself, before it is terminated. */
const KILL_GRACE_MS = 250;

/** One life of a host, wherever it runs. */
export interface HostHandle {
  host: Control;
  threadId: number;
  /** Resolves, with the cause, once it is gone. */
  ended: Promise<string>;
  kill(): void;
}

export function inThisThread(
  child: Child,
  plan: HostPlan,
  platform: Platform,
  report: Report,
): HostHandle {
  let end!: (cause: string) => void;
  let isKilled = false;
  const kill = (cause: string): void => {
    if (isKilled) return;
    isKilled = true;
    host.kill().then(
      () => end(cause),
      (error: unknown) => end(`${cause}, and then: ${describe(error)}`),
    );
  };
  const host = new Host(child, plan, platform, { report, onFault: (it) => kill(describe(it)) });
  const ended = new Promise<string>((resolve) => (end = resolve));
  return { host, threadId, ended, kill: () => kill('killed') };
}

interface ThreadData {
  plan: HostPlan;
  control: MessagePort;
  events: MessagePort;
}

export function onThread(
  entry: string | URL,
  plan: HostPlan,
  heapMb: number | undefined,
  report: Report,
): HostHandle {
  const [control, events] = [new MessageChannel(), new MessageChannel()];
  const worker = startWorker(entry, {
    name: plan.place.name,
    workerData: { plan, control: control.port2, events: events.port2 } satisfies ThreadData,
    transferList: [control.port2, events.port2],
    // V8's default lets a burst of work grow a thread by 48 MB of garbage, for no gain in speed.
    resourceLimits: { maxYoungGenerationSizeMb: 12, maxOldGenerationSizeMb: heapMb },
  });
  events.port1.on('message', report);
  let cause: string | undefined;
  worker.on('error', (error) => (cause = describe(error)));
  const ended = new Promise<string>((resolve) => {
    worker.once('exit', (code) => {
      for (let last; (last = receiveMessageOnPort(events.port1));) report(last.message);
      resolve(cause ?? `its thread exited with code ${code}`);
    });
  });
  const host = remoteControl(control.port1, ended, plan.place.actor);
  // Node aborts the whole process if a thread is terminated inside its HTTP parser. So the thread
  // ends itself between two tasks, and only one that gets to no other task is terminated.
  const kill = (): void => {
    control.port1.close();
    void ended.then(systemClock.after(KILL_GRACE_MS, () => void worker.terminate()));
  };
  return { host, threadId: worker.threadId, ended, kill };
}

/** comlink would wait for a dead thread for ever. */
function remoteControl(port: MessagePort, ended: Promise<unknown>, actor: string): Control {
  const remote = wrap<Control>(port as unknown as Endpoint);
  const unanswered = new Set<() => void>();
  let isEnded = false;
  void ended.then(() => {
    isEnded = true;
    for (const fail of unanswered) fail();
  });
  const unlessEnded = <Answer>(answer: Promise<Answer>): Promise<Answer> =>
    new Promise((resolve, reject) => {
      const fail = (): void => reject(new ActorError('not_running', actor));
      if (isEnded) return fail();
      unanswered.add(fail);
      void answer.then(resolve, reject).finally(() => unanswered.delete(fail));
    });
  return {
    start: () => unlessEnded(remote.start()),
    connect: (name, end) => unlessEnded(remote.connect(name, transfer(end, [end as never]))),
    accept: (name, end) => unlessEnded(remote.accept(name, transfer(end, [end as never]))),
    settle: () => unlessEnded(remote.settle()),
    crash: (key) => unlessEnded(remote.crash(key)),
    stop: () => unlessEnded(remote.stop()),
  };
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
  const { plan, control, events } = (workerData ?? {}) as Partial<ThreadData>;
  if (!plan || !control) throw new TypeError('hostActor needs a thread that startActors started');
  const child = children.find(({ actor }) => actor.name === plan.place.actor);
  if (!child) throw new TypeError(`this thread was given no actor named ${plan.place.actor}`);
  const host = new Host(child as Child, plan, nodePlatform, {
    report: (event) => events?.postMessage(event),
    // Thrown where nothing can catch it, so it ends the thread.
    onFault: (error) => process.nextTick(raise, error),
  });
  if (plan.place.isKeyed) process.on('unhandledRejection', (error) => blame(error) || raise(error));
  expose(host, control as unknown as Endpoint);
  control.once('close', () => process.exit(1));
  beat(plan.place);
}

/** Shows that the thread turns, by how much its event loop runs late, and how long it has worked. */
function beat(place: Place): void {
  const dueMs = performance.now() + BEAT_MS;
  setTimeout(() => {
    add(place, Figure.beats, 1);
    place.figures[Figure.loopDelayMs] = Math.max(0, performance.now() - dueMs);
    place.figures[Figure.busyMs] = performance.eventLoopUtilization().active;
    beat(place);
  }, BEAT_MS).unref();
}

export function raise(error: unknown): never {
  throw error;
}
