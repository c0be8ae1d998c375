// Samples a process's threads from outside, through the inspector of the main thread. So a thread
// takes no part, and can be sampled while it is stuck or asleep in Atomics.wait.
import { type Profiler, Session } from 'node:inspector';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread } from 'node:worker_threads';

export interface SampledThread {
  /** Node's `threadId`. */
  id: number;
  /** It may end meanwhile, and its samples with it, so they are fetched every few seconds. */
  mayEnd?: boolean;
}

/** How soon a thread that has just started is found. */
const LOOK_MS = 50;
/** Pools end a thread that has been idle for about five seconds. */
const COLLECT_MS = 4_000;
/** A thread that hangs in native code never answers. */
const ANSWER_WITHIN_MS = 5_000;

/** Samples while `during` runs, and answers by thread id. `list` is asked again and again. */
export async function sampleThreads(
  list: () => SampledThread[],
  during: () => Promise<unknown>,
): Promise<Map<number, Profiler.Profile>> {
  const inspector = new Inspector();
  const sampled = new Map<number, Profiler.Profile[]>();
  const collect = async ({ id }: SampledThread, goesOn: boolean): Promise<void> => {
    const stopped = inspector.post(id, 'Profiler.stop');
    if (goesOn) void inspector.post(id, 'Profiler.start');
    const { profile } = (await stopped) as Partial<Profiler.StopReturnType>;
    if (profile) sampled.get(id)?.push(profile);
  };
  const start = async ({ id }: SampledThread): Promise<void> => {
    if (sampled.has(id) || !inspector.reaches(id)) return;
    sampled.set(id, []);
    void inspector.post(id, 'Profiler.enable');
    await inspector.post(id, 'Profiler.start');
  };
  const inTime = (answers: Promise<void>[]): Promise<unknown> =>
    Promise.race([Promise.all(answers), sleep(ANSWER_WITHIN_MS, undefined, { ref: false })]);
  const timers = [
    setInterval(() => void Promise.all(list().map(start)), LOOK_MS),
    setInterval(() => {
      for (const thread of list()) if (thread.mayEnd) void collect(thread, true);
    }, COLLECT_MS),
  ];
  try {
    await inspector.attach();
    await inTime(list().map(start));
    await during();
    timers.forEach(clearInterval);
    await inTime(list().map((thread) => collect(thread, false)));
  } finally {
    timers.forEach(clearInterval);
    inspector.close();
  }
  const taken = [...sampled].filter(([, parts]) => parts.length > 0);
  return new Map(taken.map(([id, parts]) => [id, parts.reduce(joined)]));
}

/** One session, through which every thread of the process is reached by its id. */
class Inspector {
  readonly #session = new Session();
  readonly #sessionIds = new Map<number, string>();
  readonly #asked = new Map<number, { sessionId: string; resolve: (result: object) => void }>();
  #lastId = 0;

  async attach(): Promise<void> {
    const session = this.#session;
    if (isMainThread) session.connect();
    else session.connectToMainThread();
    session.on('NodeWorker.attachedToWorker', ({ params: { workerInfo, sessionId } }) => {
      this.#sessionIds.set(Number(/\d+/.exec(workerInfo.title)?.[0]), sessionId);
    });
    session.on('NodeWorker.detachedFromWorker', ({ params: { sessionId } }) => {
      for (const [thread, its] of this.#sessionIds)
        if (its === sessionId) this.#sessionIds.delete(thread);
      for (const asked of this.#asked.values())
        if (asked.sessionId === sessionId) asked.resolve({});
    });
    session.on('NodeWorker.receivedMessageFromWorker', ({ params }) => {
      const { id, result = {} } = JSON.parse(params.message) as { id: number; result?: object };
      this.#asked.get(id)?.resolve(result);
      this.#asked.delete(id);
    });
    await this.#postToMain('NodeWorker.enable', { waitForDebuggerOnStart: false });
  }

  reaches(thread: number): boolean {
    return thread === 0 || this.#sessionIds.has(thread);
  }

  /** A thread that refuses, or has ended, gives an empty result. */
  post(thread: number, method: string): Promise<object> {
    if (thread === 0) return this.#postToMain(method);
    const sessionId = this.#sessionIds.get(thread);
    if (sessionId === undefined) return Promise.resolve({});
    return new Promise((resolve) => {
      const id = ++this.#lastId;
      this.#asked.set(id, { sessionId, resolve });
      const message = JSON.stringify({ id, method });
      void this.#postToMain('NodeWorker.sendMessageToWorker', { sessionId, message });
    });
  }

  close(): void {
    this.#session.disconnect();
  }

  #postToMain(method: string, params: object = {}): Promise<object> {
    return new Promise((resolve) =>
      this.#session.post(method, params, (_error, result) => resolve(result ?? {})),
    );
  }
}

/** One profile after another, under one root. */
function joined(first: Profiler.Profile, next: Profiler.Profile): Profiler.Profile {
  const offset = first.nodes.reduce((most, { id }) => Math.max(most, id), 0);
  const moved = (ids: number[] = []): number[] => ids.map((id) => id + offset);
  const [root, ...nodes] = next.nodes.map((node) => ({
    ...node,
    id: node.id + offset,
    children: moved(node.children),
  }));
  first.nodes[0]?.children?.push(...(root?.children ?? []));
  return {
    ...first,
    nodes: first.nodes.concat(nodes),
    samples: first.samples?.concat(moved(next.samples)),
    timeDeltas: first.timeDeltas?.concat(next.timeDeltas ?? []),
    endTime: next.endTime,
  };
}
