import { getOrCreate, Queue } from '../common/collections.js';
import { isWork, type Scheduler, type Work } from '../common/scheduler.js';
import { abandoned } from '../common/waits.js';
import type { Context } from '../contracts/actors.js';
import { digestOf, firstAnswer } from '../contracts/operations.js';
import { stopping } from '../protocol/errors.js';
import { LIMITS, TIMES } from '../protocol/limits.js';
import { finishesWithin, stopwatchMs } from '../runtime/index.js';
import { bytesOfEntry, type Entry, type Receipt, removesProject } from '../store/entry.js';
import { eraseSlice, isBeingErased } from '../store/erasure.js';
import { Admission, Draft } from './admission.js';
import { contextFor, type NewEvent, recordsOf } from './decision.js';
import type { Ledger } from './ledger.js';
import type { Job } from './rules.js';
import type { Sequencer } from './sequencer.js';

/** A job, until it is answered. */
interface Call {
  job: Job<unknown>;
  digest: string | undefined;
  /** Its latest. Any other is void. */
  attempt: Attempt | undefined;
  resolve: (answer: unknown) => void;
  reject: (error: unknown) => void;
}

/** One deciding of a job. A job that waits has another each time that it is woken. */
interface Attempt {
  project: string;
  call: Call;
  /** Of the project, by the sequencer, when it was decided. */
  version: number;
  /** None while it waits. Refusals wait for the commit too, since they may rest on what it writes. */
  outcome: { answer: unknown } | { refusal: unknown } | undefined;
  hasEntry: boolean;
}

/** Jobs of one project that were decided one after another, and are committed together. */
interface Batch {
  project: string;
  attempts: Attempt[];
  entries: Entry[];
  bytes: number;
  receipts: Map<string, Receipt>;
}

/**
 * Callers that were answered together mostly write again at once, and a sync costs as much as ten
 * writes. So after a commit of `least` jobs, the next waits a moment for as many to come back.
 */
const GROUP = { least: 8, most: 128 };

/** How long the deciding of one batch may take. */
const BATCH_MS = 5;

function isFresh(receipt: Receipt | undefined, nowMs: number): receipt is Receipt {
  return receipt !== undefined && receipt.tsMs + TIMES.receiptMs > nowMs;
}

/** Their entries won't be stored. Returns those that only wait, which are to be decided again. */
function refuse(attempts: Attempt[], refusal: unknown): Set<Attempt> {
  const waiting = new Set<Attempt>();
  for (const attempt of attempts) {
    if (!attempt.outcome && !attempt.hasEntry) waiting.add(attempt);
    else (attempt.call.attempt = attempt).outcome = { refusal };
  }
  return waiting;
}

/**
 * Decide, commit, apply: the only way to write. Each project has a queue, and one batch under way
 * at most. A job is decided against the state that those before it would leave, and that state is
 * put back before the project's turn ends. So no reader sees an unsynced write, and a failed one
 * leaves no trace. The batches that are decided during one sync share the next.
 */
export class Writer {
  readonly #context: Context;
  readonly #scheduler: Scheduler;
  readonly #ledger: Ledger;
  readonly #sequencer: Sequencer;
  readonly #admission: Admission;
  readonly #onDecided: (project: string, events: readonly NewEvent[]) => void;
  /** A project is here while it has a job or a batch. */
  readonly #queues = new Map<string, Queue<Attempt>>();
  /** The projects that have a job, and no batch. */
  #ready: string[] = [];
  readonly #decided = new Queue<Batch>();
  #draining: Promise<void> | undefined;
  /** Something is queued that is not deferrable. */
  #isUrgent = false;
  /** How many jobs are queued, and how many the next commit waits for. */
  #queued = 0;
  #expected = 0;
  #endDeferral: (() => void) | undefined;
  #isStopped = false;

  /** The jobs that `onDecided` wakes join the same batch, so a release and a grant share a sync. */
  constructor(
    context: Context,
    scheduler: Scheduler,
    ledger: Ledger,
    sequencer: Sequencer,
    onDecided: (project: string, events: readonly NewEvent[]) => void,
  ) {
    this.#context = context;
    this.#scheduler = scheduler;
    this.#ledger = ledger;
    this.#sequencer = sequencer;
    this.#admission = new Admission(ledger, context.settings);
    this.#onDecided = onDecided;
  }

  submit<Answer>(job: Job<Answer>): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#isStopped) throw stopping();
      const { request } = job;
      const isNamed = request?.input.agent !== undefined && request.input.requestId !== undefined;
      const digest = isNamed ? digestOf(request.name, request.input) : undefined;
      const call = { job, digest, attempt: undefined, resolve: resolve as Call['resolve'], reject };
      this.#enqueue(call, !job.isDeferrable);
    });
  }

  hasAnswered(project: string, { agent, requestId }: Partial<Receipt>): boolean {
    if (agent === undefined || requestId === undefined) return false;
    const receipt = this.#ledger.store.receipt(project, agent, requestId);
    return isFresh(receipt, this.#context.clock.now());
  }

  /** Resolves when every job that was submitted has been answered, or waits. */
  async idle(): Promise<void> {
    do await Promise.all([this.#draining, this.#scheduler.idle()]);
    while (this.#queues.size > 0);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.idle();
  }

  #enqueue(call: Call, isUrgent: boolean): void {
    const { project } = call.job;
    const queue = getOrCreate(this.#queues, project, () => {
      this.#ready.push(project);
      return new Queue<Attempt>();
    });
    queue.push((call.attempt = { project, call, version: 0, outcome: undefined, hasEntry: false }));
    this.#queued += 1;
    this.#wake(isUrgent);
  }

  get #isDue(): boolean {
    return this.#isUrgent && this.#queued >= this.#expected;
  }

  #wake(isUrgent: boolean): void {
    this.#isUrgent ||= isUrgent;
    if (this.#ready.length === 0 && !this.#decided.first) return;
    if (this.#isDue) this.#endDeferral?.();
    this.#draining ??= this.#drain();
  }

  async #drain(): Promise<void> {
    const { clock, deferMs } = this.#context;
    do {
      if (!this.#isDue && deferMs > 0) {
        await finishesWithin(clock, deferMs, new Promise<void>((end) => (this.#endDeferral = end)));
        this.#endDeferral = undefined;
      }
      await clock.yield();
      for (const project of this.#ready.splice(0)) {
        // Read before the turn comes, it can only be older than the state, which is safe.
        const version = this.#sequencer.versionOf(project);
        void this.#scheduler.run(project, () => this.#decideBatch(project, version));
      }
      this.#isUrgent = false;
      await this.#commit();
    } while (this.#ready.length > 0 || this.#decided.first);
    this.#draining = undefined;
  }

  async #commit(): Promise<void> {
    const { tables } = this.#ledger.store;
    const [batches, held]: [Batch[], Batch[]] = [[], []];
    let bytes = 0;
    for (let batch; (batch = this.#decided.first); this.#decided.shift()) {
      if (bytes > 0 && bytes + batch.bytes > LIMITS.transactionBytes) break;
      // The store would finish the erasing first, and all projects would wait for that.
      const mustWait = batch.entries.length > 0 && isBeingErased(tables, batch.project);
      if (mustWait && (await this.#eraseSlice(batch.project))) held.push(batch);
      else {
        batches.push(batch);
        bytes += batch.bytes;
      }
    }
    for (const batch of held) {
      if (this.#isStopped) this.#answerInTurn(batch, refuse(batch.attempts, stopping()));
      else this.#decided.push(batch);
    }
    this.#isUrgent ||= this.#decided.first !== undefined;
    const entries = batches.flatMap((batch) => batch.entries);
    // A job that only goes on waiting has nothing to prove.
    const attempts = batches.flatMap((batch) =>
      batch.entries.length > 0 ? batch.attempts : batch.attempts.filter(({ outcome }) => outcome),
    );
    const startMs = stopwatchMs();
    let outdated = new Set<Attempt>();
    try {
      if (attempts.length > 0) outdated = new Set(await this.#sequencer.append(entries, attempts));
      if (entries.length > 0) this.#context.counters.time('commit', startMs);
    } catch (refusal) {
      outdated = refuse(attempts, refusal);
    }
    const isGroup = entries.length >= GROUP.least && !this.#decided.first;
    this.#expected = isGroup ? Math.min(this.#queued + entries.length, GROUP.most) : 0;
    for (const batch of batches) this.#answerInTurn(batch, outdated);
  }

  /** In the project's turn, and so after the entries have been applied. */
  #answerInTurn(batch: Batch, outdated: ReadonlySet<Attempt>): void {
    void this.#scheduler.run(batch.project, () => this.#answer(batch, outdated));
  }

  /** Resolves with whether there is more. A failure is left to the commit, which meets it too. */
  #eraseSlice(project: string): Promise<boolean> {
    const ledger = this.#ledger;
    return ledger.exclusively(() => eraseSlice(ledger.store.tables, project)).catch(() => false);
  }

  /** The jobs that were decided on a state that never came about are decided again, and first. */
  #answer({ project, attempts }: Batch, outdated: ReadonlySet<Attempt>): void {
    const queue = this.#queues.get(project) as Queue<Attempt>;
    const again: Attempt[] = [];
    for (const attempt of attempts) {
      const { call, outcome } = attempt;
      if (call.attempt !== attempt) continue;
      if (outdated.has(attempt)) again.push(attempt);
      else if (!outcome) continue;
      else if ('answer' in outcome) call.resolve(outcome.answer);
      else call.reject(outcome.refusal);
      call.job.wait?.listen([], undefined);
    }
    for (const attempt of again.reverse()) queue.unshift(attempt);
    this.#queued += again.length;
    this.#admission.release(project);
    if (!queue.first) return void this.#queues.delete(project);
    this.#ready.push(project);
    this.#wake(again.length > 0 || !queue.first.call.job.isDeferrable);
  }

  /** A batch ends with its slice of time, so the project's reads never wait for a whole backlog. */
  *#decideBatch(name: string, version: number): Work<void> {
    const { clock } = this.#context;
    const queue = this.#queues.get(name) as Queue<Attempt>;
    const batch: Batch = {
      project: name,
      attempts: [],
      entries: [],
      bytes: 0,
      receipts: new Map(),
    };
    const draft = new Draft(this.#ledger.project(name));
    const endMs = clock.monotonic() + BATCH_MS;
    for (let attempt, isOpen = true; isOpen && (attempt = queue.first); yield) {
      if (attempt.call.attempt === attempt) {
        attempt.version = version;
        attempt.hasEntry = false;
        try {
          if (!(yield* this.#decide(attempt, batch, draft))) break;
        } catch (refusal) {
          attempt.outcome = { refusal };
        }
        batch.attempts.push(attempt);
      }
      queue.shift();
      this.#queued -= 1;
      isOpen = !draft.isFinal && clock.monotonic() < endMs;
    }
    yield* draft.discard();
    this.#decided.push(batch);
    this.#wake(true);
  }

  /** Adds the job's transaction to the batch. Returns false if it must wait for the next. */
  *#decide(attempt: Attempt, batch: Batch, draft: Draft): Work<boolean> {
    const { call } = attempt;
    const { job, digest } = call;
    const { wait, caller = {} } = job;
    if (wait?.ending === 'abandoned') throw abandoned();
    const { store } = this.#ledger;
    const { agent = '', requestId = '' } = job.request?.input ?? {};
    const key = digest === undefined ? '' : `${agent}\n${requestId}`;
    if (digest !== undefined) {
      const receipt = batch.receipts.get(key) ?? store.receipt(job.project, agent, requestId);
      if (isFresh(receipt, this.#context.clock.now())) {
        attempt.outcome = { answer: firstAnswer(receipt, digest) };
        return true;
      }
    }

    const project = yield* draft.state();
    const nowMs = this.#context.clock.now();
    const mayWait = wait !== undefined && !wait.ending;
    const context = contextFor(
      project,
      { nowMs, epoch: store.epoch, caller },
      this.#context.random,
    );
    const deciding = job.decide(project, context);
    const decision = isWork(deciding) ? yield* deciding : deciding;
    const { answer, events = [] } = decision;
    const until = mayWait ? decision.until : undefined;
    const entry = { project: job.project, records: recordsOf(project, decision, nowMs) };
    const isFinal = digest !== undefined && !until && !decision.provisional;
    const receipt = isFinal && { agent, requestId, digest, answer, tsMs: nowMs };
    if (receipt) entry.records.push({ type: 'receipt', ...receipt });

    if (entry.records.length > 0) {
      const bytes = yield* bytesOfEntry(entry);
      if (!job.isOwn) this.#admission.requireWithinLimits(project, bytes);
      if (batch.bytes > 0 && batch.bytes + bytes > LIMITS.transactionBytes) return false;
      yield* this.#admission.admit(draft, entry, events, !job.isOwn && !decision.isCleanup);
      draft.isFinal = events.some(removesProject);
      attempt.hasEntry = true;
      batch.entries.push(entry);
      batch.bytes += bytes;
      if (receipt) batch.receipts.set(key, receipt);
      this.#onDecided(job.project, events);
    }
    attempt.outcome = until ? undefined : { answer };
    if (until) wait?.listen(until, () => this.#enqueue(call, true));
    // It may have ended while the decision was paused.
    if (until && wait?.ending) wait.wake();
    return true;
  }
}
