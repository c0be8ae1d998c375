import { getOrCreate, MultiMap } from '../common/collections.js';
import { atLimit } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { FeedEvent, Sources } from '../protocol/rows.js';
import { stopwatchMs } from '../runtime/index.js';
import { type Context, MONITOR, type MonitorRef } from './actors.js';
import type { Change, Part, ProjectChanges, RowChange, SourceName, Update } from './changes.js';

/** What an outbox asks of its source. */
export interface OutboxOwner {
  /** All of a project's rows on the blackboard. */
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
  #pushed: number;
  /** An actor that runs alone pushes nothing. */
  #hasMonitor = false;

  constructor(source: SourceName, context: Context, owner: OutboxOwner) {
    this.#source = source;
    this.#context = context;
    this.#owner = owner;
    this.#monitor = context.ref(MONITOR);
    this.#pushed = context.counters.get(`${source}.built`);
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

  /** Where the changes of a part go, if it is watched. */
  ifWatched(project: string, part: Part): ProjectChanges | undefined {
    return this.#watched.get(project).has(part) ? this.#of(project) : undefined;
  }

  setRow(project: string, change: RowChange): void {
    this.ifWatched(project, 'rows')?.rows.push(change);
  }

  addTransaction(project: string, log: string, events: FeedEvent[]): void {
    const watched = this.ifWatched(project, `log ${log}`);
    watched?.transactions.push({ log, events, bytes: Buffer.byteLength(JSON.stringify(events)) });
  }

  /** Call before a write. The builder's credit comes through shared memory, so it costs no message. */
  requireRoom(): void {
    const unbuilt = this.#pushed - this.#context.counters.get(`${this.#source}.built`);
    if (unbuilt >= LIMITS.unreadChanges) {
      throw atLimit('changes waiting to be sent', LIMITS.unreadChanges);
    }
  }

  /** Records a write. */
  publish(project: string, changes: readonly Change[]): void {
    const generation = this.#context.generation.advance();
    if (!this.#hasMonitor) return;
    const { status, writes } = this.#pending();
    status.writtenAtMs ??= stopwatchMs();
    this.#pushed += changes.length;
    this.#of(project).written = true;
    writes.push({ project, generation, changes });
  }

  healthChanged(): void {
    if (this.#hasMonitor) this.#pending().status.health = this.#owner.health();
  }

  #of(project: string): ProjectChanges {
    return getOrCreate(this.#pending().projects, project, () => ({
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
    const status = { source: this.#source, pushed: 0, writtenAtMs: undefined, health: undefined };
    const update: Update = { status, projects: new Map(), writes: [] };
    queueMicrotask(() => {
      this.#update = undefined;
      status.pushed = this.#pushed;
      this.#monitor.push(update);
    });
    return (this.#update = update);
  }
}
