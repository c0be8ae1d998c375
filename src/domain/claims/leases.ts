import { AwakeClock } from '../../common/awake-clock.js';
import { getOrCreate } from '../../common/collections.js';
import type { Clock } from '../../runtime/index.js';
import type { Decide, NewEvent } from '../../journal/decision.js';
import { removesProject } from '../../journal/entry.js';
import type { Project } from '../../journal/project.js';
import type { Writer } from '../../journal/writer.js';
import { Agenda, type Due } from './agenda.js';
import { expiry, extension, grace } from './lapse.js';
import { Lease, type Reading, termMsOf } from './lease.js';

const RETRY_MS = 1_000;
/** Of one project, so many are written at a time, and others' writes come between. */
const BATCH = 200;

interface Timer extends Due {
  readonly book: Book;
  readonly id: string;
  /** None while the claim is still owed its grace. */
  lease: Lease | undefined;
}

/** One project's timers. */
interface Book {
  readonly project: Project;
  readonly timers: Map<string, Timer>;
  /** Those that have fallen due, and wait for their batch. */
  readonly due: Timer[];
  draining?: Promise<void> | undefined;
}

/** The timers that end leases and places in the queue. */
export class Leases {
  readonly #clock: Clock;
  readonly #writer: Writer;
  readonly #agenda: Agenda<Timer>;
  readonly #books = new Map<string, Book>();
  readonly #clockSkewMs: number;
  #isRunning = false;
  #wokeAtMs = -Infinity;

  /** A lease ends `clockSkewMs` late, so that it has run out by every server's clock. */
  constructor(clock: Clock, writer: Writer, clockSkewMs = 0) {
    this.#clockSkewMs = clockSkewMs;
    this.#clock = new AwakeClock(clock, (lostMs) => this.#afterJump(lostMs));
    this.#writer = writer;
    this.#agenda = new Agenda(this.#clock, (timers) => this.#fallDue(timers));
  }

  /** Grants every lease its grace, and only then starts its timer. */
  async resume(projects: Iterable<Project>): Promise<void> {
    this.#isRunning = true;
    const graces: Promise<void>[] = [];
    for (const project of projects) {
      for (const { id } of project.waiters.rows()) this.watch(project, id);
      graces.push(
        this.#giveGrace(Array.from(project.claims.rows(), ({ id }) => this.#timerOf(project, id))),
      );
    }
    await Promise.all(graces);
  }

  /** Brings the timers in line with these committed events. */
  follow(project: Project, events: readonly NewEvent[]): void {
    for (const event of events) {
      if (removesProject(event)) this.#forget(project.name);
      else if (/^(claim|wait)\./.test(event.kind)) this.watch(project, event.subject ?? '');
    }
  }

  /** Resolves when all that has fallen due is written. */
  async idle(): Promise<void> {
    for (const book of this.#books.values()) await book.draining;
  }

  /** No lease ends until `resume`. */
  stop(): void {
    this.#isRunning = false;
    this.#agenda.clear();
    for (const name of this.#books.keys()) this.#forget(name);
  }

  /** Brings the timer of a claim or waiter in line with its row. */
  watch(project: Project, id: string): void {
    if (!this.#isRunning) return;
    const row = rowOf(project, id);
    if (!row) {
      const timer = this.#books.get(project.name)?.timers.get(id);
      if (timer) this.#agenda.delete(timer);
      return void timer?.book.timers.delete(id);
    }
    const reading = this.#read();
    const timer = this.#timerOf(project, id);
    const lease = (timer.lease = timer.lease?.following(row, reading) ?? new Lease(row, reading));
    // The server may have been suspended between deciding the row and committing it.
    if (row.expiresAtMs - termMsOf(row) < this.#wokeAtMs) lease.giveGrace(reading);
    this.#set(timer, lease, reading);
  }

  #timerOf(project: Project, id: string): Timer {
    const newBook = (): Book => ({ project, timers: new Map(), due: [] });
    const book = getOrCreate(this.#books, project.name, newBook);
    const newTimer = (): Timer => ({ book, id, lease: undefined, dueMs: 0, slot: undefined });
    return getOrCreate(book.timers, id, newTimer);
  }

  #forget(name: string): void {
    const timers = this.#books.get(name)?.timers;
    for (const timer of timers?.values() ?? []) this.#agenda.delete(timer);
    timers?.clear();
    this.#books.delete(name);
  }

  #read(): Reading {
    return { awakeMs: this.#clock.monotonic(), nowMs: this.#clock.now() };
  }

  #afterJump(lostMs: number): void {
    const reading = this.#read();
    this.#wokeAtMs = lostMs > 0 ? reading.nowMs : -Infinity;
    for (const { timers } of this.#books.values()) {
      for (const timer of timers.values()) {
        if (lostMs > 0) timer.lease?.giveGrace(reading);
        if (timer.lease) this.#set(timer, timer.lease, reading);
      }
    }
  }

  #set(timer: Timer, lease: Lease, reading: Reading): void {
    this.#agenda.set(timer, reading.awakeMs + lease.next(reading, this.#clockSkewMs).inMs);
  }

  async #giveGrace(timers: Timer[]): Promise<void> {
    for (let from = 0; from < timers.length; from += BATCH) {
      await Promise.all(timers.slice(from, from + BATCH).map((timer) => this.#insist(timer)));
    }
  }

  #fallDue(timers: Timer[]): void {
    for (const timer of timers) {
      timer.book.due.push(timer);
      timer.book.draining ??= this.#drain(timer.book);
    }
  }

  async #drain(book: Book): Promise<void> {
    do {
      // An expiry that was sent into an outage would arrive after it, and before the grace.
      const isCurrent = await this.#writer.catchUp().then(
        () => true,
        () => false,
      );
      const batch = book.due.splice(0, BATCH);
      if (isCurrent) await Promise.all(batch.map((timer) => this.#insist(timer)));
      else for (const timer of batch) this.#retry(timer);
    } while (book.due.length > 0);
    book.draining = undefined;
  }

  async #insist(timer: Timer): Promise<void> {
    if (!isKept(timer)) return;
    const { book, id, lease } = timer;
    const decide = lease ? this.#review(lease) : grace(id);
    try {
      await this.#writer.submit({ project: book.project.name, decide, isOwn: true });
      if (isKept(timer)) this.watch(book.project, id);
    } catch {
      this.#retry(timer);
    }
  }

  #retry(timer: Timer): void {
    if (isKept(timer)) this.#agenda.set(timer, this.#clock.monotonic() + RETRY_MS);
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
}

function isKept(timer: Timer): boolean {
  return timer.book.timers.get(timer.id) === timer;
}

function rowOf(project: Project, id: string): Lease['row'] | undefined {
  return project.claims.get(id) ?? project.waiters.get(id);
}
