import { getOrCreate } from '../common/collections.js';
import type { Work } from '../common/scheduler.js';
import type { LogId } from '../contracts/feed.js';
import { notFound } from '../protocol/errors.js';
import { ROOT } from '../protocol/position.js';
import type { FeedEvent } from '../protocol/rows.js';
import type { JournalRecord } from '../store/entry.js';
import { type Head, NO_HEAD } from '../store/layout.js';
import { headAfter } from '../store/store.js';
import { type AnyTable, UndoLog } from './table.js';

const BYTES = { log: 1_500, consumer: 500 };

/** Makes tables, by the names that rules find them under. They see each event in this order. */
export type MakeTables = (undo: UndoLog) => Record<string, AnyTable>;

/** One log of events, as far as it is kept in memory. An entity adds its tables to this type. */
export class Log {
  readonly id: LogId;
  readonly tables: readonly AnyTable[];
  /** Offsets outlive their events: the head never goes back, even when the project is removed. */
  head = NO_HEAD;
  /** The offset that each consumer has committed. */
  readonly consumers = new Map<string, number>();
  readonly #undo: UndoLog;

  constructor(id: LogId, undo: UndoLog, own: Record<string, AnyTable>, others: AnyTable[] = []) {
    this.id = id;
    this.tables = [...others, ...Object.values(own)];
    this.#undo = undo;
    Object.assign(this, own);
  }

  get exists(): boolean {
    return !this.head.removed || this.consumers.size > 0;
  }

  /** An estimate of the heap that it takes. */
  get bytes(): number {
    let bytes = this.exists ? BYTES.log + BYTES.consumer * this.consumers.size : 0;
    for (const table of this.tables) bytes += table.bytes;
    return bytes;
  }

  apply(event: FeedEvent): void {
    this.setHead(headAfter(event));
    for (const table of this.tables) table.apply(event);
  }

  setHead(head: Head): void {
    const before = this.head;
    this.#undo.add(() => (this.head = before));
    this.head = head;
  }

  setConsumer(consumer: string, offset: number | undefined): void {
    const set = (to: number | undefined): unknown =>
      to === undefined ? this.consumers.delete(consumer) : this.consumers.set(consumer, to);
    const before = this.consumers.get(consumer);
    this.#undo.add(() => set(before));
    set(offset);
  }
}

/** All that the journal knows of one project. An entity adds its tables to this type. */
export class Project {
  readonly name: string;
  readonly root: Log;
  readonly undo = new UndoLog();
  readonly #named = new Map<string, Log>();
  readonly #makeLogTables: MakeTables;

  constructor(name: string, makeTables: MakeTables, makeLogTables: MakeTables) {
    const { undo } = this;
    const tables = makeTables(undo);
    this.name = name;
    this.root = new Log(
      { project: name, log: ROOT },
      undo,
      makeLogTables(undo),
      Object.values(tables),
    );
    this.#makeLogTables = makeLogTables;
    Object.assign(this, tables);
  }

  get logs(): Log[] {
    return [this.root, ...this.#named.values()];
  }

  /** Of the registered logs beside the root. */
  get logNames(): string[] {
    return [...this.#named].filter(([, log]) => log.exists).map(([name]) => name);
  }

  get exists(): boolean {
    return this.root.exists || this.logNames.length > 0;
  }

  get bytes(): number {
    let { bytes } = this.root;
    for (const log of this.#named.values()) bytes += log.bytes;
    return bytes;
  }

  log(name: string): Log {
    if (name === ROOT) return this.root;
    const log = this.#named.get(name);
    if (!log?.exists) throw notFound('registered graph', name);
    return log;
  }

  /** As `log`, but for one that isn't registered too. */
  keptLog(name: string): Log {
    if (name === ROOT) return this.root;
    return getOrCreate(this.#named, name, () => {
      this.undo.add(() => this.#named.delete(name));
      return new Log({ project: this.name, log: name }, this.undo, this.#makeLogTables(this.undo));
    });
  }

  *apply(records: readonly JournalRecord[]): Work<void> {
    for (const record of records) {
      switch (record.type) {
        case 'events':
          for (const event of record.events) yield this.keptLog(record.log).apply(event);
          break;
        case 'graph':
          this.keptLog(record.log).setHead(record.head);
          break;
        case 'consumer':
          this.keptLog(record.log).setConsumer(record.consumer, record.offset);
          break;
        case 'row':
          this.root.tables.find(({ name }) => name === record.table)?.restore(record.row);
      }
    }
  }
}
