import { FairQueue } from '../common/fair-queue.js';
import { ignore } from '../common/log.js';
import { afterAnswers, SLICE_MS } from '../common/scheduler.js';
import type { Context } from '../contracts/actors.js';
import type { Counters } from '../contracts/counters.js';
import { digestOf, firstAnswer } from '../contracts/operations.js';
import { stopping } from '../protocol/errors.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import type { OperationName } from '../protocol/operations/index.js';
import { type Clock, finishesWithin, type Random, stopwatchMs } from '../runtime/index.js';
import { Admission, weightOf } from './admission.js';
import { contextFor, type Decide, type NewEvent, recordsOf } from './decision.js';
import { bytesOfEntry, type Entry, type Receipt, removesProject } from './entry.js';
import type { Ledger } from './ledger.js';
import type { Project } from './project.js';
import type { Sequencer } from './sequencer.js';

export interface Job<Answer> {
  project: string;
  decide: Decide<Answer>;
  request?: Pick<Receipt, 'agent' | 'requestId' | 'digest'>;
  /** The journal's own upkeep, which no limit may refuse. */
  isOwn?: boolean;
  /** It ends or keeps something, so it goes on when memory is full, even if it leaves a note. */
  isCleanup?: boolean;
  /** Nobody waits for its commit, so it may wait a moment to share the next job's. */
  isDeferrable?: boolean;
}

export interface Submission {
  project: string;
  agent?: string;
  requestId?: string;
}

type OnDecided = (project: Project, events: readonly NewEvent[]) => void;

interface Queued {
  project: string;
  job: Job<unknown>;
  resolve: (answer: unknown) => void;
  reject: (error: unknown) => void;
}

interface Group {
  entries: Entry[];
  bytes: number;
  receipts: Map<string, Receipt>;
  /** Refusals wait for the commit too, since they may rest on what it writes. */
  outcomes: { queued: Queued; settle: () => void }[];
  /** It ends the group, and is committed after it. */
  long?: LongWrite & { queued: Queued };
}

interface LongWrite {
  entry: Entry;
  answer: unknown;
}

const CLEANUP = new Set<OperationName>([
  'claims/renew',
  'claims/release',
  'reviews/withdraw',
  'handovers/withdraw',
  'tickets/remove',
  'inbox/take',
  'consumers/remove',
  'graph-consumers/remove',
  'tokens/revoke',
  'projects/remove',
]);

export function jobFor<Answer>(
  name: OperationName,
  input: Submission,
  decide: Decide<Answer>,
): Job<Answer> {
  const { project, agent, requestId } = input;
  const job = { project, decide, isCleanup: CLEANUP.has(name) };
  if (agent === undefined || requestId === undefined) return job;
  return { ...job, request: { agent, requestId, digest: digestOf(name, input) } };
}

function isFresh(receipt: Receipt | undefined, nowMs: number): receipt is Receipt {
  return receipt !== undefined && receipt.tsMs + TIMES.receiptMs > nowMs;
}

/**
 * Decide, commit, apply: the only way to write. Jobs that arrive during one sync share the next.
 * Each is decided against the state that those before it would leave, and that state is put back
 * before the commit starts. So no reader sees an unsynced write, and a failed one leaves no trace.
 * Projects take turns, and a group ends with its slice of time, so none waits for another's backlog.
 * A long transaction steps aside: its project waits for it, and the others go on between its slices.
 */
export class Writer {
  readonly #ledger: Ledger;
  readonly #sequencer: Sequencer;
  readonly #clock: Clock;
  readonly #counters: Counters;
  readonly #random: Random;
  readonly #admission: Admission;
  readonly #onDecided: OnDecided;
  readonly #deferMs: number;
  readonly #longWeight: number;
  /** By project. */
  readonly #longWrites = new Map<string, Promise<void>>();
  readonly #queue = new FairQueue<Queued>();
  #draining: Promise<void> | undefined;
  #lastCommit: Promise<unknown> | undefined;
  /** The queue holds a job that is not deferrable. */
  #isUrgent = false;
  #endDeferral: (() => void) | undefined;
  #isStopped = false;

  /** `onDecided` sees the state that a job would leave. What it submits joins the same group. */
  constructor(
    ledger: Ledger,
    sequencer: Sequencer,
    { clock, counters, random, settings, deferMs, longWeight }: Context,
    onDecided: OnDecided,
  ) {
    this.#onDecided = onDecided;
    this.#deferMs = deferMs;
    this.#longWeight = longWeight;
    this.#ledger = ledger;
    this.#sequencer = sequencer;
    this.#clock = clock;
    this.#counters = counters;
    this.#random = random;
    this.#admission = new Admission(ledger, settings);
  }

  submit<Answer>(job: Job<Answer>): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#isStopped) throw stopping();
      this.#queue.push({
        project: job.project,
        job,
        resolve: resolve as Queued['resolve'],
        reject,
      });
      this.#wake(!job.isDeferrable);
    });
  }

  /** Resolves when the project's long write is over, if it has one. */
  longWriteOf(project: string): Promise<void> | undefined {
    return this.#longWrites.get(project);
  }

  /** For a read in slices, which must not go on halfway through a long write. */
  async pause(project: string): Promise<void> {
    await this.#clock.yield();
    await this.longWriteOf(project);
  }

  hasAnswered({ project, agent, requestId }: Submission): boolean {
    if (agent === undefined || requestId === undefined) return false;
    return isFresh(this.#ledger.receipt(project, { agent, requestId }), this.#clock.now());
  }

  /** Resolves once the state holds every write that any server has answered. */
  async catchUp(): Promise<void> {
    await this.#sequencer.catchUp?.();
  }

  /** Resolves when every job that was submitted has been answered. */
  async idle(): Promise<void> {
    await this.#draining;
    for (const done of this.#longWrites.values()) {
      await done;
      await this.#draining;
    }
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.idle();
  }

  #wake(isUrgent: boolean): void {
    if (this.#queue.isEmpty) return;
    this.#isUrgent ||= isUrgent;
    if (this.#isUrgent) this.#endDeferral?.();
    this.#draining ??= this.#drain();
  }

  async #drain(): Promise<void> {
    do {
      if (!this.#isUrgent && this.#deferMs > 0) await this.#defer();
      await this.#clock.yield();
      const group = this.#ledger.trial.run(() => this.#decideGroup());
      this.#isUrgent = !this.#queue.isEmpty;
      const committed = this.#commit(group);
      this.#lastCommit = committed.catch(ignore);
      if (group.long) this.#stepAside(group.long, committed);
      try {
        const overtaken = new Set(await committed);
        for (const { queued, settle } of group.outcomes) if (!overtaken.has(queued)) settle();
        for (const queued of [...overtaken].reverse()) this.#queue.unshift(queued);
        this.#isUrgent ||= overtaken.size > 0;
      } catch (error) {
        for (const { queued } of group.outcomes) queued.reject(error);
      }
    } while (!this.#queue.isEmpty);
    this.#draining = undefined;
  }

  /** It was decided on what its group writes, and so fails with that. */
  #stepAside(long: NonNullable<Group['long']>, groupCommitted: Promise<unknown>): void {
    const { entry, answer, queued } = long;
    const write = async (): Promise<void> => {
      try {
        await groupCommitted;
        await afterAnswers(this.#clock);
        // Those who came while it was decided have had to wait once already.
        await this.#lastCommit;
        await afterAnswers(this.#clock);
        const startMs = stopwatchMs();
        await this.#sequencer.appendInSlices?.(entry);
        this.#counters.time('commit', startMs);
        queued.resolve(answer);
      } catch (error) {
        queued.reject(error);
      }
      this.#longWrites.delete(entry.project);
      this.#admission.release(entry.project);
      this.#queue.release(entry.project);
      this.#wake(true);
    };
    this.#longWrites.set(entry.project, write());
  }

  async #defer(): Promise<void> {
    const urgent = new Promise<void>((resolve) => (this.#endDeferral = resolve));
    await finishesWithin(this.#clock, this.#deferMs, urgent);
    this.#endDeferral = undefined;
  }

  /** Returns the jobs that another server has overtaken. They are decided again, and first. */
  async #commit({ entries, outcomes }: Group): Promise<Queued[]> {
    const startMs = stopwatchMs();
    const jobs = outcomes.map(({ queued }) => queued);
    const overtaken = await this.#sequencer.append(entries, jobs);
    if (entries.length > 0) this.#counters.time('commit', startMs);
    return overtaken;
  }

  #decideGroup(): Group {
    const group: Group = { entries: [], bytes: 0, receipts: new Map(), outcomes: [] };
    const endMs = this.#clock.monotonic() + SLICE_MS;
    for (let next; (next = this.#queue.peek());) {
      const queued = next;
      try {
        const decided = this.#decide(queued.job, group);
        if (!decided) break;
        if ('entry' in decided) {
          this.#queue.shift(queued);
          this.#queue.hold(queued.project);
          return { ...group, long: { ...decided, queued } };
        }
        group.outcomes.push({ queued, settle: () => queued.resolve(decided.answer) });
      } catch (refusal) {
        group.outcomes.push({ queued, settle: () => queued.reject(refusal) });
      }
      this.#queue.shift(queued);
      if (this.#clock.monotonic() >= endMs) break;
    }
    return group;
  }

  /** Adds the job's transaction to the group. Returns nothing if it must wait for the next. */
  #decide(job: Job<unknown>, group: Group): { answer: unknown } | LongWrite | undefined {
    const { request } = job;
    const nowMs = this.#clock.now();
    const receiptKey = [job.project, request?.agent, request?.requestId].join('\n');
    if (request) {
      const receipt = group.receipts.get(receiptKey) ?? this.#ledger.receipt(job.project, request);
      if (isFresh(receipt, nowMs)) return { answer: firstAnswer(receipt, request.digest) };
    }

    const project = this.#ledger.project(job.project);
    const { epoch } = this.#ledger.store;
    const decision = job.decide(project, contextFor(project, { nowMs, epoch }, this.#random));
    const { answer, provisional } = decision;
    const entry = { project: job.project, records: recordsOf(project, decision, nowMs) };
    const receipt = request && !provisional && { ...request, answer, tsMs: nowMs };
    if (receipt) entry.records.push({ type: 'receipt', ...receipt });
    if (entry.records.length === 0) return { answer };

    const bytes = bytesOfEntry(entry);
    if (!job.isOwn) this.#admission.requireWithinLimits(entry, bytes);
    const events = decision.events ?? [];
    const isBounded = !job.isOwn && !job.isCleanup;
    const weight = this.#sequencer.appendInSlices ? weightOf(events) : 0;
    if (weight > this.#longWeight && !events.some(removesProject)) {
      this.#admission.reserve(entry, events, isBounded ? weight : 0);
      return { entry, answer };
    }
    if (group.bytes > 0 && group.bytes + bytes > LIMITS.transactionBytes) return undefined;
    if (isBounded) this.#admission.applyIfItFits(entry, events);
    else this.#ledger.apply(entry);
    group.entries.push(entry);
    group.bytes += bytes;
    if (receipt) group.receipts.set(receiptKey, receipt);
    this.#onDecided(project, events);
    return { answer };
  }
}
