import { FairQueue } from '../common/fair-queue.js';
import { SLICE_MS } from '../common/scheduler.js';
import type { Context } from '../contracts/actors.js';
import type { Counters } from '../contracts/counters.js';
import { MemoryLimit } from '../contracts/memory.js';
import { digestOf, firstAnswer } from '../contracts/operations.js';
import { atLimit, BoardcastError, stopping } from '../protocol/errors.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import { WHOLE_SERVER } from '../protocol/names.js';
import type { OperationName } from '../protocol/operations/index.js';
import { type Clock, finishesWithin, type Random, stopwatchMs } from '../runtime/index.js';
import { contextFor, type Decide, type NewEvent, recordsOf } from './decision.js';
import { bytesOfEntry, type Entry, type Receipt } from './entry.js';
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
}

const NEWS_BYTES = 2_000;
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
 */
export class Writer {
  readonly #ledger: Ledger;
  readonly #sequencer: Sequencer;
  readonly #clock: Clock;
  readonly #counters: Counters;
  readonly #random: Random;
  readonly #memory: MemoryLimit;
  readonly #onDecided: OnDecided;
  readonly #deferMs: number;
  readonly #queue = new FairQueue<Queued>();
  #draining: Promise<void> | undefined;
  /** The queue holds a job that is not deferrable. */
  #isUrgent = false;
  #endDeferral: (() => void) | undefined;
  #isStopped = false;

  /** `onDecided` sees the state that a job would leave. What it submits joins the same group. */
  constructor(
    ledger: Ledger,
    sequencer: Sequencer,
    { clock, counters, random, settings, deferMs }: Context,
    onDecided: OnDecided,
  ) {
    this.#onDecided = onDecided;
    this.#deferMs = deferMs;
    this.#ledger = ledger;
    this.#sequencer = sequencer;
    this.#clock = clock;
    this.#counters = counters;
    this.#random = random;
    this.#memory = new MemoryLimit('stored state', settings);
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
      this.#isUrgent ||= !job.isDeferrable;
      if (this.#isUrgent) this.#endDeferral?.();
      this.#draining ??= this.#drain();
    });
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
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.idle();
  }

  async #drain(): Promise<void> {
    do {
      if (!this.#isUrgent && this.#deferMs > 0) await this.#defer();
      await this.#clock.yield();
      const group = this.#ledger.trial.run(() => this.#decideGroup());
      this.#isUrgent = !this.#queue.isEmpty;
      try {
        const overtaken = new Set(await this.#commit(group));
        for (const { queued, settle } of group.outcomes) if (!overtaken.has(queued)) settle();
        for (const queued of [...overtaken].reverse()) this.#queue.unshift(queued);
        this.#isUrgent ||= overtaken.size > 0;
      } catch (error) {
        for (const { queued } of group.outcomes) queued.reject(error);
      }
    } while (!this.#queue.isEmpty);
    this.#draining = undefined;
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
  #decide(job: Job<unknown>, group: Group): { answer: unknown } | undefined {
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
    if (!job.isOwn) this.#requireWithinLimits(entry, bytes);
    if (group.bytes > 0 && group.bytes + bytes > LIMITS.transactionBytes) return undefined;
    if (job.isOwn || job.isCleanup) this.#ledger.apply(entry);
    else this.#applyIfItFits(entry, decision.events ?? []);
    group.entries.push(entry);
    group.bytes += bytes;
    if (receipt) group.receipts.set(receiptKey, receipt);
    this.#onDecided(project, decision.events ?? []);
    return { answer };
  }

  #applyIfItFits(entry: Entry, events: readonly NewEvent[]): void {
    const ledger = this.#ledger;
    const usedBytes = ledger.bytes;
    ledger.trial.attempt(() => {
      ledger.apply(entry);
      // A trial leaves the inboxes alone.
      const newsBytes = events.reduce((sum, { to }) => sum + (to ? NEWS_BYTES : 0), 0);
      this.#memory.require(usedBytes, ledger.bytes - usedBytes + newsBytes);
    });
  }

  #requireWithinLimits({ project }: Entry, bytes: number): void {
    const limit = LIMITS.transactionBytes;
    if (bytes > limit) {
      const message = `a transaction of ${bytes} bytes is over the limit of ${limit / 1024} KiB`;
      throw new BoardcastError('too_large', message, { limit });
    }
    if (project === WHOLE_SERVER) return;
    if (this.#ledger.projectCount >= LIMITS.projects && !this.#ledger.project(project).exists) {
      throw atLimit('projects', LIMITS.projects);
    }
  }
}
