import { AwakeClock } from '../../common/awake-clock.js';
import { Deadlines } from '../../common/deadlines.js';
import { ignore } from '../../common/log.js';
import type { Clock } from '../../runtime/index.js';
import type { Decide } from '../decision.js';
import type { Project } from '../project.js';
import type { Writer } from '../writer.js';
import { expiry, extension, grace } from './lapse.js';
import { Lease, type Reading, termMsOf } from './lease.js';

const RETRY_MS = 1_000;

/** The timers that end leases and places in the queue. */
export class Leases {
  readonly #clock: Clock;
  readonly #writer: Writer;
  readonly #deadlines: Deadlines<string>;
  readonly #leases = new Map<string, { project: Project; lease: Lease }>();
  readonly #clockSkewMs: number;
  #isRunning = false;
  #wokeAtMs = -Infinity;

  /** A lease ends `clockSkewMs` late, so that it has run out by every server's clock. */
  constructor(clock: Clock, writer: Writer, clockSkewMs = 0) {
    this.#clockSkewMs = clockSkewMs;
    this.#clock = new AwakeClock(clock, (lostMs) => this.#afterJump(lostMs));
    this.#writer = writer;
    this.#deadlines = new Deadlines(this.#clock);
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
    if (!this.#isRunning) return;
    const key = keyOf(project, id);
    const row = rowOf(project, id);
    if (!row) {
      this.#leases.delete(key);
      return this.#deadlines.delete(key);
    }
    const reading = this.#read();
    const lease = this.#leases.get(key)?.lease.following(row, reading) ?? new Lease(row, reading);
    // The server may have been suspended between deciding the row and committing it.
    if (row.expiresAtMs - termMsOf(row) < this.#wokeAtMs) lease.giveGrace(reading);
    this.#leases.set(key, { project, lease });
    this.#setTimer(project, lease, reading);
  }

  /** No lease ends until `resume`. */
  stop(): void {
    this.#isRunning = false;
    this.#leases.clear();
    this.#deadlines.clear();
  }

  #read(): Reading {
    return { awakeMs: this.#clock.monotonic(), nowMs: this.#clock.now() };
  }

  #afterJump(lostMs: number): void {
    const reading = this.#read();
    this.#wokeAtMs = lostMs > 0 ? reading.nowMs : -Infinity;
    for (const { project, lease } of this.#leases.values()) {
      if (lostMs > 0) lease.giveGrace(reading);
      this.#setTimer(project, lease, reading);
    }
  }

  #setTimer(project: Project, lease: Lease, reading: Reading): void {
    const { inMs } = lease.next(reading, this.#clockSkewMs);
    this.#schedule(project, lease.row.id, inMs, this.#review(lease));
  }

  /** Extends or ends a lease if that is due, and it hasn't been renewed in the meantime. */
  #review(lease: Lease): Decide<void> {
    return (project, context) => {
      const { row } = lease;
      const reading = this.#read();
      const { step, inMs } = lease.next(reading, this.#clockSkewMs);
      if (rowOf(project, row.id) !== row || inMs > 0) return { answer: undefined };
      const events =
        step === 'end' ? expiry(project, row, context) : extension(row, lease.extend(reading));
      return { answer: undefined, events };
    };
  }

  #schedule(project: Project, id: string, delayMs: number, decide: Decide<void>): void {
    if (!this.#isRunning) return;
    this.#deadlines.after(keyOf(project, id), delayMs, () => {
      // An expiry that was sent into an outage would arrive after it, and before the grace.
      this.#writer.catchUp().then(() => this.#insist(project, id, decide), ignore);
    });
  }

  async #insist(project: Project, id: string, decide: Decide<void>): Promise<void> {
    try {
      await this.#writer.submit({ project: project.name, decide, isOwn: true });
      this.watch(project, id);
    } catch {
      this.#schedule(project, id, RETRY_MS, decide);
    }
  }
}

function rowOf(project: Project, id: string): Lease['row'] | undefined {
  return project.claims.get(id) ?? project.waiters.get(id);
}

function keyOf(project: Project, id: string): string {
  return `${project.name}\n${id}`;
}
