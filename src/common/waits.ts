import { BoardcastError } from '../protocol/errors.js';
import type { Clock } from '../runtime/index.js';
import { getOrCreate, MultiMap } from './collections.js';
import { Deadlines } from './deadlines.js';

/** Its time is up, its caller has gone, or the server is stopping. */
export type Ending = 'timeout' | 'abandoned' | 'stopping';

export function abandoned(): BoardcastError {
  return new BoardcastError('unavailable', 'the wait ended because its caller has gone');
}

/** One call's permission to wait. */
export class Wait {
  ending: Ending | undefined;
  readonly #listeners: MultiMap<string, Wait>;
  #topics: readonly string[] = [];
  #onWake: (() => void) | undefined;

  constructor(listeners: MultiMap<string, Wait>) {
    this.#listeners = listeners;
  }

  /** Calls back once, when a topic is woken or the wait ends. The callback must not listen at once. */
  listen(topics: readonly string[], onWake: (() => void) | undefined): void {
    for (const topic of this.#topics) this.#listeners.delete(topic, this);
    [this.#topics, this.#onWake] = [topics, onWake];
    for (const topic of topics) this.#listeners.add(topic, this);
  }

  /** Looks until it has found enough, or the wait has ended. It listens first, so it misses nothing. */
  async until<Found>(
    topics: readonly string[],
    look: () => Found | Promise<Found>,
    isEnough: (found: Found) => boolean,
  ): Promise<Found> {
    for (;;) {
      const woken = new Promise<void>((resolve) => this.listen(topics, resolve));
      const found = await look();
      if (isEnough(found)) return found;
      if (!this.ending) await woken;
      // Not answered as a timeout is: its caller may still be there, with a revoked token.
      if (this.ending === 'abandoned') throw abandoned();
      if (this.ending) return found;
    }
  }

  wake(): void {
    const onWake = this.#onWake;
    this.listen([], undefined);
    onWake?.();
  }

  end(ending: Ending): void {
    if (this.ending !== 'abandoned') this.ending = ending;
    this.wake();
  }
}

/** The calls that wait, by project and topic. A change wakes only those that it concerns. */
export class Waits {
  readonly #deadlines: Deadlines<Wait>;
  readonly #projects = new Map<string, { waits: Set<Wait>; listeners: MultiMap<string, Wait> }>();

  constructor(clock: Clock) {
    this.#deadlines = new Deadlines(clock);
  }

  get projects(): Iterable<string> {
    return this.#projects.keys();
  }

  /** Lends `call` a wait. One of no seconds has ended already. */
  async during<Answer>(
    { project, waitSeconds }: { project: string; waitSeconds: number },
    { signal }: { signal?: AbortSignal },
    call: (wait: Wait) => Promise<Answer>,
  ): Promise<Answer> {
    if (waitSeconds === 0) {
      return call(Object.assign(new Wait(new MultiMap()), { ending: 'timeout' as const }));
    }
    const { waits, listeners } = getOrCreate(this.#projects, project, () => ({
      waits: new Set<Wait>(),
      listeners: new MultiMap<string, Wait>(),
    }));
    const wait = new Wait(listeners);
    waits.add(wait);
    if (signal?.aborted) wait.end('abandoned');
    signal?.addEventListener('abort', () => wait.end('abandoned'));
    if (waitSeconds < Infinity) {
      this.#deadlines.after(wait, waitSeconds * 1000, () => wait.end('timeout'));
    }
    try {
      return await call(wait);
    } finally {
      wait.listen([], undefined);
      this.#deadlines.delete(wait);
      if (waits.delete(wait) && waits.size === 0) this.#projects.delete(project);
    }
  }

  has(project: string): boolean {
    return this.#projects.has(project);
  }

  wake(project: string, topic: string): void {
    for (const wait of this.#projects.get(project)?.listeners.get(topic) ?? []) wait.wake();
  }

  wakeAll(project: string): void {
    for (const wait of this.#projects.get(project)?.waits ?? []) wait.wake();
  }

  /** Ends the waits of calls. One without a time limit is the actor's own. */
  interrupt(): void {
    for (const { waits } of this.#projects.values()) {
      for (const wait of waits) if (this.#deadlines.has(wait)) wait.end('stopping');
    }
  }
}
