import type { Clock } from '../../runtime/clock.js';
import { Deadlines } from '../../runtime/deadlines.js';
import { ignore } from '../../runtime/log.js';
import type { Decide } from '../decision.js';
import type { Project } from '../project.js';
import type { Writer } from '../writer.js';
import { grace, lapse } from './lapse.js';

const RETRY_MS = 1_000;

/** The timers that end leases and places in the queue. */
export class Leases {
  readonly #clock: Clock;
  readonly #writer: Writer;
  readonly #deadlines: Deadlines<string>;
  readonly #clockSkewMs: number;
  #isRunning = false;

  /** A lease ends `clockSkewMs` late, so that it has run out by every server's clock. */
  constructor(clock: Clock, writer: Writer, clockSkewMs = 0) {
    this.#clockSkewMs = clockSkewMs;
    this.#clock = clock;
    this.#writer = writer;
    this.#deadlines = new Deadlines(clock);
  }

  /** Grants every lease its grace, and only then starts its timer. */
  async resume(projects: Iterable<Project>): Promise<void> {
    this.#isRunning = true;
    const graces: Promise<void>[] = [];
    for (const project of projects) {
      for (const { id } of project.waiters.rows()) this.watch(project, id);
      for (const { id } of project.claims.rows()) graces.push(this.#insist(project, id, grace(id)));
    }
    await Promise.all(graces);
  }

  /** Brings the timer of a claim or waiter in line with its row. */
  watch(project: Project, id: string): void {
    const row = project.claims.get(id) ?? project.waiters.get(id);
    const skewMs = this.#clockSkewMs;
    if (row) this.#schedule(project, id, row.expiresAtMs + skewMs, lapse(id, skewMs));
    else this.#deadlines.delete(keyOf(project, id));
  }

  /** No lease ends until `resume`. */
  stop(): void {
    this.#isRunning = false;
    this.#deadlines.clear();
  }

  #schedule(project: Project, id: string, dueMs: number, decide: Decide<void>): void {
    if (!this.#isRunning) return;
    this.#deadlines.set(keyOf(project, id), dueMs, () => {
      // An expiry that was sent into an outage would arrive after it, and before the grace.
      this.#writer.catchUp().then(() => this.#insist(project, id, decide), ignore);
    });
  }

  async #insist(project: Project, id: string, decide: Decide<void>): Promise<void> {
    try {
      await this.#writer.submit({ project: project.name, decide, isOwn: true });
      this.watch(project, id);
    } catch {
      this.#schedule(project, id, this.#clock.now() + RETRY_MS, decide);
    }
  }
}

function keyOf(project: Project, id: string): string {
  return `${project.name}\n${id}`;
}
