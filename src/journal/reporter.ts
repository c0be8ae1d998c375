import type { Scheduler, Work } from '../common/scheduler.js';
import type { RowChange } from '../contracts/changes.js';
import type { Outbox } from '../contracts/outbox.js';
import type { NewSignal } from '../protocol/signals.js';
import { bytesOfEvents, jsonOf } from '../store/entry.js';
import type { Ledger } from './ledger.js';
import type { Project } from './project.js';
import type { Applied, Model } from './rules.js';

/** The most rows that a new watcher is sent in one update. */
const ROWS_PER_UPDATE = 500;

/** Turns committed entries into what the builder and the monitor are told. */
export class Reporter {
  readonly #model: Model;
  readonly #scheduler: Scheduler;
  readonly #ledger: Ledger;
  readonly #outbox: Outbox;
  /** By project: the sending of its rows to a new watcher. */
  readonly #sending = new Map<string, Promise<void>>();

  constructor(model: Model, scheduler: Scheduler, ledger: Ledger, outbox: Outbox) {
    this.#model = model;
    this.#scheduler = scheduler;
    this.#ledger = ledger;
    this.#outbox = outbox;
  }

  /** It gives the outbox nothing before its last step, so a transaction leaves as one cut. */
  *report({ project, records, events, removed }: Applied): Work<void> {
    const { name } = project;
    const outbox = this.#outbox;
    const rows: RowChange[] = [];
    const signals: NewSignal[] = [];
    const lists = outbox.isWatched(name, 'rows') ? this.#model.lists : [];
    for (const [list, { ids }] of lists) {
      for (const { id } of removed ? ids(removed) : []) rows.push({ list, id, row: undefined });
    }
    for (const event of events) {
      const noun = event.kind.slice(0, event.kind.indexOf('.'));
      for (const [list, rules] of lists) {
        const own = noun === rules.noun ? [{ id: event.subject ?? '' }] : [];
        for (const { id } of [...own, ...(rules.alsoChanged?.(project, event) ?? [])]) {
          rows.push({ list, id, row: rules.rowOf(project, id) } as RowChange);
        }
      }
      const signal = this.#model.signalOf(event);
      if (signal) signals.push(signal);
      yield;
    }

    for (const row of rows) outbox.setRow(name, row);
    for (const record of records) {
      if (record.type !== 'events') continue;
      const { log, events } = record;
      if (outbox.isWatched(name, `log ${log}`)) {
        const [after, bytes] = [(events[0]?.offset ?? 1) - 1, bytesOfEvents(events)];
        outbox.addTransaction(name, { log, after, events: jsonOf(events), bytes });
      }
      outbox.publish(name, signals);
    }
  }

  /** The first rows, for a new watcher. The rest follow in later turns, among those that change. */
  firstRowsOf(name: string): RowChange[] {
    const unsent = this.#rowsOf(this.#ledger.project(name));
    const first = take(unsent);
    this.#sending.delete(name);
    if (first.length === ROWS_PER_UPDATE) {
      const sending: Promise<void> = this.#sendRest(
        name,
        unsent,
        () => this.#sending.get(name) === sending,
      );
      this.#sending.set(name, sending);
    }
    return first;
  }

  async rowsSent(projects: string[]): Promise<void> {
    for (const name of projects) {
      // The watch itself may still be waiting for its turn.
      await this.#scheduler.run(name, () => undefined);
      while (this.#sending.has(name)) await this.#sending.get(name);
    }
  }

  async #sendRest(
    name: string,
    unsent: Iterator<RowChange>,
    isLatest: () => boolean,
  ): Promise<void> {
    const send = (): boolean => {
      if (!isLatest()) return false;
      const rows = this.#outbox.isWatched(name, 'rows') ? take(unsent) : [];
      if (rows.length > 0) this.#outbox.addRows(name, rows);
      return rows.length > 0 || !this.#sending.delete(name);
    };
    while (await this.#scheduler.later(name, send));
  }

  /** It ends if the project is removed meanwhile. */
  *#rowsOf(project: Project): Generator<RowChange, void> {
    for (const [list, { ids, rowOf }] of this.#model.lists) {
      for (const { id } of ids(project)) {
        if (this.#ledger.projects.get(project.name) !== project) return;
        yield { list, id, row: rowOf(project, id) } as RowChange;
      }
    }
  }
}

function take(unsent: Iterator<RowChange>): RowChange[] {
  const rows: RowChange[] = [];
  for (let next; rows.length < ROWS_PER_UPDATE && !(next = unsent.next()).done;) {
    rows.push(next.value);
  }
  return rows;
}
