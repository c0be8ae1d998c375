import { getOrCreate, MultiMap } from '../common/collections.js';
import { sizeOf } from '../common/sizes.js';
import { atLimit } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Sources } from '../protocol/rows.js';
import { type NewSignal, REMOVAL } from '../protocol/signals.js';
import { stopwatchMs } from '../runtime/index.js';
import { type Context, MONITOR, type MonitorRef } from './actors.js';
import type {
  Part,
  ProjectChanges,
  RowChange,
  SourceName,
  TicketChange,
  Transaction,
  Update,
} from './changes.js';
import type { CounterName } from './counters.js';
import { MemoryLimit } from './memory.js';

/** What a write takes that changes nothing. */
const WRITE_BYTES = 200;

/** What an outbox asks of its source. */
export interface OutboxOwner {
  /** A project's rows on the blackboard. Any that it leaves out, it must push later. */
  rowsOf(project: string): Iterable<RowChange>;
  /** The health of what it depends on. */
  health(): Sources;
}

/**
 * A source's end of the pipeline. It gathers what one piece of work changes, and pushes that to the
 * monitor as one update, ahead of the answers.
 */
export class Outbox {
  readonly #source: SourceName;
  readonly #context: Context;
  readonly #owner: OutboxOwner;
  readonly #monitor: MonitorRef;
  readonly #watched = new MultiMap<string, Part>();
  #update: Update | undefined;
  readonly #memory: MemoryLimit;
  readonly #credit: { count: CounterName; bytes: CounterName };
  #pushed: number;
  #pushedBytes: number;
  /** An actor that runs alone pushes nothing. */
  #hasMonitor = false;

  constructor(source: SourceName, context: Context, owner: OutboxOwner) {
    this.#source = source;
    this.#context = context;
    this.#owner = owner;
    this.#monitor = context.ref(MONITOR);
    this.#credit = { count: `${source}.built`, bytes: `${source}.builtBytes` };
    this.#pushed = context.counters.get(this.#credit.count);
    this.#pushedBytes = context.counters.get(this.#credit.bytes);
    this.#memory = new MemoryLimit('changes waiting to be sent', context.settings);
  }

  /** A new monitor comes with a new builder, which watches nothing and knows nothing. */
  reset(): void {
    this.#hasMonitor = true;
    this.#watched.clear();
    this.healthChanged();
  }

  watch(project: string, part: Part): void {
    this.#watched.add(project, part);
    if (part !== 'rows') return;
    Object.assign(this.#of(project), { whole: true, rows: [...this.#owner.rowsOf(project)] });
  }

  unwatch(project: string, part: Part): void {
    this.#watched.delete(project, part);
  }

  isWatched(project: string, part: Part): boolean {
    return this.#watched.get(project).has(part);
  }

  setRow(project: string, change: RowChange): void {
    if (!this.isWatched(project, 'rows')) return;
    this.#of(project).rows.push(change);
    this.#pushedBytes += sizeOf(change.row);
  }

  /** More of the rows that `rowsOf` began. They are no write, and use up no credit. */
  addRows(project: string, rows: RowChange[]): void {
    this.#of(project).rows.push(...rows);
  }

  setTicket(project: string, change: TicketChange): void {
    if (!this.isWatched(project, 'tickets')) return;
    this.#of(project).tickets.push(change);
    this.#pushedBytes += sizeOf(change);
  }

  addTransaction(project: string, transaction: Transaction): void {
    if (!this.isWatched(project, `log ${transaction.log}`)) return;
    this.#of(project).transactions.push(transaction);
    this.#pushedBytes += sizeOf(transaction.events);
  }

  /**
   * Call before a write. The builder's credit comes through shared memory, so it costs no message.
   * The repeat of a finished write adds nothing, and a refusal would say that it was never made.
   */
  requireRoom(isRepeat?: () => boolean): void {
    const { counters } = this.#context;
    const hasCount = this.#pushed - counters.get(this.#credit.count) < LIMITS.unreadChanges;
    const bytes = this.#pushedBytes - counters.get(this.#credit.bytes);
    if ((hasCount && this.#memory.fits(bytes, WRITE_BYTES)) || isRepeat?.()) return;
    this.#memory.require(bytes, WRITE_BYTES);
    throw atLimit('changes waiting to be sent', LIMITS.unreadChanges);
  }

  /** Records a write. */
  publish(project: string, signals: readonly NewSignal[]): void {
    const generation = this.#context.generation.advance();
    if (!this.#hasMonitor) return;
    const { status, writes } = this.#pending();
    status.writtenAtMs ??= stopwatchMs();
    this.#pushed += signals.length;
    this.#pushedBytes += WRITE_BYTES;
    this.#of(project).written = true;
    const isWatched = this.isWatched(project, 'rows');
    for (const signal of signals) {
      const json = JSON.stringify(signal);
      const last = writes.at(-1);
      const isRemoval = signal.kind === REMOVAL.kind;
      this.#pushedBytes += sizeOf(json);
      if (
        last?.project === project &&
        last.isWatched === isWatched &&
        !last.isRemoval &&
        !isRemoval
      )
        last.signals.push(json);
      else writes.push({ project, generation, signals: [json], isRemoval, isWatched });
    }
  }

  healthChanged(): void {
    if (!this.#hasMonitor) return;
    const update = this.#pending();
    update.status.health = this.#owner.health();
    update.isFollowed = true;
  }

  #of(project: string): ProjectChanges {
    const update = this.#pending();
    update.isFollowed ||= this.#watched.get(project).size > 0;
    return getOrCreate(update.projects, project, () => ({
      source: this.#source,
      written: false,
      whole: false,
      rows: [],
      tickets: [],
      transactions: [],
    }));
  }

  #pending(): Update {
    if (this.#update) return this.#update;
    const status = {
      source: this.#source,
      pushed: 0,
      pushedBytes: 0,
      writtenAtMs: undefined,
      health: undefined,
    };
    const update: Update = { status, projects: new Map(), writes: [], isFollowed: false };
    queueMicrotask(() => {
      this.#update = undefined;
      status.pushed = this.#pushed;
      status.pushedBytes = this.#pushedBytes;
      this.#monitor.push(update);
    });
    return (this.#update = update);
  }
}
