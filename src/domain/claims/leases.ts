import { AwakeClock, STEP_MS } from '../../common/awake-clock.js';
import { getOrCreate } from '../../common/collections.js';
import { Deadlines } from '../../common/deadlines.js';
import {
  type Decide,
  type DecisionContext,
  type NewEvent,
  rowEvent,
} from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import type { Applied, Engine } from '../../journal/rules.js';
import { TIMES } from '../../protocol/limits.js';
import type { Claim } from '../../protocol/rows.js';
import type { Clock } from '../../runtime/index.js';
import { giveBack } from '../tickets/revise.js';
import { keptByBoard, termMsOf } from './acquire.js';
import type { Waiter } from './tables.js';

const RETRY_MS = 1_000;
/** Of one project, so many are queued at a time, and its agents' writes come between. */
const BATCH = 200;

type Leased = Claim | Waiter;

/** The time of day, and the time that the server has been awake. */
interface Time {
  nowMs: number;
  awakeMs: number;
}

/**
 * When a claim, or a place in the queue, ends. It runs on the time that the server is awake, since
 * only then can it be renewed. The row's `expiresAtMs` says the same until the clock jumps.
 */
class Lease {
  row: Leased;
  #endsAtMs: number;
  #hasHadGrace = false;
  #extendedToMs: number | undefined;

  constructor(row: Leased, { nowMs, awakeMs }: Time) {
    this.row = row;
    // The clock may have stepped back since the row was written.
    this.#endsAtMs = awakeMs + Math.min(row.expiresAtMs - nowMs, termMsOf(row));
  }

  /** The lease of the row as it is now: this one, unless its holder has renewed it. */
  following(row: Leased, time: Time): Lease {
    if (row !== this.row && row.expiresAtMs !== this.#extendedToMs) return new Lease(row, time);
    this.row = row;
    return this;
  }

  /** Once for each renewal, or a server that keeps stalling would never end a dead agent's lease. */
  giveGrace({ awakeMs }: Time): void {
    const endsAtMs = awakeMs + graceMsOf(this.row);
    if (this.#hasHadGrace || endsAtMs <= this.#endsAtMs) return;
    this.#hasHadGrace = true;
    this.#endsAtMs = endsAtMs;
  }

  /** What is due next, and in how long. A row that would expire too soon is extended only then. */
  next({ nowMs, awakeMs }: Time, skewMs: number): { step: 'extend' | 'end'; inMs: number } {
    const [leftMs, shownMs] = [this.#endsAtMs - awakeMs, this.row.expiresAtMs - nowMs];
    if (leftMs > 0 && leftMs > shownMs + STEP_MS) return { step: 'extend', inMs: shownMs };
    const isInStep = Math.abs(leftMs - shownMs) <= STEP_MS;
    return { step: 'end', inMs: (isInStep ? shownMs : leftMs) + skewMs };
  }

  /** Returns the `expiresAtMs` that is true now, and will know the row that comes back with it. */
  extend({ nowMs, awakeMs }: Time): number {
    return (this.#extendedToMs = nowMs + Math.ceil(this.#endsAtMs - awakeMs));
  }
}

interface Timer {
  readonly of: ProjectTimers;
  readonly id: string;
  /** None while the claim is still owed its grace. */
  lease: Lease | undefined;
}

interface ProjectTimers {
  readonly name: string;
  readonly timers: Map<string, Timer>;
  /** Those that have fallen due, and wait for their batch. */
  readonly due: Timer[];
  draining?: Promise<void> | undefined;
}

/** Ends the claims, and the places in the queue, that are not renewed in time. */
export class Leases {
  readonly #engine: Engine;
  readonly #clock: Clock;
  readonly #deadlines: Deadlines<Timer>;
  readonly #projects = new Map<string, ProjectTimers>();
  /** A lease ends this late, so that it has run out by every server's clock. */
  readonly #skewMs: number;
  #isRunning = false;
  #wokeAtMs = -Infinity;

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#skewMs = engine.context.settings.nats?.clockSkewMs ?? 0;
    this.#clock = new AwakeClock(engine.context.clock, (lostMs) => this.#afterJump(lostMs));
    this.#deadlines = new Deadlines(this.#clock);
  }

  /** Nobody could renew while the journal was away, so each claim first gets time for that. */
  async resume(): Promise<void> {
    this.#isRunning = true;
    const resuming = Array.from(this.#engine.projects.keys(), async (name) => {
      const owed = await this.#engine.read(name, (project) => {
        for (const { id } of project.waiters.rows()) this.#follow(project, id);
        if (!this.#isRunning) return [];
        return Array.from(project.claims.rows(), ({ id }) => this.#timerOf(name, id));
      });
      while (owed.length > 0) await this.#settle(owed.splice(0, BATCH));
    });
    await Promise.all(resuming);
  }

  applied({ project, events, removed }: Applied): void {
    if (removed) this.#forget(project.name);
    for (const { kind, subject = '' } of events) {
      if (kind.startsWith('claim.') || kind.startsWith('wait.')) this.#follow(project, subject);
    }
  }

  /** Resolves when all that has fallen due is written. */
  async idle(): Promise<void> {
    for (const { draining } of this.#projects.values()) await draining;
  }

  /** No lease ends until `resume`. */
  pause(): void {
    this.#isRunning = false;
    for (const name of this.#projects.keys()) this.#forget(name);
  }

  /** Brings the timer of a claim or waiter in line with its row. */
  #follow(project: Project, id: string): void {
    if (!this.#isRunning) return;
    const row = rowOf(project, id);
    if (!row) {
      const timer = this.#projects.get(project.name)?.timers.get(id);
      if (timer) this.#deadlines.delete(timer);
      return void timer?.of.timers.delete(id);
    }
    const time = this.#time();
    const timer = this.#timerOf(project.name, id);
    const lease = (timer.lease = timer.lease?.following(row, time) ?? new Lease(row, time));
    // The server may have been suspended between deciding the row and committing it.
    if (row.expiresAtMs - termMsOf(row) < this.#wokeAtMs) lease.giveGrace(time);
    this.#set(timer, lease.next(time, this.#skewMs).inMs);
  }

  #timerOf(name: string, id: string): Timer {
    const of = getOrCreate(this.#projects, name, () => ({ name, timers: new Map(), due: [] }));
    return getOrCreate(of.timers, id, () => ({ of, id, lease: undefined }));
  }

  #forget(name: string): void {
    const timers = this.#projects.get(name)?.timers;
    for (const timer of timers?.values() ?? []) this.#deadlines.delete(timer);
    timers?.clear();
    this.#projects.delete(name);
  }

  #time(): Time {
    return { awakeMs: this.#clock.monotonic(), nowMs: this.#clock.now() };
  }

  #afterJump(lostMs: number): void {
    const time = this.#time();
    this.#wokeAtMs = lostMs > 0 ? time.nowMs : -Infinity;
    for (const { timers } of this.#projects.values()) {
      for (const timer of timers.values()) {
        if (lostMs > 0) timer.lease?.giveGrace(time);
        if (timer.lease) this.#set(timer, timer.lease.next(time, this.#skewMs).inMs);
      }
    }
  }

  #set(timer: Timer, inMs: number): void {
    if (!isKept(timer)) return;
    this.#deadlines.after(timer, inMs, () => {
      timer.of.due.push(timer);
      timer.of.draining ??= this.#drain(timer.of);
    });
  }

  async #drain(of: ProjectTimers): Promise<void> {
    do {
      // An expiry that was sent into an outage would arrive after it, and before the grace.
      const isCurrent = await (async () => this.#engine.readLatest(of.name, () => true))().catch(
        () => false,
      );
      const batch = of.due.splice(0, BATCH);
      if (isCurrent) await this.#settle(batch);
      else for (const timer of batch) this.#set(timer, RETRY_MS);
    } while (of.due.length > 0);
    of.draining = undefined;
  }

  async #settle(timers: Timer[]): Promise<void> {
    const settling = timers.filter(isKept).map(async (timer) => {
      const { of, id, lease } = timer;
      try {
        const decide = lease ? this.#review(lease) : grace(id);
        await this.#engine.write({ project: of.name, decide, isOwn: true });
        await this.#engine.read(of.name, (project) => isKept(timer) && this.#follow(project, id));
      } catch {
        this.#set(timer, RETRY_MS);
      }
    });
    await Promise.all(settling);
  }

  /** Extends or ends a lease if that is due, and it hasn't been renewed in the meantime. */
  #review(lease: Lease): Decide<void> {
    return (project, context) => {
      const [{ row }, time] = [lease, this.#time()];
      const { step, inMs } = lease.next(time, this.#skewMs);
      if (rowOf(project, row.id) !== row || inMs > 0) return { answer: undefined };
      const events =
        step === 'end' ? expiry(project, row, context) : extension(row, lease.extend(time));
      return { answer: undefined, events };
    };
  }
}

function grace(id: string): Decide<void> {
  return (project, { nowMs }) => {
    const claim = project.claims.get(id);
    if (!claim || claim.expiresAtMs >= nowMs + graceMsOf(claim)) return { answer: undefined };
    return { answer: undefined, events: extension(claim, nowMs + graceMsOf(claim)) };
  };
}

/** Ends a claim, which returns an agent's ticket, or a place in the queue. */
function expiry(project: Project, row: Leased, context: DecisionContext): NewEvent[] {
  if (!('fence' in row)) return [rowEvent('wait.left', row.agent, row)];
  const kept = keptByBoard(project, row, context);
  if (kept) return [kept];
  return [
    rowEvent('claim.expired', row.agent, row, [row.agent]),
    ...giveBack(project, row, { by: row.agent, isAbandoned: true }, context),
  ];
}

function extension(row: Leased, expiresAtMs: number): NewEvent[] {
  const extended = { ...row, expiresAtMs };
  return [rowEvent('fence' in row ? 'claim.extended' : 'wait.continued', row.agent, extended)];
}

function graceMsOf(row: Leased): number {
  return Math.min(TIMES.graceMs, termMsOf(row));
}

function isKept(timer: Timer): boolean {
  return timer.of.timers.get(timer.id) === timer;
}

function rowOf(project: Project, id: string): Leased | undefined {
  return project.claims.get(id) ?? project.waiters.get(id);
}
