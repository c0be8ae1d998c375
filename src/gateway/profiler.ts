// Samples the server's threads from outside, through the inspector of the main thread. So a thread
// takes no part, and can be sampled while it is stuck or asleep in Atomics.wait.
import { readFile } from 'node:fs/promises';
import { type Profiler, Session } from 'node:inspector';
import { SourceMap, type SourceMapPayload } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { ignore } from '../common/log.js';
import { byName, type Thread, THREAD_KINDS, type ThreadTable } from '../contracts/threads.js';
import { finishesWithin, systemClock } from '../runtime/index.js';

/** How soon a thread that has just started is found. */
const LOOK_MS = 50;
/** A thread's samples end with it, and the pool ends one that has been idle for five seconds. */
const COLLECT_MS = 4_000;
/** A thread that hangs in native code never answers. */
const ANSWER_WITHIN_MS = 5_000;

interface Sampled extends Thread {
  parts: Profiler.Profile[];
}

/** Answers with the text of a .cpuprofile file for each thread's name. */
export async function profileThreads(
  table: ThreadTable,
  durationMs: number,
): Promise<Record<string, string>> {
  const inspector = new Inspector();
  const sampled = new Map<number, Profiler.Profile[]>();
  const collect = async ({ id }: Thread, goesOn: boolean): Promise<void> => {
    const stopped = inspector.post(id, 'Profiler.stop');
    if (goesOn) void inspector.post(id, 'Profiler.start');
    const { profile } = (await stopped) as Partial<Profiler.StopReturnType>;
    if (profile) sampled.get(id)?.push(profile);
  };
  const startNew = (): Promise<unknown> =>
    Promise.all(
      table.list().map(async ({ id }) => {
        if (sampled.has(id) || !inspector.reaches(id)) return;
        sampled.set(id, []);
        void inspector.post(id, 'Profiler.enable');
        await inspector.post(id, 'Profiler.start');
      }),
    );
  try {
    await inspector.attach();
    await finishesWithin(systemClock, ANSWER_WITHIN_MS, startNew());
    const endMs = performance.now() + durationMs;
    for (let collectedMs = performance.now(); performance.now() < endMs; void startNew()) {
      await sleep(Math.min(LOOK_MS, endMs - performance.now()), undefined, { ref: false });
      if (performance.now() < collectedMs + COLLECT_MS) continue;
      collectedMs = performance.now();
      for (const thread of table.list())
        if (THREAD_KINDS[thread.kind] === 'many') void collect(thread, true);
    }
    const collecting = Promise.all(table.list().map((thread) => collect(thread, false)));
    await finishesWithin(systemClock, ANSWER_WITHIN_MS, collecting);
  } finally {
    inspector.close();
  }
  const threads = table.list().map((it): Sampled => ({ ...it, parts: sampled.get(it.id) ?? [] }));
  const sources = new Sources();
  const texts: Record<string, string> = {};
  for (const [name, { parts }] of byName(threads.filter(({ parts }) => parts.length > 0))) {
    const profile = parts.reduce(joined);
    for (const { callFrame } of profile.nodes) await sources.rename(callFrame);
    texts[name] = JSON.stringify(profile);
  }
  return texts;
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

/** The threads run bundles, and the build puts a source map beside each. */
class Sources {
  readonly #maps = new Map<string, SourceMap | void>();

  async rename(frame: Profiler.ProfileNode['callFrame']): Promise<void> {
    const { url, lineNumber, columnNumber } = frame;
    if (!/\/dist\/workers\/\w+\.cjs$/.test(url)) return;
    if (!this.#maps.has(url)) this.#maps.set(url, await readMap(url).catch(ignore));
    const entry = this.#maps.get(url)?.findEntry(lineNumber, columnNumber);
    if (!entry) return;
    // The bundler's own few functions have no source.
    if (!('originalSource' in entry)) return void (frame.url = '');
    frame.url = entry.originalSource.replace(/^(\.\.\/)+/, '');
    frame.lineNumber = entry.originalLine;
    frame.columnNumber = entry.originalColumn;
  }
}

async function readMap(url: string): Promise<SourceMap> {
  const text = await readFile(`${fileURLToPath(url)}.map`, 'utf8');
  return new SourceMap(JSON.parse(text) as SourceMapPayload);
}
