import { getOrCreate } from '../common/collections.js';
import type { Clock } from '../runtime/index.js';

/** Subscribers of one bootstrap ask for a page at nearly the same time, so few are kept, and briefly. */
const KEPT = { pages: 4, ms: 2_000 };

/** The pages of every project's ticket bootstraps: one is served at a time, and projects take turns. */
export class BootstrapPages<Page> {
  readonly #clock: Clock;
  /** The project whose turn is next comes first. */
  readonly #jobs = new Map<string, (() => Promise<void>)[]>();
  readonly #kept = new Map<string, Page>();
  #isServing = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  enqueue(project: string, job: () => Promise<void>): void {
    getOrCreate(this.#jobs, project, () => []).push(job);
    if (!this.#isServing) void this.#serve();
  }

  async read(position: string, read: () => Promise<Page>): Promise<Page> {
    const kept = this.#kept.get(position);
    if (kept) return kept;
    const page = await read();
    this.#kept.set(position, page);
    this.#clock.after(KEPT.ms, () => this.#kept.delete(position));
    const [oldest = ''] = this.#kept.keys();
    if (this.#kept.size > KEPT.pages) this.#kept.delete(oldest);
    return page;
  }

  async #serve(): Promise<void> {
    this.#isServing = true;
    // A map's iterator also reaches what is set while it runs.
    for (const [project, jobs] of this.#jobs) {
      await jobs.shift()?.();
      this.#jobs.delete(project);
      if (jobs.length > 0) this.#jobs.set(project, jobs);
    }
    this.#isServing = false;
  }
}
